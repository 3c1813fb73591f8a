//! Estimates how much a sampled count would vary from run to run, from how it varies between batches of bursts.
//!
//! Paths in one burst are far from independent, so bursts are the unit. Differences between successive batches
//! leave slow changes of phase out, as even spacing does (Wolter, 1984).

use crate::interval::{CONFIDENCE, Interval, NORMAL_REACH};
use std::collections::HashMap;

/// What is kept of one counter.
#[derive(Clone, Copy, Default)]
struct Series {
    total: u64,
    /// Per burst, in the last batch.
    rate: f64,
    squared_steps: f64,
    squares: f64,
}

/// The counters of a run, batch by batch.
#[derive(Default)]
pub struct Batches {
    series: HashMap<usize, Series>,
    batches: u64,
    bursts: u64,
    bursts_in_last: f64,
}

impl Batches {
    /// Ends a batch, given the `bursts` and the `counts` of the run so far. One without a new burst is left open.
    /// If bursts have been dropped, as a launcher's are, all that is left is the first batch.
    pub fn end(&mut self, bursts: u64, counts: &[(usize, u64)]) {
        if bursts < self.bursts {
            *self = Self::default();
        }
        let Some(new @ 1..) = bursts.checked_sub(self.bursts) else { return };
        let new = new as f64;
        for &(index, total) in counts {
            let series = self.series.entry(index).or_default();
            let count = total.saturating_sub(series.total) as f64;
            series.squared_steps += (count / new - series.rate).powi(2) * new * self.bursts_in_last / 2.0;
            series.squares += count * count;
            (series.total, series.rate) = (total, count / new);
        }
        (self.batches, self.bursts, self.bursts_in_last) = (self.batches + 1, bursts, new);
    }

    /// Gives the variance of a counter from its index and its final count, if no burst adds more than `longest` to it.
    /// With few batches it is widened, so that the [margin](super::Module::margin) is Student's.
    pub fn variances(&self, longest: Option<u64>) -> impl Fn(usize, u64) -> f64 {
        let batches = self.batches as f64;
        // Successive differences share their batches, which costs a third of the degrees of freedom.
        let student = Interval::student(0.0, 1.0, (batches - 1.0) * 2.0 / 3.0, CONFIDENCE);
        let widening = student.map(|it| (it.reach() / NORMAL_REACH).powi(2) * batches / (batches - 1.0));
        move |index, count| {
            let (series, count) = (self.series.get(&index).copied().unwrap_or_default(), count as f64);
            let late = count - series.total as f64;
            let most = (series.squares + late * late).min(longest.map_or(f64::MAX, |longest| longest as f64 * count));
            // The run may have ended just before or just after a burst.
            let least = count + (count / self.bursts.max(1) as f64).powi(2) / 4.0;
            widening.map_or(most, |widening| most.min(series.squared_steps * widening + late * late)).max(least)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::prelude::*;

    #[test]
    fn the_margins_hold_the_truth_when_paths_come_in_clumps() {
        let mut random = StdRng::seed_from_u64(1);
        let (mut held, mut margins) = (0, 0.0);
        for _ in 0..400 {
            // Three bursts in ten see the path, a thousand times each.
            let (mut batches, mut total) = (Batches::default(), 0);
            for burst in 1..=60 {
                total += if random.random_bool(0.3) { 1000 } else { 0 };
                if burst % 3 == 0 {
                    batches.end(burst, &[(7, total)]);
                }
            }
            let margin = NORMAL_REACH * batches.variances(None)(7, total).sqrt();
            held += u32::from((total as f64 - 18_000.0).abs() <= margin);
            margins += margin / 400.0;
        }
        assert!(held >= 368 && margins < 9000.0, "{held} {margins}");
    }
}
