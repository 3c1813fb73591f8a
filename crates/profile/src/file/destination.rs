//! Where a new profile goes.

use super::{Error, encode, read};
use crate::Profile;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

const EXTENSION: &str = "whyprof";

/// A place for a profile that was found writable before anything ran.
#[derive(Debug)]
pub struct Destination(Place);

#[derive(Debug)]
enum Place {
    /// The first free name of the form `STEM-N.whyprof`.
    Fresh {
        folder: PathBuf,
        stem: String,
    },
    Replace(PathBuf),
    Append(PathBuf),
    /// Something like `/dev/null`, which must be written to and not replaced.
    Device(PathBuf),
}

impl Destination {
    /// Checks `output`, or without one a new name in `folder` that starts with `stem`.
    /// To `append` without an `output` is to add to the newest profile in `folder`.
    pub fn new(output: Option<&Path>, append: bool, folder: &Path, stem: &str) -> Result<Self, Error> {
        let output = output.map(Path::to_owned).or_else(|| append.then(|| newest_in(folder).ok()).flatten());
        let Some(path) = output else {
            scratch_in(folder).map_err(|error| Error::Write(folder.into(), error))?;
            return Ok(Self(Place::Fresh { folder: folder.into(), stem: stem.into() }));
        };
        let unwritable = |error| Error::Write(path.clone(), error);
        let target = match fs::metadata(&path) {
            Ok(found) if found.is_dir() => return Err(unwritable(ErrorKind::IsADirectory.into())),
            Ok(found) if !found.is_file() => return Ok(Self(Place::Device(path))),
            Ok(_) => {
                File::options().write(true).open(&path).map_err(unwritable)?;
                if append {
                    read(&path)?;
                }
                if path.is_symlink() { path.canonicalize().map_err(unwritable)? } else { path.clone() }
            }
            Err(error)
                if error.kind() != ErrorKind::NotFound || path.as_os_str().as_encoded_bytes().ends_with(b"/") =>
            {
                return Err(unwritable(error));
            }
            Err(_) => path.clone(),
        };
        scratch_in(folder_of(&target)).map_err(unwritable)?;
        Ok(Self(if append { Place::Append(target) } else { Place::Replace(target) }))
    }

    /// Stores `profile` atomically, and returns its path and all that the file now holds.
    /// If that fails, the profile goes to the temporary folder and the error says where.
    pub fn save(&self, profile: Profile) -> Result<(PathBuf, Profile), Error> {
        match self.0.store(&profile) {
            Ok((path, merged)) => Ok((path, merged.unwrap_or(profile))),
            Err(error) => match (Place::Fresh { folder: std::env::temp_dir(), stem: "rescued".into() }).store(&profile)
            {
                Ok((path, _)) => Err(Error::Rescued(error.into(), path)),
                Err(_) => Err(error),
            },
        }
    }
}

impl Place {
    fn store(&self, profile: &Profile) -> Result<(PathBuf, Option<Profile>), Error> {
        let (Self::Fresh { folder: path, .. } | Self::Replace(path) | Self::Append(path) | Self::Device(path)) = self;
        let unwritable = |error| Error::Write(path.clone(), error);
        let replace = |profile| staged(folder_of(path), profile)?.persist(path).map(drop).map_err(io::Error::from);
        match self {
            Self::Fresh { folder, stem } => return Ok((store_fresh(folder, stem, profile).map_err(unwritable)?, None)),
            Self::Device(_) => encode(profile).and_then(|bytes| fs::write(path, bytes)).map_err(unwritable)?,
            Self::Replace(_) => replace(profile).map_err(unwritable)?,
            Self::Append(_) => {
                // The file itself is replaced, so two appenders take turns on its folder.
                let turn = File::open(folder_of(path)).map_err(unwritable)?;
                turn.lock().map_err(unwritable)?;
                let mut merged = if path.exists() { read(path)? } else { Profile::default() };
                merged.merge(profile.clone());
                replace(&merged).map_err(unwritable)?;
                return Ok((path.clone(), Some(merged)));
            }
        }
        Ok((path.clone(), None))
    }
}

fn store_fresh(folder: &Path, stem: &str, profile: &Profile) -> io::Result<PathBuf> {
    let mut file = staged(folder, profile)?;
    let mut number = 1;
    loop {
        let path = folder.join(format!("{stem}-{number}.{EXTENSION}"));
        match file.persist_noclobber(&path) {
            Ok(_) => return Ok(path),
            Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => file = taken.file,
            Err(failure) => return Err(failure.error),
        }
        number += 1;
    }
}

fn staged(folder: &Path, profile: &Profile) -> io::Result<NamedTempFile> {
    let mut file = scratch_in(folder)?;
    file.as_file_mut().write_all(&encode(profile)?)?;
    file.as_file().sync_data()?;
    Ok(file)
}

fn scratch_in(folder: &Path) -> io::Result<NamedTempFile> {
    let scratch =
        tempfile::Builder::new().prefix(".whyprof").permissions(Permissions::from_mode(0o666)).tempfile_in(folder);
    // The scratch file's name would only confuse.
    scratch.map_err(|error| error.kind().into())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The profile in `folder` that was written last, whatever its name.
pub fn newest_in(folder: &Path) -> Result<PathBuf, Error> {
    let entries = fs::read_dir(folder).map_err(|error| Error::Read(folder.into(), error))?;
    let mut files: Vec<_> = entries
        .filter_map(|entry| {
            let path = entry.ok()?.path();
            let found = path.metadata().ok().filter(fs::Metadata::is_file)?;
            Some((found.modified().ok()?, path))
        })
        .collect();
    files.sort_unstable();
    let mut newest_first = files.into_iter().rev().map(|(_, path)| path);
    newest_first.find(|path| is_profile(path)).ok_or_else(|| Error::NoneFound(folder.into()))
}

fn is_profile(path: &Path) -> bool {
    let mut magic = [0; 8];
    File::open(path).and_then(|mut file| io::Read::read_exact(&mut file, &mut magic)).is_ok() && &magic == super::MAGIC
}
