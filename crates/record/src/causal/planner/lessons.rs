//! What a target's experiments have shown so far, roughly: enough to steer by. The report does its own statistics.

use profile::causal::{Experiment, RANKING_PERCENT};
use std::collections::VecDeque;

/// How many of the latest baselines tell the noise.
const BASELINES: usize = 64;
/// The standard deviation of normal noise, over its median size.
const DEVIATION_PER_MEDIAN: f64 = 1.48;

/// The time that a speed-up saved and removed, and that the visits would have taken without it.
#[derive(Clone, Copy, Default)]
struct Totals {
    saved: f64,
    removed: f64,
    expected: f64,
    /// The sum of the speed-ups times `expected`.
    offered: f64,
}

impl Totals {
    fn add(&mut self, more: Totals) {
        let Self { saved, removed, expected, offered } = *self;
        *self = Self {
            saved: saved + more.saved,
            removed: removed + more.removed,
            expected: expected + more.expected,
            offered: offered + more.offered,
        };
    }
}

/// The latest baseline, and how much baselines differ.
#[derive(Default)]
pub struct Yardstick {
    baseline: Option<Experiment>,
    /// How far each was from the one before, as a share.
    changes: VecDeque<f64>,
    /// Their usual size, once there are a few. One stall must not make every target look unsure for good.
    noise: Option<f64>,
}

impl Yardstick {
    /// What the visits of `experiment` take at the latest baseline's pace, by the point that it visited most.
    fn expected(&self, experiment: &Experiment) -> Option<f64> {
        let baseline = self.baseline.as_ref()?;
        let (point, &visits) = baseline.visits.iter().enumerate().max_by_key(|(_, visits)| **visits)?;
        Some(*experiment.visits.get(point)? as f64 * baseline.real_ns as f64 / visits as f64)
            .filter(|ns| ns.is_normal())
    }

    pub fn learn(&mut self, baseline: &Experiment) {
        if let Some(expected) = self.expected(baseline) {
            self.changes.truncate(BASELINES - 1);
            self.changes.push_front((baseline.real_ns as f64 / expected - 1.0).abs());
            let mut sorted = Vec::from(self.changes.clone());
            sorted.sort_by(f64::total_cmp);
            self.noise = (sorted.len() >= 3).then(|| DEVIATION_PER_MEDIAN * sorted[sorted.len() / 2]);
        }
        self.baseline = Some(baseline.clone());
    }
}

/// One target's experiments: those up to a third, those from two thirds, and all.
#[derive(Default)]
pub struct Lessons {
    gentle: Totals,
    strong: Totals,
    all: Totals,
    count: f64,
}

impl Lessons {
    pub fn learn(&mut self, experiment: &Experiment, yardstick: &Yardstick) {
        let Some(expected) = yardstick.expected(experiment) else { return };
        let saved = expected - (experiment.real_ns as f64 - experiment.inserted_ns as f64);
        let offered = expected * f64::from(experiment.percent) / 100.0;
        let lesson = Totals { saved, removed: experiment.removed_ns as f64, expected, offered };
        self.all.add(lesson);
        self.count += 1.0;
        match experiment.percent {
            ..=33 => self.gentle.add(lesson),
            67.. => self.strong.add(lesson),
            _ => {}
        }
    }

    /// The least and the most that the target may gain at the ranking speed-up, once there is something to go by.
    pub fn bounds(&self, yardstick: &Yardstick) -> Option<(f64, f64)> {
        let Totals { saved, removed, expected, offered } = self.all;
        let reach = 2.0 * yardstick.noise? / self.count.sqrt() * expected;
        let gain = |saved: f64| saved.min(removed) / offered * f64::from(RANKING_PERCENT) / 100.0;
        (self.count >= 2.0).then(|| (gain(saved - reach), gain(saved + reach)))
    }

    /// The speed-up in percent at which the curve's first slope meets its plateau, if it has both.
    pub fn knee(&self) -> Option<f64> {
        let (slope, plateau) = (self.gentle.saved / self.gentle.offered, self.strong.saved / self.strong.expected);
        Some(100.0 * plateau / slope).filter(|knee| plateau > 0.03 && (10.0..67.0).contains(knee))
    }
}
