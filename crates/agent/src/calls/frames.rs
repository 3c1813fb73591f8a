//! The side records of calls whose return the agent waits for.
//!
//! A frame holds the only copy of its call's return address, so it is reused only after that call has returned.
//! One that an exception or `longjmp` left cannot be told from one that a coroutine will resume, and is lost.

use crate::descheduling::Reading;
use crate::process::footprint;
use crate::sys;
use core::cell::Cell;
use core::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};

/// How many frames a thread can have in use or lost.
const FRAMES: usize = 1 << 15;
const POOL_BYTES: usize = FRAMES * size_of::<Frame>();

/// One call. While it runs, `rbx` points here. The first four words are named in call frame information.
#[repr(C)]
pub struct Frame {
    pub return_address: Cell<usize>,
    pub callers_rbx: Cell<usize>,
    /// The caller's stack pointer.
    pub sp: Cell<usize>,
    /// Less than a word above `sp`, and lower with each tail call: libgcc tells frames apart by this alone.
    pub cfa: Cell<usize>,
    pub target: Cell<usize>,
    /// The site's number and flags.
    pub site: Cell<usize>,
    pub next_free: Cell<*mut Frame>,
    /// The tick at entry, or [`TIMED`].
    pub tick: Cell<u64>,
    /// The descheduling clock's last reading before entry.
    pub reading: Cell<Reading>,
    // Only a timed call uses the rest.
    /// Room for two registers while the cycle counter is read.
    pub spill: Cell<[usize; 2]>,
    pub began: Cell<u64>,
    pub ended: Cell<u64>,
    /// When the agent was entered.
    pub entered: Cell<f64>,
    /// The number of the thread that made the call.
    pub thread: Cell<u32>,
    pub tally: Cell<u16>,
    /// Whether it is in the thread's chain of open calls.
    pub chained: Cell<bool>,
    /// Whether it is inside another call of the same function.
    pub recursive: Cell<bool>,
    pub parent: Cell<Option<&'static Frame>>,
    /// How many untimed calls it stands for.
    pub others: Cell<f64>,
    /// The estimated time of the calls directly inside: running, and away.
    pub nested: Cell<[f64; 2]>,
    /// The thread's overhead and the process's serial time at entry.
    pub overhead: Cell<f64>,
    pub serial: Cell<f64>,
}

/// In [`Frame::tick`].
pub const TIMED: u64 = u64::MAX;

/// One thread's frames. A signal handler may come between any two instructions, hence the atomics.
pub struct Pool {
    pub free: AtomicPtr<Frame>,
    memory: Cell<usize>,
    used: AtomicUsize,
}

impl Pool {
    pub fn take(&self) -> Option<&'static Frame> {
        // SAFETY: the list holds only frames, which are never unmapped and for which zeroes are valid.
        unsafe {
            match self.free.try_update(Relaxed, Relaxed, |first| Some(first.as_ref()?.next_free.get())) {
                Ok(frame) => Some(&*frame),
                Err(_) => self.fresh().map(|frame| &*frame),
            }
        }
    }

    #[cold]
    fn fresh(&self) -> Option<*const Frame> {
        if self.memory.get() == 0 {
            self.memory.set(footprint::take(POOL_BYTES, || sys::map(0, POOL_BYTES)).ok()?);
        }
        let index = self.used.fetch_add(1, Relaxed);
        (index < FRAMES).then(|| (self.memory.get() as *const Frame).wrapping_add(index))
    }

    /// Where the frames are.
    pub fn mapping(&self) -> core::ops::Range<usize> {
        self.memory.get()..self.memory.get() + if self.memory.get() == 0 { 0 } else { POOL_BYTES }
    }

    /// Takes back a frame, which a coroutine may have brought from another thread.
    pub fn give(&self, frame: &'static Frame) {
        let address = core::ptr::from_ref(frame).cast_mut();
        let _ = self.free.try_update(Relaxed, Relaxed, |first| (frame.next_free.set(first), Some(address)).1);
    }
}
