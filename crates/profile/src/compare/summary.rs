//! What the runs of one side say on their own.

use super::groups::MEAN;
use super::{Benchmark, Metric, Sample};
use crate::interval::{CONFIDENCE, Interval};
use serde::Serialize;
use statrs::statistics::{Data, OrderStatistics, Statistics};
use std::ops::RangeInclusive;

/// Under drift a run is like the one before it, so the mean's interval counts this many stretches of runs.
const STRETCHES: usize = 10;

/// One metric over the successful runs of one side.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Summary {
    /// Of all those runs.
    pub mean: f64,
    /// How far the mean's 95% interval reaches to either side. One run gives none.
    pub reach: Option<f64>,
    /// Of the runs that are not outliers.
    pub mean_without_outliers: f64,
    /// How many runs lie more than three interquartile ranges outside the quartiles.
    pub outliers: usize,
    /// Of all those runs.
    pub median: f64,
    /// The lowest reading.
    pub min: f64,
    /// The highest reading.
    pub max: f64,
}

/// Tukey's outer fences.
pub(super) fn usual_range(values: Vec<f64>) -> RangeInclusive<f64> {
    let mut values = Data::new(values);
    let (low, high) = (values.lower_quartile(), values.upper_quartile());
    low - 3.0 * (high - low)..=high + 3.0 * (high - low)
}

impl Benchmark {
    /// Sums up a metric of a side, if any run has a reading of it.
    pub fn summary(&self, side: usize, metric: Metric) -> Option<Summary> {
        let read = |(sitting, sample): (usize, &Sample)| Some(([sample.build, sitting], sample.reading(metric)?));
        let (groups, values): (Vec<[usize; 2]>, Vec<f64>) = self.samples(side).filter_map(read).unzip();
        let reach_by = |group: &dyn Fn(usize) -> usize| {
            let centres = MEAN.centres(values.iter().enumerate().map(|(run, value)| (group(run), *value)));
            Interval::of_mean(&centres.into_values().collect::<Vec<_>>(), CONFIDENCE).map(Interval::reach)
        };
        let reaches = [
            reach_by(&|run| run * STRETCHES / values.len()),
            reach_by(&|run| groups[run][0]),
            reach_by(&|run| groups[run][1]),
        ];
        let range = usual_range(values.clone());
        let usual: Vec<f64> = values.iter().copied().filter(|value| range.contains(value)).collect();
        Some(Summary {
            min: values.iter().copied().reduce(f64::min)?,
            max: values.iter().copied().reduce(f64::max)?,
            mean: values.iter().mean(),
            reach: reaches.into_iter().flatten().reduce(f64::max),
            outliers: values.len() - usual.len(),
            mean_without_outliers: usual.mean(),
            median: OrderStatistics::median(&mut Data::new(values)),
        })
    }
}
