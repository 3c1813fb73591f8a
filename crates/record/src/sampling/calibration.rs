//! Makes the weights of a thread's samples add up to the time that its exact clock shows.
//!
//! Ticks see a thread that runs in short bursts only by chance, and too seldom if timers wake it. So each sample also
//! makes up a part of what the samples before it fell short by.

use super::ring::Raw;
use std::collections::HashMap;

/// A larger part would follow the clock more closely, with less even weights.
const PART: i64 = 4;
/// No sample's weight changes by more than this factor.
const LARGEST_CHANGE: i64 = 8;
/// Beyond this many threads, all start afresh. Most have ended by then.
const MOST_THREADS: usize = 1 << 16;

/// Per thread, its clock at its first sample plus the weights since.
#[derive(Default)]
pub struct Calibration(HashMap<u32, u64>);

impl Calibration {
    /// The weight of a sample that stands for `nominal_ns` on average.
    pub fn weigh(&mut self, raw: &Raw, nominal_ns: u64) -> u64 {
        if self.0.len() > MOST_THREADS {
            self.0.clear();
        }
        // The first keeps its weight, which is how threads that are shorter than a tick get their due.
        let given = self.0.entry(raw.thread).or_insert(raw.ran_ns.wrapping_sub(nominal_ns));
        let (nominal, due) = (nominal_ns as i64, raw.ran_ns.wrapping_sub(*given) as i64);
        let weight =
            (nominal + due.saturating_sub(nominal) / PART).clamp(nominal / LARGEST_CHANGE, nominal * LARGEST_CHANGE);
        *given = given.wrapping_add_signed(weight);
        weight as u64
    }
}
