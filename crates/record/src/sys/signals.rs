//! Signal handlers.

use std::ffi::c_void;
use std::sync::OnceLock;

/// Is told the signal, and whether the terminal sent it. It runs in a signal handler.
type Listener = fn(i32, bool);

static LISTENER: OnceLock<Listener> = OnceLock::new();

extern "C" fn handler(signal: i32, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t` to a handler that was installed with `SA_SIGINFO`.
    let from_terminal = unsafe { (*info).si_code } == libc::SI_KERNEL;
    if let Some(listener) = LISTENER.get() {
        listener(signal, from_terminal);
    }
}

/// Sends `signal` to the process's one `listener`, without `SA_RESTART`.
pub fn catch_unless_ignored(signal: i32, listener: Listener) {
    LISTENER.get_or_init(|| listener);
    // SAFETY: zeroes are a valid `sigaction`, both calls get valid pointers, and the handler is async-signal-safe.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        if action.sa_sigaction != libc::SIG_IGN {
            action.sa_sigaction = handler as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// Ends the process by `signal`.
pub fn die_of(signal: i32) {
    // SAFETY: neither call takes a pointer.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
