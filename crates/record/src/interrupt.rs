//! Ctrl-C and its kin end a measurement without ending whyprof, so that what was gathered is kept.

use crate::sys::signals;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};

static INTERRUPTED: AtomicI32 = AtomicI32::new(0);
static TYPED: AtomicBool = AtomicBool::new(false);
static UNSHARED: AtomicI32 = AtomicI32::new(0);

/// Starts to catch SIGINT, SIGQUIT, SIGTERM and SIGHUP. They interrupt blocking system calls.
/// One that whyprof was told to ignore (by `nohup`, say) stays ignored, for the program too.
pub fn watch() {
    for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP] {
        signals::catch_unless_ignored(signal, note);
    }
}

fn note(signal: i32, from_terminal: bool) {
    INTERRUPTED.store(signal, SeqCst);
    TYPED.store(from_terminal, SeqCst);
    if !from_terminal {
        UNSHARED.store(signal, SeqCst);
    }
}

/// Whether one of those signals has come.
pub fn requested() -> bool {
    exit_status().is_some()
}

/// 128+N, if signal N was the last of them to come.
pub fn exit_status() -> Option<u8> {
    Some(INTERRUPTED.load(SeqCst)).filter(|&signal| signal != 0).map(|signal| 128 + signal as u8)
}

/// A signal that was sent to whyprof with `kill` and has yet to be passed on to the program.
/// The terminal signals the whole process group, so what it sends is never returned.
pub fn take_unshared() -> Option<i32> {
    Some(UNSHARED.swap(0, SeqCst)).filter(|&signal| signal != 0)
}

/// If whyprof is about to exit with `status` because Ctrl-C was typed, it dies of that signal instead.
/// Only then does a shell stop the loop or script that it is in.
pub fn die_if_typed(status: u8) {
    if TYPED.load(SeqCst) && INTERRUPTED.load(SeqCst) == libc::SIGINT && exit_status() == Some(status) {
        signals::die_of(libc::SIGINT);
    }
}
