//! From experiments to a gain and its interval.
//!
//! The experiments give an *efficiency*: the time saved for each nanosecond removed from the target. The samples of
//! the whole run give the target's *presence*: its time over the run's. Then
//!
//! ```text
//! gain = efficiency × speed-up × presence
//! ```
//!
//! This corrects for phases: a line that fills half of the run gains at most half, wherever its experiments fell.

use super::Target;
use super::baselines::{Compared, Measure, Outcome};
use crate::interval::{CONFIDENCE, Interval, NORMAL_REACH};
use std::collections::BTreeMap;

/// The baselines' noise counts as this many experiments towards a target's own.
const PRIOR_FREEDOM: f64 = 3.0;
/// What the method itself gets wrong, as the reach of an interval on the efficiency and, relatively, on the presence.
/// It does not shrink with data.
const METHOD_REACH: f64 = 0.04;
/// What comes on top at an efficiency of a half, where the speed-up moves the bottleneck to another thread. That one
/// pays its debt in lumps, so it hands over its work in batches and makes fewer system calls than it really would.
const SHIFT_REACH: f64 = 0.04;
/// A real gain may be larger by this part of itself. A shorter wait is cheaper to wake from, which no experiment shows,
/// and the hooks lengthen each hand-over that the gain is set against.
const UNSEEN_PART: f64 = 0.04;
/// Experiments in which the target was less present than this, against the whole run, say nothing about it.
const LEAST_PRESENCE: f64 = 0.2;

/// With fewer experiments than this, the scatter of a target's own is hardly known.
pub const ENOUGH_EXPERIMENTS: usize = 3;
/// It takes this many to show that a speed-up saves more than it removes.
const PROOF_EXPERIMENTS: usize = 8;

/// One target's experiments, as one progress point sees them.
pub struct Estimator<'a> {
    compared: &'a Compared,
    experiments: usize,
    /// The share of the time that ending a convoy might save on top.
    convoy_share: f64,
    presence: f64,
    /// The relative variance of `presence`.
    presence_variance: f64,
    /// The variance of an experiment's saving, per nanosecond of its length, and the freedom behind that.
    noise: f64,
    freedom: f64,
}

fn sum(outcomes: &[Outcome], field: impl Fn(&Outcome) -> f64) -> f64 {
    outcomes.iter().map(field).sum()
}

fn efficiency(outcomes: &[Outcome]) -> f64 {
    sum(outcomes, |it| it.saved) / sum(outcomes, |it| it.removed)
}

impl<'a> Estimator<'a> {
    /// `levels` are the target's outcomes, grouped by speed-up.
    pub fn new(compared: &'a Compared, target: &Target, levels: &[&[Outcome]], convoy_share: f64) -> Self {
        // An experiment is as noisy as a baseline, and the mean of its two baselines adds half as much again.
        let prior_freedom = compared.noise_freedom.min(PRIOR_FREEDOM);
        let (mut squares, mut freedom) = (1.5 * compared.noise * prior_freedom, prior_freedom);
        for level in levels.iter().filter(|level| level.len() > 1 && efficiency(level).is_finite()) {
            let efficiency = efficiency(level);
            squares += sum(level, |it| (it.saved - efficiency * it.removed).powi(2) / it.length.max(1.0));
            freedom += level.len() as f64 - 1.0;
        }
        let presence = target.present_ns as f64 / compared.sampled;
        let presence_variance = (1.0 - presence).max(0.25) / (target.samples as f64).max(1.0);
        let experiments = levels.iter().copied().flatten().filter(|it| it.removed > 0.0).count();
        Self { compared, experiments, convoy_share, presence, presence_variance, noise: squares / freedom, freedom }
    }

    /// The gain that `outcomes` predict for `speedup`, or `None` if they say nothing.
    pub fn gain(&self, outcomes: &[Outcome], speedup: f64) -> Option<Interval> {
        let removed = sum(outcomes, |it| it.removed);
        let usual = self.presence * sum(outcomes, |it| it.expected * f64::from(it.percent) / 100.0);
        if removed <= LEAST_PRESENCE * usual || !self.presence.is_normal() {
            return None;
        }
        let variance =
            self.noise * sum(outcomes, |it| it.length) + self.compared.noise * self.shared_baselines(outcomes);
        let measured = Interval::student(efficiency(outcomes), variance.sqrt() / removed, self.freedom, CONFIDENCE)?;
        let shift = (4.0 * measured.value * (1.0 - measured.value)).max(0.0);
        let reach = (measured.high - measured.value).hypot(METHOD_REACH + shift * SHIFT_REACH);
        // Removing a nanosecond saves at most that, unless it also ends a lock's convoy. That takes proof.
        let proven = outcomes.len() >= PROOF_EXPERIMENTS && measured.value - 2.0 * reach > 1.0;
        // A queue multiplies it.
        let ceiling = if proven || self.compared.measure == Measure::Latency { f64::INFINITY } else { 1.0 };
        let value = measured.value.min(ceiling);
        // A thread that no longer has to wait saves the time of being woken, too.
        let (low, high) = (value - reach, (value + reach).min(ceiling + METHOD_REACH));
        // One wild experiment must not put a target first.
        let low = if self.experiments < ENOUGH_EXPERIMENTS { low.min(0.0) } else { low };

        let scale = speedup * self.presence;
        let presence_reach = (NORMAL_REACH * self.presence_variance.sqrt()).hypot(METHOD_REACH);
        let bound = |edge: f64| (edge - value).hypot(edge * presence_reach) * scale;
        let gain = value * scale;
        let unseen = UNSEEN_PART * gain.max(0.0) + self.convoy_share;
        let [value, low, high] = [gain, gain - bound(low), gain + bound(high) + unseen].map(|share| share.min(1.0));
        [value, low, high].iter().all(|share| share.is_finite()).then_some(Interval { value, low, high })
    }

    /// Experiments that share a baseline share its error. This is the length of baseline noise that it adds to their
    /// sum, beyond what each one's own scatter shows.
    fn shared_baselines(&self, outcomes: &[Outcome]) -> f64 {
        let lengths = &self.compared.baseline_lengths;
        let mut weights: BTreeMap<usize, (f64, f64)> = BTreeMap::new();
        for outcome in outcomes {
            let weight = outcome.expected / lengths[outcome.baselines.clone()].iter().sum::<f64>();
            for baseline in outcome.baselines.clone() {
                let (total, squares) = weights.entry(baseline).or_default();
                (*total, *squares) = (*total + weight, *squares + weight * weight);
            }
        }
        weights.into_iter().map(|(baseline, (total, squares))| (total * total - squares) * lengths[baseline]).sum()
    }
}
