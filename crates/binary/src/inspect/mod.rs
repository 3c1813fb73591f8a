//! Decides, from headers alone, whether a command can take a preloaded agent.

mod privilege;
mod unfit;

pub use unfit::Unfit;

use crate::{Elf, sys, x86_64};
use memmap2::Mmap;
use object::LittleEndian as LE;
use object::elf::{self, FileType, Machine};
use object::read::elf::ProgramHeader;
use rustix::fs::Access;
use rustix::process::{getgid, getuid};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// How many scripts the kernel follows before it gives up.
const MOST_SCRIPTS: usize = 5;
/// How much of a script the kernel reads.
const SCRIPT_HEAD: usize = 256;

/// The ELF file that the kernel runs for `command`, if that can take an `LD_PRELOAD` agent.
pub fn inspect(command: &Path) -> Result<PathBuf, Unfit> {
    inspect_for(command, getuid().as_raw(), getgid().as_raw())
}

/// As [`inspect`], when that `user` and `group` run the command.
pub fn inspect_for(command: &Path, user: u32, group: u32) -> Result<PathBuf, Unfit> {
    let mut path = command.to_owned();
    for _ in 0..=MOST_SCRIPTS {
        match next_interpreter(&path, (user, group)) {
            Ok(Some(interpreter)) => path = interpreter,
            Ok(None) => return Ok(path),
            Err(cause) if path == command => return Err(cause),
            Err(cause) => return Err(Unfit::Interpreter { path, cause: Box::new(cause) }),
        }
    }
    Err(Unfit::TooDeep)
}

/// The interpreter of a script, or nothing for a fit program.
fn next_interpreter(path: &Path, ids: (u32, u32)) -> Result<Option<PathBuf>, Unfit> {
    let data = sys::map(path).map_err(|cause| Unfit::Unreadable {
        cause,
        executable: path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok(),
    })?;
    match &data[..] {
        [] => Err(Unfit::Empty),
        [b'#', b'!', ..] => interpreter(&data[..data.len().min(SCRIPT_HEAD)]).map(Some),
        [0xef, 0xbb, 0xbf, b'#', b'!', ..] => Err(Unfit::ByteOrderMark),
        [0x7f, b'E', b'L', b'F', ..] => {
            check_program(path, data).and_then(|()| privilege::check(path, ids)).map(|()| None)
        }
        _ => Err(Unfit::NotAProgram),
    }
}

fn interpreter(head: &[u8]) -> Result<PathBuf, Unfit> {
    let blanks = head[2..].iter().take_while(|byte| b" \t".contains(byte)).count();
    let rest = &head[2 + blanks..];
    let length = rest.iter().take_while(|byte| !b" \t\n\0".contains(byte)).count();
    if length == 0 || 2 + blanks + length == SCRIPT_HEAD {
        return Err(Unfit::NoInterpreter);
    }
    let path = PathBuf::from(OsStr::from_bytes(&rest[..length]));
    match path.try_exists() {
        Ok(false) if rest[length - 1] == b'\r' => Err(Unfit::CarriageReturn),
        Ok(false) => Err(Unfit::MissingInterpreter(path)),
        _ => Ok(path),
    }
}

fn check_program(path: &Path, data: Mmap) -> Result<(), Unfit> {
    let kind = check_identity(&data)?;
    let program = Elf::new(path, data).map_err(|_| Unfit::Damaged)?;
    let (segments, size) = (program.segments(), program.data().len() as u64);
    let cut_short = segments.iter().any(|load| load.file_size > size.saturating_sub(load.file_offset));
    if segments.is_empty() || cut_short {
        return Err(Unfit::Damaged);
    }
    let loader = program.program_headers().iter().find_map(|header| header.interpreter(LE, program.data()).transpose());
    match loader.transpose().map_err(|_| Unfit::Damaged)?.map(|name| Path::new(OsStr::from_bytes(name))) {
        Some(loader) if !loader.exists() => Err(Unfit::MissingLoader(loader.into())),
        Some(loader) if is_musl_loader(loader) => Err(Unfit::Musl),
        Some(_) => Ok(()),
        None if program.soname() == Some(x86_64::LOADER) => Ok(()),
        None if is_musl_loader(path) => Err(Unfit::Musl),
        None if kind == elf::ET_EXEC || is_pie(&program) => Err(Unfit::Static),
        None => Err(Unfit::Library),
    }
}

/// Checks the fields that every ELF class has in the same place, and gives the file's type.
fn check_identity(data: &[u8]) -> Result<FileType, Unfit> {
    let head = data.first_chunk::<20>().ok_or(Unfit::Damaged)?;
    let half = if head[5] == elf::ELFDATA2MSB.0 { u16::from_be_bytes } else { u16::from_le_bytes };
    let (kind, machine) = (FileType(half([head[16], head[17]])), Machine(half([head[18], head[19]])));
    if machine != x86_64::MACHINE && machine != x86_64::MACHINE_32 {
        Err(Unfit::Architecture(machine.0))
    } else if kind != elf::ET_EXEC && kind != elf::ET_DYN {
        Err(Unfit::Object)
    } else if head[4] == elf::ELFCLASS32.0 {
        Err(Unfit::Bits32)
    } else {
        Ok(kind)
    }
}

fn is_musl_loader(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"ld-musl-"))
}

/// Older linkers do not set the flag, but give only executables a `DT_DEBUG`.
fn is_pie(program: &Elf) -> bool {
    program.dynamic(elf::DT_FLAGS_1).is_some_and(|flags| flags & elf::DF_1_PIE.0 != 0)
        || program.dynamic(elf::DT_DEBUG).is_some()
}
