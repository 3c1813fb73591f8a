//! Noise that more runs do not reach: that between builds, and that between sittings.

use crate::interval::{self, CONFIDENCE, Interval};
use statrs::statistics::Statistics;
use std::collections::BTreeMap;

/// What a block shares with others: the baseline's build, the candidate's build and the sitting.
pub(super) type Groups = [usize; 3];
const SITTING: usize = 2;

/// A way to find the centre of some values.
#[derive(Clone, Copy)]
pub(super) struct Estimator {
    pub centre: fn(&[f64]) -> f64,
    pub interval: fn(&[f64], f64) -> Option<Interval>,
}

pub(super) const TYPICAL: Estimator = Estimator { centre: interval::typical, interval: Interval::of_typical };
pub(super) const MEAN: Estimator = Estimator { centre: |values| values.mean(), interval: Interval::of_mean };

impl Estimator {
    /// The centre of each group's values.
    pub fn centres(self, values: impl Iterator<Item = (usize, f64)>) -> BTreeMap<usize, f64> {
        let mut groups: BTreeMap<usize, Vec<f64>> = BTreeMap::new();
        for (group, value) in values {
            groups.entry(group).or_default().push(value);
        }
        groups.into_iter().map(|(group, values)| (group, (self.centre)(&values))).collect()
    }

    /// The interval for the centre of `points`, taking builds and sittings as random draws of their kind.
    ///
    /// Each kind of group gives a variance: that of its groups' centres, over their number. Every one of those holds
    /// the noise of the runs, which is taken out of all but one. The degrees of freedom are Satterthwaite's.
    /// The result is never tighter than the runs alone allow.
    pub fn across(self, points: &[(Groups, f64)], confidence: f64) -> Option<Interval> {
        let values: Vec<f64> = points.iter().map(|point| point.1).collect();
        let pooled = (self.interval)(&values, confidence)?;
        let kinds: Vec<(usize, BTreeMap<usize, f64>)> = (0..=SITTING)
            .filter(|&kind| points.iter().any(|point| point.0[kind] != points[0].0[kind]))
            .map(|kind| (kind, self.centres(points.iter().map(|(groups, value)| (groups[kind], *value)))))
            .collect();
        let Some((_, outermost)) = kinds.last() else { return Some(pooled) };
        let value = outermost.values().mean();

        let explained = |groups: &Groups| kinds.iter().map(|(kind, centres)| centres[&groups[*kind]]).sum::<f64>();
        let residuals: Vec<f64> = points.iter().map(|(groups, value)| value - explained(groups)).collect();
        let noise = ((self.interval)(&residuals, CONFIDENCE)?.reach() / 2.0).powi(2);
        let one_side_has_one_build = kinds.iter().filter(|(kind, _)| *kind != SITTING).count() == 1;
        let (mut sum, mut largest, mut doubt) = (0.0, 0.0_f64, 0.0);
        for (kind, centres) in &kinds {
            let count = centres.len() as f64;
            let mut variance = centres.values().variance() / count;
            if one_side_has_one_build && *kind != SITTING {
                // That build is as lucky or unlucky as any one of these.
                variance *= count + 1.0;
            }
            sum += variance;
            largest = largest.max(variance);
            doubt += variance * variance / (count - 1.0);
        }
        let variance = (sum - (kinds.len() - 1) as f64 * noise).max(largest);
        let between = Interval::student(value, variance.sqrt(), sum * sum / doubt, confidence);
        let reach = between.map_or(0.0, Interval::reach).max(pooled.reach());
        Some(Interval { value, low: value - reach, high: value + reach })
    }
}
