//! The histogram that the agent fills: whole numbers up to 16, then eight buckets to each doubling.

use crate::Real;
use core::ops::Range;

/// The last bucket takes all from about 2^40 on.
pub const BUCKETS: usize = 304;

/// Weighted values, such as durations in nanoseconds.
#[repr(C)]
pub struct Histogram {
    /// The weighted sum of the values, which keeps the mean exact.
    pub sum: Real,
    /// The weight in each bucket.
    pub weights: [Real; BUCKETS],
}

/// The bucket that holds `value`.
#[inline]
pub fn bucket_of(value: u64) -> usize {
    let shift = (value | 8).ilog2() - 3;
    (8 * shift as usize + (value >> shift) as usize).min(BUCKETS - 1)
}

/// The values that `bucket` holds.
pub fn bounds(bucket: usize) -> Range<u64> {
    let bucket = bucket.min(BUCKETS - 1) as u64;
    let shift = (bucket / 8).saturating_sub(1);
    let first = bucket - 8 * shift;
    first << shift..(first + 1) << shift
}

/// The value below which lies `share` of the weight of `buckets`, which are in order. Within a bucket, values are
/// taken to be spread evenly.
pub fn quantile(buckets: impl Iterator<Item = (usize, f64)> + Clone, share: f64) -> Option<f64> {
    let mut wanted = share * buckets.clone().map(|(_, weight)| weight).sum::<f64>();
    let mut value = None;
    for (bucket, weight) in buckets.filter(|&(_, weight)| weight > 0.0) {
        let Range { start, end } = bounds(bucket);
        value = Some(start as f64 + (end - start - 1) as f64 * (wanted / weight).min(1.0));
        wanted -= weight;
        if wanted <= 0.0 {
            break;
        }
    }
    value
}

impl Histogram {
    /// Adds a value that stands for `weight` events. One below zero goes to the first bucket.
    #[inline]
    pub fn add(&self, value: f64, weight: f64) {
        self.sum.add(value * weight);
        self.weights[bucket_of((value + 0.5) as u64)].add(weight);
    }

    /// Each bucket's number and weight.
    pub fn buckets(&self) -> impl Iterator<Item = (usize, f64)> + Clone {
        self.weights.iter().map(Real::get).enumerate()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_tile_the_numbers() {
        for bucket in 0..BUCKETS {
            let Range { start, end } = bounds(bucket);
            assert_eq!([bucket_of(start), bucket_of(end - 1)], [bucket; 2]);
            assert_eq!(start, bucket.checked_sub(1).map_or(0, |before| bounds(before).end));
            assert!(end - start == 1 || (end - start) * 8 <= start);
        }
        assert_eq!(bucket_of(u64::MAX), BUCKETS - 1);
    }

    #[test]
    fn quantiles_follow_the_weights() {
        let buckets = [(bucket_of(3), 90.0), (bucket_of(1024), 10.0)];
        assert_eq!(
            [0.5, 0.95, 1.0].map(|share| quantile(buckets.into_iter(), share)),
            [Some(3.0), Some(1087.5), Some(1151.0)]
        );
        assert_eq!(quantile([].into_iter(), 0.5), None);
    }
}
