//! Notices a loop that sleeps until deadlines. Speeding up its work only lengthens its sleep.

use crate::intercept::Call;
use crate::link::Link;
use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;

/// Zeroes are a valid first state.
pub struct Pace {
    /// When the last sleep was to end, how long after the one before, and how long it was to be.
    last: Cell<[u64; 3]>,
    /// Rises while sleeps of differing lengths end at a steady beat, and falls otherwise.
    evidence: Cell<u8>,
}

impl Pace {
    /// Follows a `nanosleep` or `clock_nanosleep` that began at `began_ns` and succeeded.
    pub fn slept(&self, link: Link, call: &Call, has_clock: bool, began_ns: u64) {
        const ABSOLUTE: usize = 1;
        const SURE: u8 = 4;
        const STEADY_NS: u64 = 5_000;
        // SAFETY: the kernel has just read it.
        let [seconds, ns] =
            unsafe { (call.arguments[if has_clock { 2 } else { 0 }] as *const [u64; 2]).read_unaligned() };
        let length = seconds.wrapping_mul(1_000_000_000).wrapping_add(ns);
        let [last_end, last_period, last_length] = self.last.get();
        let end = began_ns.wrapping_add(length);
        let period = end.wrapping_sub(last_end);
        self.last.set([end, period, length]);
        let steady = period.abs_diff(last_period) < STEADY_NS && length != last_length;
        self.evidence.set(if steady {
            (self.evidence.get() + 1).min(4 * SURE)
        } else {
            self.evidence.get().saturating_sub(2)
        });
        if self.evidence.get() >= SURE || has_clock && call.arguments[1] & ABSOLUTE != 0 {
            link.shared.ledger.deadlines.0.fetch_add(1, Relaxed);
        }
    }
}
