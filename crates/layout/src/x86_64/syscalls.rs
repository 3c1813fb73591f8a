//! The system calls that the agent intercepts, and why.

/// What a system call means to the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It starts a thread or a process.
    Clone,
    /// It ends the thread.
    ExitThread,
    /// It replaces the program: `execve`.
    Exec,
    /// `execveat`
    ExecAt,
    /// In the loader, it may bring a module.
    Map,
    /// In the loader, it may remove a module.
    Unmap,
    /// It may install a seccomp filter.
    Confine,
    /// It would lock the agent's memory too.
    LockAll,
    /// It undoes that.
    UnlockAll,
    /// It may read or set a limit on memory, against which the agent's would count.
    Limit,
    /// It may take the sampling signal.
    SignalAction,
    /// It may see or replace the agent's signal stack.
    SignalStack,
    /// It waits or wakes, as its operation says.
    Futex,
    /// It waits or wakes.
    Blocking(Blocking),
}

/// How a system call ties a thread to others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocking {
    /// It may wake another thread, and does not wait.
    Wakes,
    /// It waits for a lock, a signal or a message, and nobody counts on a signal to interrupt it.
    Locks,
    /// It hands data to the descriptor in its first argument, and may wait for room.
    Sends,
    /// It takes data from the descriptor in its first argument, and may wait for it.
    Receives,
    /// It waits for another thread or process, or until it is interrupted.
    Waits,
    /// As `Waits`, and a result of zero means that its time ran out.
    Polls,
    /// It waits for a timer or a device.
    Sleeps,
    /// It offers the core to others, as a turn of a loop that waits.
    Yields,
}

/// The numbers of the calls whose arguments or results matter too.
pub mod number {
    #![expect(missing_docs, reason = "they are the kernel's names")]
    pub const NANOSLEEP: usize = 35;
    pub const CONNECT: usize = 42;
    pub const ACCEPT: usize = 43;
    pub const SENDTO: usize = 44;
    pub const RECVFROM: usize = 45;
    pub const SENDMSG: usize = 46;
    pub const RECVMSG: usize = 47;
    pub const FUTEX: usize = 202;
    pub const CLOCK_NANOSLEEP: usize = 230;
    pub const ACCEPT4: usize = 288;
    pub const RECVMMSG: usize = 299;
    pub const SENDMMSG: usize = 307;
}

impl Role {
    /// The role of system call `number`, if it has one.
    pub fn of(number: u32) -> Option<Self> {
        use Blocking::*;
        Some(match number {
            // clone, fork, vfork, clone3
            56 | 57 | 58 | 435 => Self::Clone,
            60 => Self::ExitThread,
            59 => Self::Exec,
            322 => Self::ExecAt,
            9 => Self::Map,
            11 => Self::Unmap,
            // prctl, seccomp
            157 | 317 => Self::Confine,
            151 => Self::LockAll,
            152 => Self::UnlockAll,
            // getrlimit, setrlimit, prlimit64
            97 | 160 | 302 => Self::Limit,
            13 => Self::SignalAction,
            131 => Self::SignalStack,
            202 => Self::Futex,
            // close, shutdown, kill, rt_sigqueueinfo, tkill, exit_group, tgkill, futex_wake
            3 | 48 | 62 | 129 | 200 | 231 | 234 | 454 => Self::Blocking(Wakes),
            // connect, semop, msgsnd, flock, semtimedop, mq_timedsend, futex_waitv, futex_wait
            42 | 65 | 69 | 73 | 220 | 242 | 449 | 455 => Self::Blocking(Locks),
            // write, writev, sendfile, sendto, sendmsg, splice, tee, vmsplice, sendmmsg
            1 | 20 | 40 | 44 | 46 | 275 | 276 | 278 | 307 => Self::Blocking(Sends),
            // read, readv, accept, recvfrom, recvmsg, accept4, recvmmsg
            0 | 19 | 43 | 45 | 47 | 288 | 299 => Self::Blocking(Receives),
            24 => Self::Blocking(Yields),
            // pause, wait4, msgrcv, rt_sigtimedwait, rt_sigsuspend, mq_timedreceive, waitid, io_uring_enter
            34 | 61 | 70 | 128 | 130 | 243 | 247 | 426 => Self::Blocking(Waits),
            // poll, select, epoll_wait, pselect6, ppoll, epoll_pwait, epoll_pwait2
            7 | 23 | 232 | 270 | 271 | 281 | 441 => Self::Blocking(Polls),
            // pread64, pwrite64, msync, nanosleep, fsync, fdatasync, io_getevents, clock_nanosleep, preadv, pwritev
            17 | 18 | 26 | 35 | 74 | 75 | 208 | 230 | 295 | 296 => Self::Blocking(Sleeps),
            _ => return None,
        })
    }

    /// Whether calls of this role are intercepted in a module, given whether it is the loader, whether threads
    /// sample their stacks, and whether they get the sampling signal at all.
    pub fn is_intercepted(self, in_loader: bool, sampling: bool, signalled: bool) -> bool {
        match self {
            Self::Map | Self::Unmap => in_loader,
            Self::Clone | Self::ExitThread | Self::Exec | Self::ExecAt => true,
            Self::Confine | Self::LockAll | Self::UnlockAll | Self::Limit => true,
            Self::SignalAction | Self::SignalStack => signalled && !in_loader,
            Self::Futex | Self::Blocking(_) => sampling && !in_loader,
        }
    }
}

impl Blocking {
    /// What the futex `operation` does.
    pub fn of_futex(operation: usize) -> Self {
        // WAIT, LOCK_PI, WAIT_BITSET, WAIT_REQUEUE_PI and LOCK_PI2, without the flags
        if matches!(operation & 0x7f, 0 | 6 | 9 | 11 | 13) { Self::Locks } else { Self::Wakes }
    }
}
