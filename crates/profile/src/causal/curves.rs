//! The ranked answer: for each progress point, each target's gain against its speed-up.

use super::baselines::{Compared, Measure, Outcome};
use super::estimate::{ENOUGH_EXPERIMENTS, Estimator};
use super::{Causal, Point, PointKind, Target};
use crate::interval::Interval;
use serde::Serialize;

/// Targets are ranked by what this speed-up gains.
pub const RANKING_PERCENT: u8 = 50;
/// A gain or a loss within this share of the time is not worth anybody's work.
const NEGLIGIBLE: f64 = 0.03;

/// With more than this share of the time in futex calls, locks are held about as briefly as the calls take. A real
/// speed-up can then keep threads out of the kernel altogether, and a virtual one cannot.
const CONVOY: f64 = 0.15;

/// What speeding up each target would do for one progress point.
pub struct Ranking<'a> {
    /// The progress point.
    pub point: &'a Point,
    /// What its time per visit is.
    pub measure: Measure,
    /// How much the profiler lengthens that time at 0%, against stretches in which it keeps out of the way.
    pub disturbance: Option<Interval>,
    /// The share of the time that goes to futex calls, if that is so much that gains may be larger than they seem.
    pub convoy_share: Option<f64>,
    /// The time per visit without any speed-up, in nanoseconds. It is not a number if no baseline saw a visit.
    pub period_ns: f64,
    /// By the lower bound of [`Curve::headline`], best first.
    pub curves: Vec<Curve<'a>>,
}

/// One target's gains.
pub struct Curve<'a> {
    /// The target.
    pub target: &'a Target,
    /// By speed-up, from zero.
    pub gains: Vec<Gain>,
    /// What they come to.
    pub verdict: Verdict,
}

/// What one speed-up would gain.
#[derive(Clone, Copy, Debug)]
pub struct Gain {
    /// The part of the target's time that is removed.
    pub percent: u8,
    /// The share of the time per visit that is saved.
    pub share: Interval,
    /// How many experiments measured it.
    pub experiments: usize,
}

/// What a curve says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Speeding it up surely helps.
    Helps,
    /// Its slope is surely negative: the faster it runs, the more it gets in the way.
    Contention,
    /// Whatever it gains is negligible.
    NoGain,
    /// The experiments are too few or too noisy to say.
    TooLittleData,
}

impl Curve<'_> {
    /// The gain at [`RANKING_PERCENT`], or at the nearest speed-up that was measured.
    pub fn headline(&self) -> Gain {
        let measured = self.gains.iter().skip(1).min_by_key(|gain| gain.percent.abs_diff(RANKING_PERCENT));
        *measured.unwrap_or(&self.gains[0])
    }

    /// How many experiments the curve rests on, without the baselines.
    pub fn experiments(&self) -> usize {
        self.gains.iter().skip(1).map(|gain| gain.experiments).sum()
    }
}

impl Causal {
    /// The answer for each progress point that counts finished work.
    pub fn rankings(&self) -> Vec<Ranking<'_>> {
        let finished = self.points.iter().enumerate().filter(|(_, point)| point.kind != PointKind::Begin);
        finished.map(|(index, point)| self.ranking(index, point)).collect()
    }

    fn ranking<'a>(&'a self, index: usize, point: &'a Point) -> Ranking<'a> {
        let mut compared = Compared::new(self, index);
        compared.outcomes.sort_by_key(|outcome| (outcome.target, outcome.percent));
        let mut chosen: Vec<u32> = self.series.iter().flatten().filter_map(|experiment| experiment.target).collect();
        chosen.sort_unstable();
        chosen.dedup();
        chosen.retain(|number| !self.hidden.contains(number));
        let convoy_share = Some(self.futex_ns as f64 / compared.sampled)
            .filter(|&share| share > CONVOY && compared.measure == Measure::Throughput);
        let curve = |number: u32| {
            let [start, end] = [number, number.saturating_add(1)]
                .map(|it| compared.outcomes.partition_point(|outcome| outcome.target < it));
            Some(curve(
                &compared,
                self.targets.get(number as usize)?,
                &compared.outcomes[start..end],
                convoy_share.unwrap_or(0.0),
            ))
        };
        let mut curves: Vec<Curve> = chosen.into_iter().filter_map(curve).collect();
        let rank = |curve: &Curve| if curve.gains.len() > 1 { curve.headline().share.low } else { f64::NEG_INFINITY };
        curves.sort_by(|one, other| rank(other).total_cmp(&rank(one)));
        let Compared { measure, disturbance, total, .. } = compared;
        Ranking { point, measure, disturbance, convoy_share, period_ns: total / point.visits as f64, curves }
    }
}

fn curve<'a>(compared: &Compared, target: &'a Target, outcomes: &[Outcome], convoy_share: f64) -> Curve<'a> {
    let levels: Vec<&[Outcome]> = outcomes.chunk_by(|one, other| one.percent == other.percent).collect();
    let estimator = Estimator::new(compared, target, &levels, convoy_share);
    let nothing = Interval { value: 0.0, low: 0.0, high: 0.0 };
    let mut gains = vec![Gain { percent: 0, share: nothing, experiments: compared.baseline_lengths.len() }];
    gains.extend(levels.iter().filter_map(|level| {
        let percent = level[0].percent;
        Some(Gain { percent, share: estimator.gain(level, f64::from(percent) / 100.0)?, experiments: level.len() })
    }));
    let mut curve = Curve { target, gains, verdict: Verdict::TooLittleData };
    let headline = curve.headline();
    // All speed-ups together give the slope, here scaled to the headline's.
    let slope = estimator
        .gain(outcomes, f64::from(headline.percent) / 100.0)
        .filter(|_| curve.experiments() >= ENOUGH_EXPERIMENTS);
    curve.verdict = match (headline.share, slope) {
        (gain, _) if gain.low > 0.0 => Verdict::Helps,
        (_, Some(slope)) if slope.high < 0.0 && slope.value < -NEGLIGIBLE => Verdict::Contention,
        (gain, Some(_)) if gain.high < NEGLIGIBLE => Verdict::NoGain,
        _ => Verdict::TooLittleData,
    };
    curve
}
