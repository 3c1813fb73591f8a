//! Ctrl-C and its kin end a measurement without ending whyprof, so that what was gathered is kept.

use crate::sys::signals;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, Ordering::SeqCst};

static INTERRUPTED: AtomicI32 = AtomicI32::new(0);
static TYPED: AtomicBool = AtomicBool::new(false);
/// A bit for each signal that has yet to be passed on.
static UNSHARED: AtomicU32 = AtomicU32::new(0);

/// These only tell a program something, such as to reopen its log.
const FOR_THE_PROGRAM: [i32; 2] = [libc::SIGUSR1, libc::SIGUSR2];

/// Starts to catch SIGINT, SIGQUIT, SIGTERM and SIGHUP. They interrupt blocking system calls.
/// One that whyprof was told to ignore (by `nohup`, say) stays ignored, for the program too.
pub fn watch() {
    for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP] {
        signals::catch_unless_ignored(signal, note);
    }
}

/// Also catches SIGUSR1 and SIGUSR2, which are only to be passed on.
pub fn watch_for_program() {
    watch();
    FOR_THE_PROGRAM.into_iter().for_each(|signal| signals::catch_unless_ignored(signal, note));
}

fn note(signal: i32, from_terminal: bool) {
    if !FOR_THE_PROGRAM.contains(&signal) {
        INTERRUPTED.store(signal, SeqCst);
        TYPED.store(from_terminal, SeqCst);
    }
    if !from_terminal {
        UNSHARED.fetch_or(1 << signal, SeqCst);
    }
}

/// Whether a signal has come that ends the measurement.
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
    let before = UNSHARED.try_update(SeqCst, SeqCst, |bits| Some(bits & bits.checked_sub(1)?));
    before.ok().map(|bits| bits.trailing_zeros() as i32)
}

/// If whyprof is about to exit with `status` because Ctrl-C was typed, it dies of that signal instead.
/// Only then does a shell stop the loop or script that it is in.
pub fn die_if_typed(status: u8) {
    if TYPED.load(SeqCst) && INTERRUPTED.load(SeqCst) == libc::SIGINT && exit_status() == Some(status) {
        signals::die_of(libc::SIGINT);
    }
}
