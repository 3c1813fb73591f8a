//! The terminal, which whyprof shares with the program.

/// Whether stderr is a terminal that has whyprof in the foreground, and that no editor, prompt or full-screen program
/// has taken over.
pub fn terminal_is_free() -> bool {
    const LINES_WITH_ECHO: libc::tcflag_t = libc::ICANON | libc::ECHO;
    // SAFETY: zeroes are a valid `termios`, and the call fills it.
    unsafe {
        let mut settings: libc::termios = std::mem::zeroed();
        libc::tcgetattr(libc::STDERR_FILENO, &mut settings) == 0
            && settings.c_lflag & LINES_WITH_ECHO == LINES_WITH_ECHO
            && libc::tcgetpgrp(libc::STDERR_FILENO) == libc::getpgrp()
    }
}
