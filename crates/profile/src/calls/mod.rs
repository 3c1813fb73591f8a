//! Calls between modules. Times are in nanoseconds.

mod views;

pub use views::{Component, Steadiness};

use crate::histogram::Histogram;
use indexmap::IndexMap;
use layout::calls::OUTLIERS;
use serde::{Deserialize, Serialize};
use std::ops::AddAssign;
use wildmatch::WildMatch;

/// What `whyprof calls` measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Calls {
    /// One for each [`Edge`], the most time first.
    pub functions: Vec<Function>,
    /// By process and id.
    pub threads: Vec<Thread>,
    /// Calls that may have been missed.
    pub unhooked: Vec<Unhooked>,
    /// The least time that the clock could tell.
    pub clock_step_ns: f64,
    /// With `--outliers`, no longer call was missed.
    pub outlier_floor_ns: Option<f64>,
}

/// Who calls what.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Edge {
    /// The calling module.
    pub caller: String,
    /// The called module.
    pub callee: String,
    /// The function's demangled name.
    pub function: String,
}

/// Time by what the thread was doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Time {
    /// On a core.
    pub running_ns: f64,
    /// Waiting for an event.
    pub blocked_ns: f64,
    /// Preempted, or waiting for a core after the event.
    pub preempted_ns: f64,
}

/// Time outside any further call between modules.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Own {
    /// On a core.
    pub running_ns: f64,
    /// Blocked or preempted.
    pub waiting_ns: f64,
    /// In calls that had not returned at the end, where it cannot be split.
    pub unfinished_ns: f64,
    /// The part of all that during which the process had one thread.
    pub serial_ns: f64,
}

/// All calls along one [`Edge`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Function {
    /// See [`Edge`].
    pub edge: Edge,
    /// Exact.
    pub count: u64,
    /// How many of them were timed. The time of the rest is estimated.
    pub timed: u64,
    /// Whether it is never timed, because that could change what the program does.
    pub counted_only: bool,
    /// Of the calls that returned, with the calls inside them.
    pub time: Time,
    /// Of the calls that had not returned at the end.
    pub unfinished_ns: f64,
    /// See [`Own`].
    pub own: Own,
    /// Of the estimate of `time`, from sampling.
    pub variance: f64,
    /// Durations as they passed.
    pub raw: Histogram,
    /// Durations without descheduled time.
    pub running: Histogram,
    /// The slowest calls, slowest first.
    pub outliers: Vec<Outlier>,
}

/// One slow call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outlier {
    /// How long it took at most.
    pub time: Time,
    /// How much less it may have taken.
    pub slack_ns: f64,
    /// When it began, from the start of the program.
    pub at_ns: f64,
    /// Its thread's id.
    pub thread: u32,
    /// The function and line that made it.
    pub site: String,
}

/// Where most of an outlier's time went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "they are the parts of `Time`")]
pub enum Cause {
    Blocked,
    Preempted,
    Running,
}

/// One thread, or several that followed one another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Thread {
    /// Its executable.
    pub program: String,
    /// The last one's name. It is empty if that lived too briefly to be seen.
    pub name: String,
    /// The last one's process id.
    pub pid: u32,
    /// The last one's id.
    pub tid: u32,
    /// How many threads these are.
    pub threads: u32,
    /// The measured part of its life.
    pub wall_ns: f64,
    /// The part of that in no call.
    pub outside: Own,
    /// Its count and time of each function, the most time first.
    pub functions: Vec<(Edge, u64, Time)>,
}

/// Calls that pass no stub or probe.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Unhooked {
    /// The module that may make them.
    pub module: String,
    /// The function's demangled name.
    pub function: String,
    /// Why, in words for the user.
    pub reason: String,
}

impl Time {
    /// All of it.
    pub fn total_ns(self) -> f64 {
        self.running_ns + self.blocked_ns + self.preempted_ns
    }

    /// Its largest part.
    pub fn cause(self) -> Cause {
        match self.blocked_ns.max(self.preempted_ns) {
            longest if longest <= self.running_ns => Cause::Running,
            longest if longest == self.blocked_ns => Cause::Blocked,
            _ => Cause::Preempted,
        }
    }
}

impl AddAssign for Time {
    fn add_assign(&mut self, other: Self) {
        self.running_ns += other.running_ns;
        self.blocked_ns += other.blocked_ns;
        self.preempted_ns += other.preempted_ns;
    }
}

impl Own {
    /// All of it.
    pub fn total_ns(self) -> f64 {
        self.running_ns + self.waiting_ns + self.unfinished_ns
    }
}

impl AddAssign for Own {
    fn add_assign(&mut self, other: Self) {
        self.running_ns += other.running_ns;
        self.waiting_ns += other.waiting_ns;
        self.unfinished_ns += other.unfinished_ns;
        self.serial_ns += other.serial_ns;
    }
}

impl Function {
    /// Adds other calls along the same edge.
    pub fn add(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.timed = self.timed.saturating_add(other.timed);
        self.counted_only |= other.counted_only;
        self.time += other.time;
        self.unfinished_ns += other.unfinished_ns;
        self.own += other.own;
        self.variance += other.variance;
        self.raw.add(&other.raw, other.raw.weight());
        self.running.add(&other.running, other.running.weight());
        self.outliers.extend(other.outliers);
        self.outliers.sort_by(|one, other| other.time.total_ns().total_cmp(&one.time.total_ns()));
        self.outliers.truncate(OUTLIERS);
    }

    /// The time in it, whether it returned or not.
    pub fn inclusive_ns(&self) -> f64 {
        self.time.total_ns() + self.unfinished_ns
    }
}

impl Calls {
    /// Adds `functions`, each to the one with its edge.
    pub fn extend(&mut self, functions: impl IntoIterator<Item = Function>) {
        let mut merged: IndexMap<Edge, Function> = IndexMap::new();
        for function in std::mem::take(&mut self.functions).into_iter().chain(functions) {
            let edge = function.edge.clone();
            merged.entry(edge.clone()).or_insert_with(|| Function { edge, ..Function::default() }).add(function);
        }
        self.functions = merged.into_values().collect();
        self.functions.sort_by(|one, other| {
            other.inclusive_ns().total_cmp(&one.inclusive_ns()).then(other.count.cmp(&one.count))
        });
    }

    /// Adds what `later` recorded.
    pub fn merge(&mut self, later: Self) {
        self.extend(later.functions);
        self.threads.extend(later.threads);
        self.unhooked.extend(later.unhooked);
        self.unhooked.sort();
        self.unhooked.dedup();
        self.clock_step_ns = self.clock_step_ns.max(later.clock_step_ns);
        self.outlier_floor_ns = self.outlier_floor_ns.into_iter().chain(later.outlier_floor_ns).reduce(f64::max);
    }

    /// Keeps only the calls `from` a module and `to` a function or module that match a pattern, where any is given.
    pub fn filter(&mut self, from: &[String], to: &[String]) {
        let matches = |patterns: &[String], names: &[&str]| {
            patterns.is_empty() || patterns.iter().any(|it| names.iter().any(|name| WildMatch::new(it).matches(name)))
        };
        let wanted = |edge: &Edge| {
            let bare = edge.function.split('(').next().unwrap_or_default();
            matches(from, &[&edge.caller]) && matches(to, &[&edge.callee, &edge.function, bare])
        };
        self.functions.retain(|function| wanted(&function.edge));
        self.threads.iter_mut().for_each(|thread| thread.functions.retain(|(edge, ..)| wanted(edge)));
    }
}
