//! The profile file.
//!
//! | Bytes | Holds |
//! | --- | --- |
//! | 8 | `WHYPROF\0` |
//! | 4 | The format version, little-endian |
//! | 4 | The CRC-32 of the rest, little-endian. From version 3 on, the version is added to it |
//! | some | The [`Profile`] as JSON, deflated |
//! | the rest | From version 2 on, its paths, if it has any. They are then absent from the JSON |

mod coz;
mod destination;
mod flaws;
mod merged;
mod paths;
mod staging;

pub use coz::{COZ_SAMPLE_NS, import};
pub use destination::{Destination, newest_in};
pub use merged::{Merged, merged};

use crate::Profile;
use flate2::{Compression, bufread::DeflateDecoder, write::DeflateEncoder};
use std::fs::File;
use std::io::{self, BufWriter, Read};
use std::path::{Path, PathBuf};

const MAGIC: &[u8; 8] = b"WHYPROF\0";
const VERSION: u32 = 3;
/// The most that a profile may hold, packed or unpacked.
const LIMIT_BYTES: u64 = 1 << 30;
/// This much is unpacked on trust.
const UNMEASURED_BYTES: u64 = 64 << 20;

/// Why a profile could not be read or written.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum Error {
    #[error("cannot read {0}: {1}")]
    Read(PathBuf, io::Error),
    #[error("cannot write {0}: {1}. Choose another place with -o")]
    Write(PathBuf, io::Error),
    #[error("{0} is not a whyprof profile")]
    NotAProfile(PathBuf),
    #[error("{0} is there already, and is not a whyprof profile. Give -o another name, or remove it")]
    InTheWay(PathBuf),
    #[error("{0} has format version {1}, and this whyprof reads versions 1 to {VERSION}. Use a newer whyprof")]
    Version(PathBuf, u32),
    #[error("{0} is damaged: {1}. Copy it again from where it was recorded, or record a new one")]
    Damaged(PathBuf, String),
    #[error("{0} is larger than the limit of 1 GiB")]
    TooLarge(PathBuf),
    #[error(
        "{0} is beyond the limits for Coz's format: 1,024 progress points, and 16 million experiments times points"
    )]
    TooManyPoints(PathBuf),
    #[error("there is no profile in {0}. Name one, or record one: whyprof run -- COMMAND")]
    NoneFound(PathBuf),
    #[error("{0}\n  The new profile is in {1} instead")]
    Rescued(Box<Error>, PathBuf),
}

/// Reads the profile at `path`.
pub fn read(path: &Path) -> Result<Profile, Error> {
    read_as_stored(path).map(Profile::with_checkpoints)
}

fn read_as_stored(path: &Path) -> Result<Profile, Error> {
    let unreadable = |error| Error::Read(path.into(), error);
    let damaged = |why: String| Error::Damaged(path.into(), why);
    let take = |source: &mut dyn Read, limit| {
        let mut bytes = Vec::new();
        source.take(limit).read_to_end(&mut bytes).map(|_| bytes)
    };
    let mut file = File::open(path).map_err(unreadable)?;
    if take(&mut file, 8).map_err(unreadable)? != MAGIC {
        return Err(Error::NotAProfile(path.into()));
    }
    if file.metadata().map_err(unreadable)?.len() > LIMIT_BYTES {
        return Err(Error::TooLarge(path.into()));
    }
    let rest = take(&mut file, LIMIT_BYTES).map_err(unreadable)?;
    let [version, stored, ..] = rest.as_chunks().0 else { return Err(damaged("it is cut short".into())) };
    let (version, packed) = (u32::from_le_bytes(*version), &rest[8..]);
    if !(1..=VERSION).contains(&version) {
        return Err(Error::Version(path.into(), version));
    }
    if checksum(packed, version) != u32::from_le_bytes(*stored) {
        return Err(damaged("its checksum does not match, so it was cut short or altered".into()));
    }
    let unpacked = unpack(packed).map_err(|error| match error.kind() {
        io::ErrorKind::OutOfMemory => unreadable(error),
        _ => damaged(error.to_string()),
    })?;
    let (json, packed_paths) = unpacked.ok_or_else(|| Error::TooLarge(path.into()))?;
    let mut profile: Profile = serde_json::from_slice(&json).map_err(|error| damaged(error.to_string()))?;
    if !packed_paths.is_empty() {
        profile.paths =
            Some(paths::unpack(packed_paths, version).map_err(|_| damaged("its paths cannot be read".into()))?);
    }
    let flaw = profile.checkpoints.iter().map(|(_, part)| part).chain([&profile]).find_map(flaws::first);
    flaw.map_or(Ok(profile), |flaw| Err(damaged(flaw.into())))
}

/// With the version in it, a damaged file cannot pass for one of another version.
fn checksum(packed: &[u8], version: u32) -> u32 {
    crc32fast::hash(packed).wrapping_add(if version >= 3 { version } else { 0 })
}

/// The JSON and what follows it, or nothing if it is beyond the limit. A small file can unpack to that, so a large
/// content is measured before any memory is taken for it.
fn unpack(packed: &[u8]) -> io::Result<Option<(Vec<u8>, &[u8])>> {
    let (mut unpacker, mut json) = (DeflateDecoder::new(packed), Vec::new());
    unpacker.by_ref().take(UNMEASURED_BYTES).read_to_end(&mut json)?;
    let rest = io::copy(&mut unpacker.by_ref().take(LIMIT_BYTES + 1 - json.len() as u64), &mut io::sink())?;
    let bytes = json.len() + rest as usize;
    if bytes as u64 > LIMIT_BYTES {
        return Ok(None);
    }
    if rest > 0 {
        json.clear();
        json.try_reserve_exact(bytes)?;
        DeflateDecoder::new(packed).read_to_end(&mut json)?;
    }
    Ok(Some((json, unpacker.into_inner())))
}

fn encode(profile: &Profile) -> io::Result<Vec<u8>> {
    let mut packer = BufWriter::new(DeflateEncoder::new(Vec::new(), Compression::fast()));
    let Profile { runs, causal, calls, paths, work, stacks, compare, notes, checkpoints } = profile;
    let (runs, causal, calls, work) = (runs.clone(), causal.clone(), calls.clone(), work.clone());
    let (stacks, compare, notes, checkpoints) = (stacks.clone(), compare.clone(), notes.clone(), checkpoints.clone());
    let rest = Profile { runs, causal, calls, paths: None, work, stacks, compare, notes, checkpoints };
    serde_json::to_writer(&mut packer, &rest)?;
    let mut packed = packer.into_inner()?.finish()?;
    packed.extend(paths.as_ref().map_or_default(paths::pack));
    Ok([&MAGIC[..], &VERSION.to_le_bytes(), &checksum(&packed, VERSION).to_le_bytes(), &packed].concat())
}

#[cfg(test)]
mod tests;
