//! Sets each experiment against the baselines around it, so that drift and phases cancel.

use super::{Causal, Experiment};
use std::ops::Range;

/// The baselines around an experiment are widened until they hold this many visits, or there are this many of them.
const ENOUGH_VISITS: f64 = 2.0;
const MOST_BASELINES: usize = 64;

/// An experiment, compared. All times are in nanoseconds.
#[derive(Clone)]
pub struct Outcome {
    pub target: u32,
    pub percent: u8,
    pub real: f64,
    /// What its visits take without a speed-up.
    pub expected: f64,
    /// That, less the virtual time that they took.
    pub saved: f64,
    pub removed: f64,
    /// Which of [`Compared::baseline_lengths`] `expected` comes from.
    pub baselines: Range<usize>,
}

/// The experiments as one progress point sees them.
#[derive(Default)]
pub struct Compared {
    pub outcomes: Vec<Outcome>,
    pub baseline_lengths: Vec<f64>,
    /// The variance of a baseline's length for a given number of visits, per nanosecond of length.
    pub noise: f64,
    /// The degrees of freedom behind `noise`.
    pub noise_freedom: f64,
    /// How long the program would have made progress for without any experiment.
    pub undisturbed: f64,
}

impl Compared {
    pub fn new(causal: &Causal, point: usize) -> Self {
        let mut compared = Self::default();
        let (mut squares, mut visits, mut expected) = (0.0, 0.0, 0.0);
        for series in &causal.series {
            let baselines: Vec<&Experiment> = series.iter().filter(|experiment| experiment.percent == 0).collect();
            let first = compared.baseline_lengths.len();
            compared.baseline_lengths.extend(baselines.iter().map(|baseline| baseline.real_ns as f64));
            // Successive differences leave slow drift out of the noise.
            for pair in baselines.windows(2) {
                let (length, count) = totals(pair, point);
                if count > 0.0 {
                    let (one, other) = (pair[0].real_ns as f64, pair[1].real_ns as f64);
                    squares += (one - pair[0].visits(point) * length / count).powi(2) * length / (one * other).max(1.0);
                    compared.noise_freedom += 1.0;
                }
            }
            let mut before = 0;
            for experiment in series {
                let (real, count) = (experiment.real_ns as f64, experiment.visits(point));
                if experiment.percent == 0 {
                    before += 1;
                    (visits, expected) = (visits + count, expected + real);
                } else if let (Some(target), Some((around, period))) =
                    (experiment.target, period_near(&baselines, before, point))
                {
                    (visits, expected) = (visits + count, expected + count * period);
                    compared.outcomes.push(Outcome {
                        target,
                        percent: experiment.percent,
                        real,
                        expected: count * period,
                        saved: count * period - (real - experiment.inserted_ns as f64),
                        removed: experiment.removed_ns as f64,
                        baselines: first + around.start..first + around.end,
                    });
                }
            }
        }
        compared.noise = squares / compared.noise_freedom.max(1.0);
        compared.undisturbed = causal.points[point].visits as f64 * expected / visits;
        compared
    }
}

/// The length of `baselines` and their visits.
fn totals(baselines: &[&Experiment], point: usize) -> (f64, f64) {
    baselines.iter().fold((0.0, 0.0), |(length, visits), it| (length + it.real_ns as f64, visits + it.visits(point)))
}

/// The baselines nearest to an experiment that has `before` of them before it, and their time per visit.
fn period_near(baselines: &[&Experiment], before: usize, point: usize) -> Option<(Range<usize>, f64)> {
    (1..=MOST_BASELINES / 2).find_map(|reach| {
        let around = before.saturating_sub(reach)..(before + reach).min(baselines.len());
        let (length, visits) = totals(&baselines[around.clone()], point);
        // A point that sets the pace is visited in every baseline, and a rare one needs a run of them.
        let needed = if baselines[around.clone()].iter().all(|it| it.visits(point) > 0.0) {
            ENOUGH_VISITS
        } else {
            10.0 * ENOUGH_VISITS
        };
        let last_chance = reach == MOST_BASELINES / 2 || around.len() == baselines.len();
        (visits >= needed || last_chance && visits > 0.0).then(|| (around, length / visits))
    })
}
