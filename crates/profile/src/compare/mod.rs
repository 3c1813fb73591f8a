//! Comparisons of commands: the runs as they were measured, and what follows from them.
//!
//! A *block* is one run of every side, in a random order. Drift and neighbours hit the runs of a block alike, and the
//! shuffle gives what is left a random sign, so the log ratios of the blocks are symmetric about the truth whatever
//! the machine does. All the statistics rest on that.

mod groups;
mod metric;
mod pairs;
mod schedule;
mod stopping;
mod summary;
mod verdict;

pub use metric::{Metric, Unit};
pub use schedule::Schedule;
pub use stopping::{Referee, Rule};
pub use summary::Summary;
pub use verdict::{Basis, Comparison, Doubt, Verdict};

use crate::Profile;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;

/// Commands that ran against each other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Benchmark {
    /// Its place in a suite, if it is part of one.
    pub title: Option<Title>,
    /// The first is the baseline, and the others are candidates.
    pub sides: Vec<Side>,
    /// How the sides are judged.
    pub criterion: Criterion,
    /// How many comparisons were made together. They share one 5% chance of error.
    pub family: usize,
    /// A checksum of the executables and of whatever else must be equal before sittings are pooled.
    pub conditions: u32,
    /// Oldest first.
    pub sittings: Vec<Sitting>,
}

/// Names a benchmark in a suite.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Title {
    /// The benchmark's own name.
    pub benchmark: String,
    /// The configuration, if the suite has any.
    pub configuration: Option<String>,
}

impl fmt::Display for Title {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.benchmark)?;
        self.configuration.iter().try_for_each(|configuration| write!(out, " ({configuration})"))
    }
}

/// One of the things that are compared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Side {
    /// What reports call it.
    pub name: String,
    /// The command line of each build.
    pub builds: Vec<String>,
}

/// What a verdict is about.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Criterion {
    /// The quantity.
    pub metric: Metric,
    /// Whether more of it counts as faster.
    pub higher_is_better: bool,
    /// Sides that differ by less than this fraction are the same.
    pub threshold: f64,
    /// A candidate must not be slower by more than this fraction.
    pub limit: Option<f64>,
}

impl Default for Criterion {
    fn default() -> Self {
        Self { metric: Metric::Wall, higher_is_better: false, threshold: 0.01, limit: None }
    }
}

/// The runs of one call of `whyprof compare`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sitting {
    /// In the order of time. A block holds a sample of each side, in the order of the sides.
    pub blocks: Vec<Vec<Sample>>,
    /// Whether the results had a say in when it ended.
    pub adaptive: bool,
    /// Why it ended.
    pub end: End,
    /// Whether a regression counts only if fresh runs confirm it.
    pub confirms: bool,
    /// For each side that looked slower, the first block after that.
    pub fresh_from: BTreeMap<usize, usize>,
}

/// Why a sitting ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    /// It had made as many runs as were asked for or allowed.
    Runs,
    /// Every verdict was sure.
    Sure,
    /// Its time was up.
    Budget,
    /// A command failed every time.
    Failing,
    /// A signal or an error cut it short.
    Interrupted,
}

/// One run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// Which of its side's builds ran.
    pub build: usize,
    /// A run that failed has no readings, so nothing can take it for a fast one.
    pub outcome: Result<Readings, Failure>,
}

/// What was measured of a run.
pub type Readings = BTreeMap<Metric, f64>;

/// How a run failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    /// It exited with this status, or 128+N after signal N.
    Status(u8),
    /// It was ended for taking too long.
    TimedOut,
    /// Its output did not hold the figure.
    NoFigure,
}

impl Sample {
    /// The reading of `metric`, if the run succeeded and has one.
    pub fn reading(&self, metric: Metric) -> Option<f64> {
        self.outcome.as_ref().ok()?.get(&metric).copied()
    }
}

impl Benchmark {
    /// Every run of a side, oldest first, with the number of its sitting.
    pub fn samples(&self, side: usize) -> impl Iterator<Item = (usize, &Sample)> {
        self.sittings.iter().enumerate().flat_map(move |(number, sitting)| {
            sitting.blocks.iter().filter_map(move |block| Some((number, block.get(side)?)))
        })
    }

    /// How often each side ran.
    pub fn runs(&self) -> usize {
        self.sittings.iter().map(|sitting| sitting.blocks.len()).sum()
    }

    /// How many runs of a side failed in each way.
    pub fn failures(&self, side: usize) -> BTreeMap<Failure, usize> {
        let mut counts = BTreeMap::new();
        for failure in self.samples(side).filter_map(|(_, sample)| sample.outcome.as_ref().err()) {
            *counts.entry(*failure).or_default() += 1;
        }
        counts
    }

    /// How many runs of a side failed.
    pub fn failed(&self, side: usize) -> usize {
        self.failures(side).values().sum()
    }

    /// The usual failure of the first side that never succeeded.
    pub fn total_failure(&self) -> Option<Failure> {
        let side = (0..self.sides.len()).find(|&side| self.failed(side) == self.runs())?;
        self.failures(side).into_iter().max_by_key(|&(_, count)| count).map(|(failure, _)| failure)
    }

    /// Whether `other` ran the same commands, in the same roles and under the same conditions.
    fn repeats(&self, other: &Self) -> bool {
        (&self.title, self.conditions) == (&other.title, other.conditions)
            && self.sides.iter().map(|side| &side.builds).eq(other.sides.iter().map(|side| &side.builds))
    }
}

/// Adds each of `later` as further sittings of the benchmark that it repeats, or else as a new benchmark.
/// The later names and criterion hold.
pub(crate) fn merge(benchmarks: &mut Vec<Benchmark>, later: Vec<Benchmark>) {
    for mut new in later {
        let Some(old) = benchmarks.iter_mut().find(|old| old.repeats(&new)) else {
            benchmarks.push(new);
            continue;
        };
        new.sittings.splice(0..0, old.sittings.drain(..));
        new.family = new.family.max(old.family);
        *old = new;
    }
}

impl Profile {
    /// These new results, each with the earlier sittings that it joined when it was merged into `whole`.
    pub fn with_earlier_sittings(mut self, whole: Profile) -> Self {
        let repeated = |pooled: &Benchmark| self.compare.iter().any(|new| new.repeats(pooled));
        let (joined, others): (Vec<_>, Vec<_>) = whole.compare.into_iter().partition(repeated);
        if !others.is_empty() && joined.iter().any(|benchmark| benchmark.sittings.len() == 1) {
            self.note(
                "earlier runs in the file had other commands, executables or settings, and are kept apart.".into(),
            );
        }
        Self { compare: joined, ..self }
    }
}
