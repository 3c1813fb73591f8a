//! Installs the Debian packages that a test needs.

use crate::{Folder, succeed};
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

/// Installs those of `packages` that are missing, through `sudo` unless this is root.
pub fn require(packages: &[&str]) {
    if packages.iter().all(|package| installed(package)) {
        return;
    }
    // Tests run in several processes, and apt does not queue.
    let turn = File::open(crate::repository("Cargo.toml")).unwrap();
    turn.lock().unwrap();
    let missing: Vec<&str> = packages.iter().copied().filter(|package| !installed(package)).collect();
    if !missing.is_empty() {
        succeed(apt().arg("update"));
        succeed(apt().args(["install", "--yes", "--no-install-recommends"]).args(missing));
    }
}

/// Unpacks `packages` under `folder` and installs only the libraries that they need. This is for servers: installing
/// one would start it, or have it start at the next boot.
pub fn unpack(packages: &[&str], folder: &Folder) {
    if packages.is_empty() {
        return;
    }
    succeed(apt().arg("update"));
    let relations = succeed(Command::new("apt-cache").env("LC_ALL", "C").arg("depends").args(packages)).stdout;
    let needed = str::from_utf8(&relations).unwrap().lines().filter_map(|line| line.strip_prefix("  Depends: "));
    require(&needed.filter(|name| name.starts_with("lib") || name.starts_with("zlib")).collect::<Vec<_>>());
    let archives = Folder::default();
    succeed(apt().arg("download").args(packages).current_dir(archives.path()));
    for archive in std::fs::read_dir(archives.path()).unwrap() {
        succeed(Command::new("dpkg-deb").arg("--extract").arg(archive.unwrap().path()).arg(folder.path()));
    }
    folder.open_to_all();
}

fn installed(package: &str) -> bool {
    let status = Command::new("dpkg-query").args(["--show", "--showformat=${db:Status-Status}", package]).output();
    status.expect("the tests need Debian or a relative of it").stdout.starts_with(b"installed")
}

/// Whether the tests run as root.
pub fn is_root() -> bool {
    std::fs::metadata("/proc/self").unwrap().uid() == 0
}

fn apt() -> Command {
    let mut command = Command::new(if is_root() { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--option=DPkg::Lock::Timeout=600"]);
    command
}
