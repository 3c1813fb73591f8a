//! Confidence intervals, for every mode.

mod ranks;

pub use ranks::typical;

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

/// The confidence of every interval that is printed without a word on it.
pub const CONFIDENCE: f64 = 0.95;
/// How many standard errors an interval of that confidence reaches, if the error is normal.
pub(crate) const NORMAL_REACH: f64 = 1.96;

/// An estimate and the range that holds the truth.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Interval {
    /// The best estimate.
    pub value: f64,
    /// The lower bound.
    pub low: f64,
    /// The upper bound.
    pub high: f64,
}

impl Interval {
    /// Student's interval around `value`, whose standard `error` was estimated with `freedom` degrees of freedom.
    /// Without any freedom there is no interval.
    pub fn student(value: f64, error: f64, freedom: f64, confidence: f64) -> Option<Self> {
        let reach = StudentsT::new(0.0, 1.0, freedom).ok()?.inverse_cdf(0.5 + confidence / 2.0) * error;
        Some(Self { value, low: value - reach, high: value + reach })
    }

    /// Student's interval for the mean of independent `values`. It takes two.
    pub fn of_mean(values: &[f64], confidence: f64) -> Option<Self> {
        let count = values.len() as f64;
        Self::student(values.mean(), (values.variance() / count).sqrt(), count - 1.0, confidence)
    }

    /// The interval of a `function` of the estimate. The function must only rise or only fall.
    pub fn map(self, function: impl Fn(f64) -> f64) -> Self {
        let (one, other) = (function(self.low), function(self.high));
        Self { value: function(self.value), low: one.min(other), high: one.max(other) }
    }

    /// Half the distance between the bounds.
    pub fn reach(self) -> f64 {
        (self.high - self.low) / 2.0
    }
}
