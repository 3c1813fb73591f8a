//! Confidence intervals, for every mode.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

/// The confidence of every interval that is printed without a word on it.
pub const CONFIDENCE: f64 = 0.95;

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
}
