//! The entry point and system calls on x86-64.

use core::arch::asm;

pub mod number {
    pub const READ: usize = 0;
    pub const WRITE: usize = 1;
    pub const OPEN: usize = 2;
    pub const CLOSE: usize = 3;
    pub const MMAP: usize = 9;
    pub const MUNMAP: usize = 11;
    pub const SIGACTION: usize = 13;
    pub const SIGPROCMASK: usize = 14;
    pub const DUP2: usize = 33;
    pub const VFORK: usize = 58;
    pub const EXECVE: usize = 59;
    pub const EXIT: usize = 60;
    pub const WAIT4: usize = 61;
    pub const CHDIR: usize = 80;
    pub const PRCTL: usize = 157;
    pub const CLOCK_GETTIME: usize = 228;

    pub const CLOCK_MONOTONIC: usize = 1;
    pub const PR_SET_CHILD_SUBREAPER: usize = 36;
    pub const PRIVATE_ANONYMOUS: usize = 0x22;
    pub const READ_ONLY_CLOEXEC: usize = 0x8_0000;
    pub const READ_WRITE: usize = 3;
    pub const SIG_SETMASK: usize = 2;
    pub const SIGCHLD: usize = 17;
}

#[cfg(launcher)]
core::arch::global_asm!(".globl _start", "_start: call {}", sym super::serve);

/// Returns the result, or minus the `errno`.
#[inline(always)]
pub unsafe fn syscall<const N: usize>(number: usize, arguments: [usize; N]) -> isize {
    let result;
    let argument = |at: usize| if at < N { arguments[at] } else { 0 };
    // SAFETY: the caller answers for what the call does. The kernel changes only these registers.
    unsafe {
        asm!("syscall", inlateout("rax") number => result, in("rdi") argument(0), in("rsi") argument(1),
            in("rdx") argument(2), in("r10") argument(3), in("r8") argument(4), in("r9") argument(5),
            lateout("rcx") _, lateout("r11") _, options(nostack));
    }
    result
}

/// Runs `child(argument)` in a new process that shares this one's memory, and sleeps until that execs or exits.
pub unsafe fn vfork(child: unsafe extern "C" fn(usize) -> !, argument: usize) -> isize {
    let result;
    // SAFETY: the child never leaves this block, and uses only the stack below the caller's, as any callee would.
    unsafe {
        asm!("syscall", "test rax, rax", "jnz 2f", "call rsi", "2:",
            inlateout("rax") number::VFORK => result, in("rdi") argument, in("rsi") child, clobber_abi("C"));
    }
    result
}
