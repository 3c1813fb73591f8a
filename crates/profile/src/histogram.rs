//! A distribution of durations or other amounts, in the buckets of [`layout::histogram`].

use layout::histogram::{BUCKETS, bounds, quantile};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The multiples of the mean that part [`Histogram::against_mean`].
pub const MULTIPLES: [f64; 5] = [1.5, 2.0, 3.0, 5.0, 10.0];

/// Weighted values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    sum: f64,
    /// By bucket. None is zero.
    weights: BTreeMap<u16, f64>,
}

impl From<&layout::histogram::Histogram> for Histogram {
    fn from(shared: &layout::histogram::Histogram) -> Self {
        let filled = shared.buckets().filter(|&(_, weight)| weight > 0.0);
        Self { sum: shared.sum.get(), weights: filled.map(|(bucket, weight)| (bucket as u16, weight)).collect() }
    }
}

impl Histogram {
    /// Whole numbers with this `sum`, from each bucket's number and count.
    pub fn of_counts(sum: u64, counts: impl Iterator<Item = (usize, u64)>) -> Self {
        let filled = counts.filter(|&(_, count)| count > 0);
        Self { sum: sum as f64, weights: filled.map(|(bucket, count)| (bucket as u16, count as f64)).collect() }
    }

    /// Whether it has only buckets that exist, and no negative weight.
    pub(crate) fn is_sound(&self) -> bool {
        self.weights.iter().all(|(&bucket, &weight)| usize::from(bucket) < BUCKETS && weight >= 0.0)
    }

    /// The weight of all its values.
    pub fn weight(&self) -> f64 {
        self.weights.values().sum()
    }

    /// Adds the values of `other`, scaled so that they weigh `weight` together.
    pub fn add(&mut self, other: &Self, weight: f64) {
        let scale = weight / other.weight();
        if scale.is_normal() {
            self.sum += scale * other.sum;
            other
                .weights
                .iter()
                .for_each(|(&bucket, weight)| *self.weights.entry(bucket).or_default() += scale * weight);
        }
    }

    /// The values and the weight of each bucket that has any, in order.
    pub fn buckets(&self) -> impl Iterator<Item = (std::ops::Range<u64>, f64)> {
        self.weights.iter().map(|(&bucket, &weight)| (bounds(bucket.into()), weight))
    }

    /// The mean, unless it is empty.
    pub fn mean(&self) -> Option<f64> {
        (self.weight() > 0.0).then(|| (self.sum / self.weight()).max(0.0))
    }

    /// The value below which lies `share` of the weight, to within a bucket.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        quantile(self.weights.iter().map(|(&bucket, &weight)| (bucket.into(), weight)), share)
    }

    /// The share of the weight that lies below `limit`.
    pub fn share_below(&self, limit: f64) -> f64 {
        let below = self.weights.iter().map(|(&bucket, weight)| {
            // Values were rounded to whole numbers.
            let range = bounds(bucket.into());
            weight * ((limit + 0.5 - range.start as f64) / (range.end - range.start) as f64).clamp(0.0, 1.0)
        });
        below.sum::<f64>() / self.weight().max(f64::MIN_POSITIVE)
    }

    /// The shares of the weight below, between and above the [`MULTIPLES`] of the mean. Values under `resolution`
    /// cannot be told apart, and are all in the first.
    pub fn against_mean(&self, resolution: f64) -> Option<[f64; 6]> {
        let mean = self.mean()?;
        let below = MULTIPLES.map(|multiple| self.share_below((multiple * mean).max(resolution)));
        let before = |class: usize| class.checked_sub(1).map_or(0.0, |class| below[class]);
        Some(std::array::from_fn(|class| (below.get(class).unwrap_or(&1.0) - before(class)).max(0.0)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use layout::histogram::bucket_of;

    fn of(values: &[(u64, f64)]) -> Histogram {
        let sum = values.iter().map(|&(value, weight)| value as f64 * weight).sum();
        Histogram { sum, weights: values.iter().map(|&(value, weight)| (bucket_of(value) as u16, weight)).collect() }
    }

    #[test]
    fn values_fall_in_the_classes_of_their_multiple() {
        let histogram = of(&[(100, 96.0), (700, 3.0), (8300, 1.0)]);
        assert_eq!(histogram.mean(), Some(200.0));
        let percents = |resolution| histogram.against_mean(resolution).unwrap().map(|share| (share * 100.0).round());
        assert_eq!(percents(1.0), [96.0, 0.0, 0.0, 3.0, 0.0, 1.0]);
        assert_eq!(percents(1000.0), [99.0, 0.0, 0.0, 0.0, 0.0, 1.0]);
    }

    #[test]
    fn adding_scales_to_the_given_weight() {
        let mut both = of(&[(10, 1.0)]);
        both.add(&of(&[(2, 50.0)]), 3.0);
        both.add(&Histogram::default(), 5.0);
        assert_eq!((both.weight(), both.mean(), both.quantile(0.5)), (4.0, Some(4.0), Some(2.0)));
    }
}
