//! Sets each experiment against the baselines around it, so that drift and phases cancel.

use super::{Causal, Experiment};
use crate::interval::{CONFIDENCE, Interval};
use std::ops::Range;

/// The baselines around an experiment are widened until they hold this many visits, or there are this many of them.
const ENOUGH_VISITS: f64 = 2.0;
const MOST_BASELINES: usize = 64;

/// What the time per visit of a point is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Measure {
    /// The virtual time between visits.
    #[default]
    Throughput,
    /// The real time between visits, because the program sleeps until a deadline for each. That is not virtual.
    Paced,
    /// The virtual time from a request's begin to its end: by Little's law, the time in flight over the requests.
    Latency,
}

impl Measure {
    fn of(causal: &Causal, point: usize) -> Self {
        let baselines = || causal.series.iter().flatten().filter(|it| it.is_baseline());
        let in_step = baselines().filter(|it| {
            it.deadlines > 2 && (it.deadlines as f64 - it.visits(point)).abs() <= 1.0 + 0.05 * it.visits(point)
        });
        match causal.points[point].timed {
            true => Self::Latency,
            false if in_step.count() * 4 > baselines().count() * 3 => Self::Paced,
            false => Self::Throughput,
        }
    }

    /// The time that the visits of `experiment` took.
    fn time(self, experiment: &Experiment, point: usize) -> f64 {
        match self {
            Self::Throughput => experiment.real_ns as f64 - experiment.inserted_ns as f64,
            Self::Paced => experiment.real_ns as f64,
            Self::Latency => experiment.in_flight_ns.get(point).map_or(0.0, |&ns| ns as f64),
        }
    }
}

/// A baseline's time and visits.
type Baseline = (f64, f64);

/// An experiment, compared. All times are in nanoseconds.
#[derive(Clone)]
pub struct Outcome {
    pub target: u32,
    pub percent: u8,
    /// What its noise grows with.
    pub length: f64,
    /// What its visits take without a speed-up.
    pub expected: f64,
    /// That, less the time that they took.
    pub saved: f64,
    pub removed: f64,
    /// Which of [`Compared::baseline_lengths`] `expected` comes from.
    pub baselines: Range<usize>,
}

/// The experiments as one progress point sees them.
#[derive(Default)]
pub struct Compared {
    pub measure: Measure,
    pub outcomes: Vec<Outcome>,
    pub baseline_lengths: Vec<f64>,
    /// The variance of a baseline's length for a given number of visits, per nanosecond of length.
    pub noise: f64,
    /// The degrees of freedom behind `noise`.
    pub noise_freedom: f64,
    /// How long all the visits would have taken without any experiment.
    pub total: f64,
    /// The same with the recordings that did not count this point. Targets were sampled in all of them.
    pub sampled: f64,
    /// How much longer a visit takes in a baseline than in an undisturbed stretch, as a share.
    pub disturbance: Option<Interval>,
}

impl Compared {
    pub fn new(causal: &Causal, point: usize) -> Self {
        let measure = Measure::of(causal, point);
        let mut compared = Self { measure, ..Self::default() };
        let measured = |experiment: &Experiment| (measure.time(experiment, point), experiment.visits(point));
        let (mut squares, mut all_visits, mut all_time, mut disturbances) = (0.0, 0.0, 0.0, Vec::new());
        for series in causal.series.iter().filter(|series| visits_in(series, point) > 0.0) {
            let baselines: Vec<Baseline> = series.iter().filter(|it| it.is_baseline()).map(measured).collect();
            let first = compared.baseline_lengths.len();
            compared.baseline_lengths.extend(baselines.iter().map(|&(time, _)| time));
            // Successive differences leave slow drift out of the noise.
            for pair in baselines.windows(2) {
                let ((time, visits), (one, its_visits), (other, _)) = (totals(pair), pair[0], pair[1]);
                if visits > 0.0 {
                    squares += (one - its_visits * time / visits).powi(2) * time / (one * other).max(1.0);
                    compared.noise_freedom += 1.0;
                }
            }
            let mut before = 0;
            for experiment in series {
                let (time, visits) = measured(experiment);
                if experiment.is_baseline() {
                    before += 1;
                    (all_visits, all_time) = (all_visits + visits, all_time + time);
                    continue;
                }
                let Some((around, period)) = period_near(&baselines, before) else { continue };
                let expected = visits * period;
                (all_visits, all_time) = (all_visits + visits, all_time + expected);
                match experiment.target {
                    None => disturbances.extend((time > 0.0).then(|| expected / time - 1.0)),
                    Some(target) => compared.outcomes.push(Outcome {
                        target,
                        percent: experiment.percent,
                        length: if measure == Measure::Latency { expected } else { experiment.real_ns as f64 },
                        expected,
                        saved: expected - time,
                        removed: experiment.removed_ns as f64,
                        baselines: first + around.start..first + around.end,
                    }),
                }
            }
        }
        compared.noise = squares / compared.noise_freedom.max(1.0);
        compared.total = causal.points[point].visits as f64 * all_time / all_visits;
        compared.sampled = compared.total / share_of_time(causal, point);
        compared.disturbance = Interval::of_mean(&disturbances, CONFIDENCE);
        compared
    }
}

fn visits_in(series: &[Experiment], point: usize) -> f64 {
    series.iter().map(|experiment| experiment.visits(point)).sum()
}

/// The share of the time that lies in the series which visit `point`.
fn share_of_time(causal: &Causal, point: usize) -> f64 {
    if causal.series.iter().all(|series| visits_in(series, point) > 0.0) {
        return 1.0;
    }
    // Experiments leave time out between them, as much as they miss of the visits.
    let stretch = |point: usize| {
        causal.points[point].visits as f64 / causal.series.iter().map(|it| visits_in(it, point)).sum::<f64>()
    };
    let stretches: Vec<f64> = (0..causal.points.len()).map(stretch).collect();
    let time = |series: &Vec<Experiment>| {
        let busiest = (0..stretches.len()).max_by_key(|&point| visits_in(series, point) as u64)?;
        let baselines = series.iter().filter(|it| it.is_baseline());
        let (ns, visits) = totals(&baselines.map(|it| (it.real_ns as f64, it.visits(busiest))).collect::<Vec<_>>());
        Some(visits_in(series, busiest) * stretches[busiest] * ns / visits).filter(|ns| ns.is_finite())
    };
    let own = causal.series.iter().filter(|series| visits_in(series, point) > 0.0);
    own.filter_map(time).sum::<f64>() / causal.series.iter().filter_map(time).sum::<f64>()
}

fn totals(baselines: &[Baseline]) -> Baseline {
    baselines.iter().fold((0.0, 0.0), |(time, visits), more| (time + more.0, visits + more.1))
}

/// The baselines nearest to an experiment that has `before` of them before it, and their time per visit.
fn period_near(baselines: &[Baseline], before: usize) -> Option<(Range<usize>, f64)> {
    (1..=MOST_BASELINES / 2).find_map(|reach| {
        let around = before.saturating_sub(reach)..(before + reach).min(baselines.len());
        let (time, visits) = totals(&baselines[around.clone()]);
        // A point that sets the pace is visited in every baseline, and a rare one needs a run of them.
        let is_rare = baselines[around.clone()].iter().any(|&(_, visits)| visits == 0.0);
        let last_chance = reach == MOST_BASELINES / 2 || around.len() == baselines.len();
        let enough = visits >= if is_rare { 10.0 * ENOUGH_VISITS } else { ENOUGH_VISITS };
        (enough || last_chance && visits > 0.0).then(|| (around, time / visits))
    })
}
