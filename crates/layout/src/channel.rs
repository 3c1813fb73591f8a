//! The request channel, on which any thread of the process tree asks `record` a question and waits for the answer.
//!
//! It needs no descriptor, path or privilege. A mailbox goes `FREE → FILLING → ASKED → ANSWERED → FREE`. The state
//! word also holds the asker's ticket, so that `record` can take back the box of a process that died, and one that
//! was merely stopped notices.

use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

/// The bits of [`Mailbox::state`] that hold the phase. The rest is the ticket.
pub const PHASE: u32 = 3;
/// The whole state of a box that nobody has.
pub const FREE: u32 = 0;
/// The agent is writing its question.
pub const FILLING: u32 = 1;
/// The agent waits.
pub const ASKED: u32 = 2;
/// The answer is there.
pub const ANSWERED: u32 = 3;

/// Counter memory is given out again only once this many threads have their own, so that they can be told apart.
pub const SEPARATE_THREADS: usize = 64;

/// The longest path or name that a question can carry.
pub const TEXT_BYTES: usize = 4096;

/// The mailboxes.
#[repr(C)]
pub struct Channel {
    /// A futex that counts questions.
    pub doorbell: AtomicU32,
    /// Counts claims on mailboxes.
    pub tickets: AtomicU32,
    /// The boxes.
    pub boxes: [Mailbox; 64],
}

/// One question and its answer.
#[repr(C)]
pub struct Mailbox {
    /// A futex: the ticket and the phase.
    pub state: AtomicU32,
    /// The [`Question`].
    pub question: AtomicU32,
    /// The asker's process id, as it sees it.
    pub pid: AtomicU32,
    /// The asker's effective user.
    pub user: AtomicU32,
    /// The asker's effective group.
    pub group: AtomicU32,
    /// What the question says they are. For a file: its descriptor, device and inode.
    pub numbers: [AtomicU64; 3],
    /// Zero means no.
    pub answer: AtomicU64,
    /// How much of `text` counts.
    pub text_length: AtomicU32,
    /// For a file, its absolute path. A NUL and the path that the program knows it by may follow.
    pub text: [AtomicU8; TEXT_BYTES],
}

macro_rules! questions {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// What the agent can ask.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u32)]
        pub enum Question { $($(#[$doc])* $name,)* }

        impl Question {
            /// The question that is stored as `number`.
            pub fn from_number(number: u32) -> Option<Self> {
                [$(Self::$name),*].get(number as usize).copied()
            }
        }
    };
}

questions! {
    /// The file is the process's executable. The answer is a span of one [`Module`](crate::heap::Module).
    Executable,
    /// As `Executable`, for a shared object.
    Library,
    /// As `Executable`, for the dynamic loader.
    Loader,
    /// As `Executable`, for the kernel's vDSO, which has no file.
    Vdso,
    /// As `Executable`, for the agent itself.
    Agent,
    /// The island of the module with this number could not be installed, for this `errno`.
    NotInstalled,
    /// The [`Overlay`](crate::heap::Overlay) of the module with this number could not be mapped.
    Fill,
    /// The file is about to be executed. Can it take the agent?
    Exec,
    /// The file can take the agent, but is about to be executed without it.
    NotHandedOn,
    /// The file is the process's executable, which does not use libc. The agent stays dormant.
    NoLibc,
    /// The process, whose executable is the file if there is one, is about to forbid what the agent does.
    /// The answer comes when no perf event is left to signal it.
    Confined,
    /// The text names a progress point of this Coz kind. The answer is its counter's index plus one.
    ProgressPoint,
    /// A thread of the executable with this number needs memory to count in. The answer is a System V segment's id
    /// plus one. The memory may hold the counts of threads that have ended.
    ThreadCounters,
    /// There was no address space for a thread to [count paths](crate::paths) in.
    NoPathMemory,
    /// A thread got no timer, for this `errno`.
    NoTimer,
    /// A thread got no memory for its state or its counts, for this `errno`.
    NoThreadMemory,
    /// The text names a [marker](crate::work::marker) of this class. The answer is its kind's or counter's number.
    WorkName,
}
