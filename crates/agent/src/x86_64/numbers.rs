//! The numbers of system calls.

pub const CLONE: usize = 56;
pub const FORK: usize = 57;
pub const GETRLIMIT: usize = 97;
pub const SETRLIMIT: usize = 160;
pub const CLONE3: usize = 435;

macro_rules! own {
    ($($name:ident = $number:literal,)*) => {
        $(pub const $name: usize = $number;)*

        /// All that the agent makes of its own accord. A seccomp filter is checked against these.
        pub const OWN: &[usize] = &[$($name),*];
    };
}

own! {
    READ = 0,
    WRITE = 1,
    CLOSE = 3,
    FSTAT = 5,
    MMAP = 9,
    MPROTECT = 10,
    MUNMAP = 11,
    RT_SIGACTION = 13,
    RT_SIGPROCMASK = 14,
    RT_SIGRETURN = 15,
    ACCESS = 21,
    MREMAP = 25,
    MSYNC = 26,
    MADVISE = 28,
    SHMAT = 30,
    SHMCTL = 31,
    NANOSLEEP = 35,
    GETPID = 39,
    GETSOCKNAME = 51,
    SHMDT = 67,
    READLINK = 89,
    GETRUSAGE = 98,
    GETUID = 102,
    GETGID = 104,
    GETEUID = 107,
    GETEGID = 108,
    RT_SIGTIMEDWAIT = 128,
    SIGALTSTACK = 131,
    MLOCK = 149,
    MUNLOCK = 150,
    MLOCKALL = 151,
    MUNLOCKALL = 152,
    PRCTL = 157,
    ARCH_PRCTL = 158,
    GETTID = 186,
    TKILL = 200,
    FUTEX = 202,
    TIMER_CREATE = 222,
    TIMER_SETTIME = 223,
    TIMER_DELETE = 226,
    CLOCK_GETTIME = 228,
    OPENAT = 257,
    PERF_EVENT_OPEN = 298,
    PRLIMIT = 302,
    MEMFD_CREATE = 319,
    MLOCK2 = 325,
}
