//! From pairs of runs to a verdict.

use super::pairs::Pairs;
use super::stopping::share_of_risk;
use super::{Benchmark, Failure};
use crate::interval::{CONFIDENCE, Interval};
use serde::Serialize;

/// With fewer pairs, a program that has two speeds fools any test more often than one time in twenty.
pub(super) const FEWEST_PAIRS: usize = 3;

/// How a candidate stands to the baseline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Better by more than the threshold, and surely by more than half of it.
    Faster,
    /// Worse by more than the threshold, and surely by more than half of it.
    Slower,
    /// Surely within the threshold.
    Same,
    /// None of those, for the reason that [`Comparison::doubt`] gives.
    Inconclusive,
}

impl Verdict {
    /// As reports spell it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Faster => "faster",
            Self::Slower => "slower",
            Self::Same => "same",
            Self::Inconclusive => "inconclusive",
        }
    }
}

/// Why there is no verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    /// Both sides succeeded in fewer than three blocks.
    TooFewRuns,
    /// A reading is zero or negative, so it has no ratio.
    NotPositive,
    /// The interval is too wide.
    Noise,
    /// The typical run says one thing and the mean another.
    Outliers,
    /// It looked slower, and fresh runs have not shown that again.
    Unconfirmed,
    /// The runs that failed may hide the truth.
    Failures,
}

/// What a ratio is a ratio of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// Of typical runs.
    Typical,
    /// Of the means, because one side surely has rare runs that move its mean and not its typical run.
    Mean,
}

/// A candidate against the baseline.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Comparison {
    /// The candidate's reading over the baseline's. It takes one pair of runs.
    pub ratio: Option<f64>,
    /// The same with its bounds, which allow for the whole family and for early stopping. It takes two pairs.
    pub interval: Option<Interval>,
    /// What the ratio is a ratio of.
    pub basis: Basis,
    /// The answer.
    pub verdict: Verdict,
    /// Why the answer is [`Verdict::Inconclusive`].
    pub doubt: Option<Doubt>,
    /// In how many blocks both sides succeeded.
    pub pairs: usize,
}

impl Benchmark {
    /// Judges `side` against the first.
    pub fn comparison(&self, side: usize) -> Comparison {
        // Between sittings, the scatter that early stopping adds is measured like any other.
        let share = if let [sitting] = &self.sittings[..] { share_of_risk(sitting) } else { 1.0 };
        self.comparison_at(side, (1.0 - CONFIDENCE) * share / self.family.max(1) as f64)
    }

    /// Whether a candidate is slower by more than the criterion's limit, or fails more often than the baseline.
    /// A candidate that could not be compared at all breaks the limit too.
    pub fn breaks_limit(&self, side: usize) -> bool {
        let Some(limit) = self.criterion.limit else { return false };
        let Comparison { ratio, verdict, .. } = self.comparison(side);
        let too_slow = |ratio: f64| verdict == Verdict::Slower && ratio.ln().abs() > limit.ln_1p();
        ratio.is_none_or(too_slow) || self.failed(side) > self.failed(0)
    }

    /// Judges with this `risk` that the interval misses the truth.
    pub(super) fn comparison_at(&self, side: usize, risk: f64) -> Comparison {
        let pairs = Pairs::new(self, side, self.criterion.metric, 0);
        let estimate = estimate(&pairs, risk);
        let interval = estimate.map(|(log, _)| log.map(f64::exp));
        let judged = match estimate {
            _ if pairs.len() < FEWEST_PAIRS => Err(Doubt::TooFewRuns),
            None => Err(Doubt::NotPositive),
            Some((log, basis)) => self.judge(side, &pairs, self.cost(log), basis),
        };
        Comparison {
            ratio: interval.map(|ratio| ratio.value).or_else(|| Some(pairs.logs()?.first()?.1.exp())),
            interval,
            basis: estimate.map_or(Basis::Typical, |(_, basis)| basis),
            verdict: judged.unwrap_or(Verdict::Inconclusive),
            doubt: judged.err(),
            pairs: pairs.len(),
        }
    }

    /// Turns a log ratio so that above zero is worse.
    pub(super) fn cost(&self, log: Interval) -> Interval {
        if self.criterion.higher_is_better { log.map(|log| -log) } else { log }
    }

    fn judge(&self, side: usize, pairs: &Pairs, cost: Interval, basis: Basis) -> Result<Verdict, Doubt> {
        // The bands overlap between half the threshold and the whole, so enough runs settle any true ratio.
        let threshold = self.criterion.threshold.ln_1p();
        let verdict = if cost.low >= -threshold && cost.high <= threshold {
            Verdict::Same
        } else if cost.value > threshold && cost.low > threshold / 2.0 {
            Verdict::Slower
        } else if cost.value < -threshold && cost.high < -threshold / 2.0 {
            Verdict::Faster
        } else {
            return Err(Doubt::Noise);
        };
        // At 80%, one stray run never objects and a few on one side do.
        let objects = |mean: Interval| match verdict {
            Verdict::Faster => mean.low > 0.0,
            Verdict::Slower => mean.high < 0.0,
            _ => mean.value.abs() > threshold && (mean.low > 0.0 || mean.high < 0.0),
        };
        if pairs.of_means(0.8).is_some_and(|mean| objects(self.cost(mean))) {
            return Err(Doubt::Outliers);
        }
        let hidden = match verdict {
            Verdict::Slower if !self.confirmed(side, basis) => return Err(Doubt::Unconfirmed),
            // The baseline's slowest runs are the ones that were cut off.
            Verdict::Slower => self.failures(0).contains_key(&Failure::TimedOut),
            _ => self.failed(0) + self.failed(side) > 0,
        };
        if hidden { Err(Doubt::Failures) } else { Ok(verdict) }
    }

    /// Whether the runs since the first suspicion show a regression by themselves, in a one-sided test at 5%.
    /// A second sitting is fresh as a whole, and the interval already asks that it agrees.
    fn confirmed(&self, side: usize, basis: Basis) -> bool {
        let [sitting] = &self.sittings[..] else { return true };
        let shown_again = |&first: &usize| {
            let fresh = Pairs::new(self, side, self.criterion.metric, first).ungrouped();
            let log = if basis == Basis::Mean { fresh.of_means(0.9) } else { fresh.typical(0.9) };
            fresh.len() >= FEWEST_PAIRS && log.is_some_and(|log| self.cost(log).low > 0.0)
        };
        !sitting.confirms || sitting.fresh_from.get(&side).is_some_and(shown_again)
    }
}

/// The typical log ratio, unless that of the means lies clearly apart from it.
fn estimate(pairs: &Pairs, risk: f64) -> Option<(Interval, Basis)> {
    let typical = pairs.typical(1.0 - risk)?;
    let apart = pairs.of_means(1.0 - risk / 4.0).is_some_and(|mean| mean.low > typical.high || mean.high < typical.low);
    // Readings that never vary give two points, which only rounding can part.
    let mean = pairs.of_means(1.0 - risk).filter(|mean| apart && (mean.value - typical.value).abs() > 1e-9);
    Some(mean.map_or((typical, Basis::Typical), |mean| (mean, Basis::Mean)))
}
