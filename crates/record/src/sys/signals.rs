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

/// Has `signal` do nothing to this process. The programs that it starts get the action that it was started with.
pub fn survive(signal: i32) {
    extern "C" fn nothing(_: i32) {}
    // SAFETY: the handler is async-signal-safe.
    unsafe {
        if libc::signal(signal, nothing as *const () as usize) == libc::SIG_IGN {
            libc::signal(signal, libc::SIG_IGN);
        }
    }
}

/// Has `abort`, which is what a failed allocation calls, print `message` and exit with `status`.
pub fn exit_on_abort(status: u8, message: &'static str) {
    static LAST_WORDS: OnceLock<(u8, &str)> = OnceLock::new();
    extern "C" fn exit(_: i32) {
        let &(status, message) = LAST_WORDS.wait();
        // SAFETY: the message is that long, and both calls are async-signal-safe.
        unsafe {
            libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
            libc::_exit(status.into());
        }
    }
    LAST_WORDS.get_or_init(|| (status, message));
    // SAFETY: the handler is async-signal-safe.
    unsafe { libc::signal(libc::SIGABRT, exit as *const () as usize) };
}

/// Blocks every signal on the calling thread.
pub fn leave_to_other_threads() {
    // SAFETY: zeroes are a valid `sigset_t`, and the calls get valid pointers.
    unsafe {
        let mut all = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, std::ptr::null_mut());
    }
}
