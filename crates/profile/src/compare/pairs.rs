//! A candidate's readings beside the baseline's from the same blocks, and the ratios that they give.

use super::groups::{Groups, MEAN, TYPICAL};
use super::summary::usual_range;
use super::{Benchmark, Metric};
use crate::interval::{CONFIDENCE, Interval};
use statrs::statistics::Statistics;

/// The blocks in which both sides succeeded, with the baseline's reading and the candidate's.
pub(super) struct Pairs(Vec<(Groups, [f64; 2])>);

impl Pairs {
    /// Leaves out the first `skipped` blocks.
    pub fn new(benchmark: &Benchmark, side: usize, metric: Metric, skipped: usize) -> Self {
        let blocks = benchmark.samples(0).zip(benchmark.samples(side)).skip(skipped);
        let pairs = blocks.filter_map(|((sitting, old), (_, new))| {
            Some(([old.build, new.build, sitting], [old.reading(metric)?, new.reading(metric)?]))
        });
        Self(pairs.collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Takes builds and sittings as all there are.
    pub fn ungrouped(self) -> Self {
        Self(self.0.into_iter().map(|(_, readings)| (Groups::default(), readings)).collect())
    }

    fn without_outliers(mut self) -> Self {
        let usual = [0, 1].map(|side| usual_range(self.0.iter().map(|pair| pair.1[side]).collect()));
        self.0.retain(|(_, [old, new])| usual[0].contains(old) && usual[1].contains(new));
        self
    }

    /// The log ratio of each pair, if all have one.
    pub fn logs(&self) -> Option<Vec<(Groups, f64)>> {
        self.0.iter().map(|&(groups, [old, new])| Some((groups, log_ratio(old, new)?))).collect()
    }

    /// The log ratio in a typical block.
    pub fn typical(&self, confidence: f64) -> Option<Interval> {
        TYPICAL.across(&self.logs()?, confidence)
    }

    /// The log ratio of the means, by the delta method: each pair stands for its first-order pull on that ratio.
    pub fn of_means(&self, confidence: f64) -> Option<Interval> {
        let [old_mean, new_mean] = [0, 1].map(|side| self.0.iter().map(|pair| pair.1[side]).mean());
        let whole = log_ratio(old_mean, new_mean)?;
        let pulls: Vec<_> =
            self.0.iter().map(|&(groups, [old, new])| (groups, whole + new / new_mean - old / old_mean)).collect();
        MEAN.across(&pulls, confidence)
    }
}

fn log_ratio(old: f64, new: f64) -> Option<f64> {
    Some((new / old).ln()).filter(|log| old > 0.0 && log.is_finite())
}

impl Benchmark {
    /// The ratio of a side to the baseline in a typical block, with a plain 95% interval.
    pub fn typical_ratio(&self, side: usize, metric: Metric) -> Option<Interval> {
        Some(Pairs::new(self, side, metric, 0).typical(CONFIDENCE)?.map(f64::exp))
    }

    /// The ratio of a side's mean to the baseline's, with a plain 95% interval.
    pub fn ratio_of_means(&self, side: usize, metric: Metric) -> Option<Interval> {
        Some(Pairs::new(self, side, metric, 0).of_means(CONFIDENCE)?.map(f64::exp))
    }

    /// As [`Benchmark::ratio_of_means`], over the blocks in which neither run was an outlier.
    pub fn ratio_without_outliers(&self, side: usize, metric: Metric) -> Option<Interval> {
        Some(Pairs::new(self, side, metric, 0).without_outliers().of_means(CONFIDENCE)?.map(f64::exp))
    }
}
