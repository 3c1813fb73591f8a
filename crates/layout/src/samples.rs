//! Sampled stacks, on their way from every thread to `record`.

use core::sync::atomic::{AtomicU32, AtomicU64};

/// The signal that asks a thread for a sample: glibc's `SIGSETXID`. glibc keeps programs from handling, blocking or
/// waiting for it, so every signal that they can use stays theirs. The agent passes glibc's own uses on.
pub const SIGNAL: i32 = 33;
/// The period of a thread's CPU-time timer, which so fires at every tick of a kernel with up to 500 of them a second.
pub const TIMER_NS: u64 = 2_000_000;

/// The most frames that a sample holds. The outermost of a deeper stack are lost.
pub const FRAMES: usize = 249;

/// How many samples the ring holds.
pub const CELLS: usize = 4096;

/// A ring that overwrites its oldest samples, so that no thread ever waits for `record`.
#[repr(C, align(64))]
pub struct Ring {
    /// How many samples were begun. Sample `n` goes to cell `n % CELLS`.
    pub begun: AtomicU64,
    /// The samples.
    pub cells: [Cell; CELLS],
}

/// What the time of a sample was spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Activity {
    /// A perf event fired in user code. `record` knows its period.
    Perf,
    /// A scheduler tick found the thread running: `ns` in user code and `kernel_ns` in the kernel.
    Tick,
    /// As `Tick`, inside a futex call.
    FutexTick,
    /// The thread waited `ns` for another thread or process.
    WaitForThread,
    /// The thread waited `ns` for a timer or a device.
    WaitForWorld,
}

impl Activity {
    /// The activity that is stored as `number`.
    pub fn from_number(number: u32) -> Option<Self> {
        [Self::Perf, Self::Tick, Self::FutexTick, Self::WaitForThread, Self::WaitForWorld].get(number as usize).copied()
    }
}

/// One sample.
#[repr(C, align(64))]
pub struct Cell {
    /// The sample's number plus one, or zero while it is written.
    pub sequence: AtomicU64,
    /// The [site](crate::delays) at which the thread's present segment began.
    pub site: AtomicU64,
    /// See [`Activity`].
    pub ns: AtomicU64,
    /// How long the thread has run the program for, by its exact clock and without its pauses.
    pub ran_ns: AtomicU64,
    /// The thread's name, padded with zeroes.
    pub name: [AtomicU64; 2],
    /// The number of its process's executable.
    pub executable: AtomicU32,
    /// See [`Activity`].
    pub kernel_ns: AtomicU32,
    /// The [`Activity`].
    pub activity: AtomicU32,
    /// The thread's number, which no other thread of the run has.
    pub thread: AtomicU32,
    /// The kernel's id for the thread.
    pub tid: AtomicU32,
    /// How often the thread has blocked, wrapping.
    pub blocks: AtomicU32,
    /// How many `frames` count.
    pub depth: AtomicU32,
    /// [`Location`](crate::Location)s, innermost first. Each lies inside the running or calling instruction.
    pub frames: [AtomicU64; FRAMES],
}
