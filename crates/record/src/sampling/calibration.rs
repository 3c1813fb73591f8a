//! Makes the weights of a thread's samples add up to the time that its exact clock shows.
//!
//! Ticks see a thread that runs in short bursts only by chance, and too seldom if timers wake it. So each sample also
//! makes up a part of what the samples before it fell short by. It does so in proportion to its own weight: samples of
//! user code are lighter than those of the kernel, and equal parts would move time from the one to the other.

use std::collections::HashMap;

/// A larger part would follow the clock more closely, with less even weights.
const PART: f64 = 0.25;
/// No sample's weight changes by more than this factor.
const LARGEST_CHANGE: f64 = 8.0;
/// Beyond this many threads, all start afresh. Most have ended by then.
const MOST_THREADS: usize = 1 << 16;

struct Thread {
    /// Its clock at its first sample, plus the weights since.
    given_ns: u64,
    /// The mean of its latest nominal weights.
    usual_ns: f64,
}

#[derive(Default)]
pub struct Calibration(HashMap<u32, Thread>);

impl Calibration {
    /// The weight of a sample that stands for `nominal_ns` on average, and came when `thread` had run for `ran_ns`.
    pub fn weigh(&mut self, thread: u32, ran_ns: u64, nominal_ns: u64) -> u64 {
        if self.0.len() > MOST_THREADS {
            self.0.clear();
        }
        let nominal = nominal_ns as f64;
        // The first keeps its weight, which is how threads that are shorter than a tick get their due.
        let first = Thread { given_ns: ran_ns.wrapping_sub(nominal_ns), usual_ns: nominal };
        let Thread { given_ns, usual_ns } = self.0.entry(thread).or_insert(first);
        let due = ran_ns.wrapping_sub(*given_ns) as i64 as f64;
        let factor = (1.0 + PART * (due / *usual_ns - 1.0)).clamp(1.0 / LARGEST_CHANGE, LARGEST_CHANGE);
        let weight = (nominal * factor) as u64;
        *given_ns = given_ns.wrapping_add(weight);
        *usual_ns += PART * (nominal - *usual_ns);
        weight
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    #[test]
    fn light_and_heavy_samples_keep_their_shares_and_add_up_to_the_clock() {
        for mean_gap_ns in [2_000_000, 2_500_000, 5_000_000] {
            let (mut random, mut calibration) = (StdRng::seed_from_u64(1), Calibration::default());
            let (mut ran_ns, mut sums) = (0, [0.0; 2]);
            for _ in 0..40_000 {
                ran_ns += random.random_range(0..2 * mean_gap_ns);
                let kind = random.random_range(0..2);
                sums[kind] += calibration.weigh(7, ran_ns, [1_000_000, 4_000_000][kind]) as f64;
            }
            let all = sums[0] + sums[1];
            assert!((sums[0] / all - 0.2).abs() < 0.01 && (all / ran_ns as f64 - 1.0).abs() < 0.001, "{sums:?}");
        }
    }
}
