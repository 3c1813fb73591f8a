//! Numbers as people type them, checked once for flags and suites.

use anyhow::{Context, Error, Result};
use profile::compare::Rule;
use std::str::FromStr;
use std::time::Duration;

/// A length of time above zero: seconds, or a number with a unit such as `500ms` or `2min`.
#[derive(Clone, Copy, Debug)]
pub struct Span(pub(super) Duration);

impl FromStr for Span {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let span = match text.parse() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(text).ok(),
        };
        span.filter(|span| !span.is_zero()).map(Self).context("expected a time above zero, such as 30, 500ms or 2min")
    }
}

/// A percentage, with or without its sign, kept as a fraction.
#[derive(Clone, Copy, Debug)]
pub struct Percent(pub(super) f64);

impl FromStr for Percent {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let percent = text.trim_end_matches('%').trim().parse().ok().filter(|it| (0.0..f64::INFINITY).contains(it));
        percent.map(|percent| Self(percent / 100.0)).context("expected a percentage of zero or more, such as 2.5")
    }
}

/// A number of runs per command.
#[derive(Clone, Copy, Debug)]
pub struct Runs(pub(super) usize);

impl FromStr for Runs {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let runs = text.parse().ok().filter(|runs| (1..=Rule::MOST_RUNS).contains(runs));
        runs.map(Self).with_context(|| format!("expected a whole number from 1 to {}", Rule::MOST_RUNS))
    }
}
