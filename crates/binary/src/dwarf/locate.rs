//! Finds the files that hold a module's debug information, where gdb looks for them.

use super::Problems;
use crate::Elf;
use object::Bytes;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const SYSTEM: &str = "/usr/lib/debug";

/// The file that holds the debug information that was stripped from `module`.
pub(crate) fn separate_file(module: &Elf, problems: &Problems) -> Option<Elf> {
    if module.has_dwarf() {
        return None;
    }
    let by_id = || {
        let id = module.build_id()?;
        first_match(build_id_path(id), |file| file.build_id() == Some(id), problems)
    };
    by_id().or_else(|| by_debug_link(module, problems))
}

fn by_debug_link(module: &Elf, problems: &Problems) -> Option<Elf> {
    let (_, link) = module.section(".gnu_debuglink")?;
    let name = path_of(Bytes(link).read_string().ok()?);
    let checksum = u32::from_le_bytes(*link.last_chunk()?);
    let itself = real_path(module);
    let folder = itself.parent()?;
    let folders = [folder.into(), folder.join(".debug"), Path::new(SYSTEM).join(folder.strip_prefix("/").ok()?)];
    let candidates = folders.into_iter().map(|folder| folder.join(name)).filter(|path| *path != itself);
    first_match(candidates, |file| crc32fast::hash(file.data()) == checksum, problems)
}

/// The file into which `dwz` moved what `file` has in common with others.
pub(super) fn supplementary_file(file: &Elf, problems: &Problems) -> Option<Elf> {
    let (name, id) = gnu_alt_link(file).or_else(|| standard_alt_link(file))?;
    let named = real_path(file).with_file_name(name);
    let has_id = |other: &Elf| other.build_id().or_else(|| Some(standard_alt_link(other)?.1)) == Some(id);
    let found = first_match([named.clone()].into_iter().chain(build_id_path(id)), has_id, problems);
    if found.is_none() && !named.exists() {
        problems.add(format!("its shared debug file {named:?} is missing, so some names and paths are; install it"));
    }
    found
}

fn gnu_alt_link(file: &Elf) -> Option<(&Path, &[u8])> {
    let mut link = Bytes(file.section(".gnu_debugaltlink")?.1);
    Some((path_of(link.read_string().ok()?), link.0))
}

fn standard_alt_link(file: &Elf) -> Option<(&Path, &[u8])> {
    // A version and a flag come first.
    let mut link = Bytes(file.section(".debug_sup")?.1.get(3..)?);
    let (name, length) = (link.read_string().ok()?, link.read_uleb128().ok()?);
    Some((path_of(name), link.0.get(..length as usize)?))
}

/// The first candidate that is the right file. If there is none, a wrong one is worth a mention.
fn first_match(
    candidates: impl IntoIterator<Item = PathBuf>,
    is_right: impl Fn(&Elf) -> bool,
    problems: &Problems,
) -> Option<Elf> {
    let mut complaint = None;
    for path in candidates.into_iter().filter(|path| path.exists()) {
        match Elf::open(&path) {
            Ok(file) if is_right(&file) => return Some(file),
            Ok(_) => {
                complaint = Some(format!("its debug file {path:?} is from another build; put the right one there"))
            }
            Err(error) => complaint = Some(format!("its debug file is of no use: {error}")),
        }
    }
    problems.add(complaint?);
    None
}

fn build_id_path(id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    Some(format!("{SYSTEM}/.build-id/{first:02x}/{rest}.debug").into())
}

/// Where `file` is once links are followed, which is where its companions are.
pub(super) fn real_path(file: &Elf) -> PathBuf {
    file.path().canonicalize().unwrap_or_else(|_| file.path().into())
}

pub(super) fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
