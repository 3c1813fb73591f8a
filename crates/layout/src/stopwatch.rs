//! The fine clock that `record` and the agents share: nanoseconds since the recording began.

use crate::Real;
use crate::x86_64::cycles;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Turns the processor's cycle counter into nanoseconds. `record` sets it before the program starts.
#[repr(C)]
pub struct Stopwatch {
    /// The counter at time zero.
    pub origin: AtomicU64,
    /// Nanoseconds per count.
    pub cycle_ns: Real,
    /// The least time that the counter can tell.
    pub step_ns: Real,
}

impl Stopwatch {
    /// The time at which the counter read `cycles`.
    #[inline]
    pub fn at(&self, cycles: u64) -> f64 {
        cycles.wrapping_sub(self.origin.load(Relaxed)) as i64 as f64 * self.cycle_ns.get()
    }

    /// The present time.
    #[inline]
    pub fn now(&self) -> f64 {
        self.at(cycles())
    }
}
