//! Predicts the kernel's `AT_SECURE`, under which the loader ignores `LD_PRELOAD`.

use super::Unfit;
use rustix::fs::{Mode, StatVfsMountFlags};
use std::path::Path;

/// Refuses a program that would run with other credentials than those of `user` and `group`.
pub(super) fn check(program: &Path, (user, group): (u32, u32)) -> Result<(), Unfit> {
    let Ok(file) = rustix::fs::stat(program) else { return Ok(()) };
    let mode = Mode::from_raw_mode(file.st_mode);
    let may_gain = || rustix::thread::no_new_privs() != Ok(true);
    let changes_id = (mode.contains(Mode::SUID) && file.st_uid != user)
        || (mode.contains(Mode::SGID | Mode::XGRP) && file.st_gid != group);
    let unfit = if changes_id && may_gain() {
        Unfit::SetId
    } else if user != 0 && grants_capabilities(program, may_gain) {
        Unfit::Capabilities
    } else {
        return Ok(());
    };
    let ignored = rustix::fs::statvfs(program).is_ok_and(|mount| mount.f_flag.contains(StatVfsMountFlags::NOSUID));
    if ignored { Ok(()) } else { Err(unfit) }
}

/// Reads `struct vfs_cap_data`: flags, then permitted and inheritable words, twice.
fn grants_capabilities(program: &Path, may_gain: impl Fn() -> bool) -> bool {
    let mut data = [0; 24];
    if rustix::fs::getxattr(program, "security.capability", &mut data).is_err() {
        return false;
    }
    let effective = data[0] & 1 != 0;
    effective || (data[4..8].iter().chain(&data[12..16]).any(|&permitted| permitted != 0) && may_gain())
}
