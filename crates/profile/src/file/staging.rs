//! Writes a file under no name or a hidden one, so that it can take its place whole.

use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};
use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use tempfile::TempPath;

/// What the hidden names start with.
const PREFIX: &str = ".whyprof";
const RANDOM_LETTERS: usize = 6;

/// Whether a file of this name is on its way to its place.
pub fn is_staged(name: &OsStr) -> bool {
    name.as_encoded_bytes().strip_prefix(PREFIX.as_bytes()).is_some_and(|rest| rest.len() == RANDOM_LETTERS)
}

/// Fails unless `folder` takes a new file that is not empty.
pub fn check_room(folder: &Path) -> io::Result<()> {
    tempfile::tempfile_in(folder).map_err(|error| error.kind())?.write_all(b"\0")
}

/// A file in `folder` that holds `bytes`, which have reached the disk. It is removed unless it is renamed.
/// It takes the `permissions` of the file that it is to replace.
pub fn staged(folder: &Path, bytes: &[u8], permissions: Option<Permissions>) -> io::Result<TempPath> {
    let fill = |mut file: &File| {
        // Some file systems have no permissions to set.
        let _ = permissions.clone().map(|permissions| file.set_permissions(permissions));
        file.write_all(bytes).and_then(|()| file.sync_data())
    };
    let mut hidden = tempfile::Builder::new();
    hidden.prefix(PREFIX).rand_bytes(RANDOM_LETTERS);
    // SIGKILL cannot leave a file behind that has no name yet, but not every file system can make one.
    if let Ok(file) =
        open(folder, OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::from(0o666)).map(File::from)
    {
        fill(&file)?;
        let own = format!("/proc/self/fd/{}", file.as_raw_fd());
        if let Ok(named) = hidden.make_in(folder, |name| Ok(linkat(CWD, &own, CWD, name, AtFlags::SYMLINK_FOLLOW)?)) {
            return Ok(named.into_temp_path());
        }
    }
    // The hidden name would only confuse in a message.
    let file = hidden.permissions(Permissions::from_mode(0o666)).tempfile_in(folder).map_err(|error| error.kind())?;
    fill(file.as_file()).map(|()| file.into_temp_path())
}
