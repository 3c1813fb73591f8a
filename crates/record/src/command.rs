//! Finding a command, and reading how it ended, as a shell does.

use rustix::fs::{Access, access};
use std::ffi::OsStr;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

/// Why a command cannot be started.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is no such file.
    #[error("{0}: no such command. Check the spelling{hint}", hint = hint(.0))]
    NotFound(PathBuf),
    /// The file is there, and the reason says why it does not run.
    #[error("cannot run {0}: {1}")]
    NotRunnable(PathBuf, String),
}

fn hint(name: &Path) -> &'static str {
    if name.components().count() > 1 {
        " and the folder"
    } else {
        "; a program in this folder needs ./ before its name"
    }
}

impl Error {
    /// The status with which `env` would exit.
    pub fn exit_status(&self) -> u8 {
        match self {
            Self::NotFound(_) => 127,
            Self::NotRunnable(..) => 126,
        }
    }
}

/// The file that a shell would run for `name`.
pub fn find(name: &OsStr) -> Result<PathBuf, Error> {
    let candidates: Vec<PathBuf> = if name.as_encoded_bytes().contains(&b'/') {
        vec![name.into()]
    } else {
        let search = std::env::var_os("PATH").unwrap_or("/usr/bin:/bin".into());
        let in_folder =
            |folder: PathBuf| if folder.as_os_str().is_empty() { Path::new(".").join(name) } else { folder.join(name) };
        std::env::split_paths(&search).map(in_folder).filter(|path| path.is_file()).collect()
    };
    if let Some(path) = candidates.iter().find(|path| path.is_file() && access(*path, Access::EXEC_OK).is_ok()) {
        return Ok(path.clone());
    }
    Err(match candidates.into_iter().find(|path| path.exists()) {
        Some(path) if path.is_dir() => Error::NotRunnable(path, "it is a folder. Name the program in it".into()),
        Some(path) => Error::NotRunnable(path, "it is not executable. If it is a program, run chmod +x on it".into()),
        None => Error::NotFound(name.into()),
    })
}

/// The program's own status, or 128+N after signal N.
pub fn exit_status(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(125) as u8
}
