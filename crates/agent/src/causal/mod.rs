//! Sampling and virtual speed-ups.

pub mod coz;
mod pace;
mod peers;
mod sample;
pub(crate) mod signal;
mod virtual_clock;
pub(crate) mod waits;

use crate::link::Link;
use crate::thread::Thread;
use crate::walk::Walker;
use core::cell::Cell;
use core::sync::atomic::{Ordering::SeqCst, compiler_fence};

/// What a thread is doing, as a signal handler that interrupts it needs to know.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
enum Phase {
    /// It runs the program's code.
    Program = 0,
    /// It keeps its books or pauses. That time is not the program's.
    Agent,
    /// It is in an intercepted system call.
    Syscall,
    /// That call is a futex operation.
    Futex,
}

/// One thread's share of a causal profile. Zeroes are a valid first state.
pub(crate) struct Causal {
    phase: Cell<Phase>,
    /// The site at which the present segment began.
    site: Cell<u64>,
    /// For the hooks. The signal handler, which may interrupt them, has its own.
    walker: Walker,
    clock: virtual_clock::VirtualClock,
    sampler: sample::Sampler,
    waits: waits::History,
    pace: pace::Pace,
}

impl Causal {
    /// Starts to sample the calling thread.
    pub fn begin(&self, link: Link, thread: &Thread, new_process: bool) {
        if new_process {
            coz::MINUS_COUNTERS.store((link.shared.counters.as_ptr() as usize).wrapping_neg(), SeqCst);
        }
        self.enter(Phase::Program);
        self.site.set(1);
        self.clock.begin(link);
        self.waits.begin();
        self.start_ticks(link, thread, new_process);
    }

    /// Has the calling thread's CPU-time timer send it the sampling signal.
    pub fn start_ticks(&self, link: Link, thread: &Thread, new_process: bool) {
        if new_process {
            signal::install();
        }
        signal::offer_stack(thread);
        self.sampler.begin(link, thread);
    }

    /// Deletes that timer.
    pub fn stop_ticks(&self) {
        self.sampler.stop();
    }

    /// Stops, before the thread's signal stack goes to another.
    pub fn end(&self) {
        self.stop_ticks();
        crate::sys::block_signals(u64::MAX);
    }

    #[inline]
    fn enter(&self, phase: Phase) {
        compiler_fence(SeqCst);
        self.phase.set(phase);
        compiler_fence(SeqCst);
    }
}
