//! Runs commands against each other, in shuffled blocks.

mod counters;
mod figure;
mod invocation;
mod options;
mod runner;
mod sitting;
mod suite;
mod values;
mod variation;
mod words;

pub use figure::Figure;
pub use invocation::Invocation;
pub use options::{Options, Request};
pub use values::{Percent, Runs, Span};
pub use words::Shell;

use crate::interrupt;
use anyhow::{Context, Result};
use profile::Profile;
use profile::compare::{Benchmark, Criterion, Failure, Rule, Title};
use runner::Runner;
use std::time::Duration;

/// One benchmark to run.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Its place in a suite.
    pub title: Option<Title>,
    /// The baseline, then the candidates.
    pub sides: Vec<Contender>,
    /// How they are judged.
    pub criterion: Criterion,
    /// When to stop.
    pub rule: Rule,
    /// Unmeasured runs of each build, before the first block.
    pub warmup: usize,
    /// Runs once, before everything.
    pub setup: Option<Invocation>,
    /// Runs once, after everything, even an error or Ctrl-C.
    pub cleanup: Option<Invocation>,
    /// A run that takes longer is ended and has failed.
    pub timeout: Option<Duration>,
    /// Picks a number from the output of each run.
    pub figure: Option<Figure>,
    /// Whether a run succeeds whatever its exit status.
    pub ignore_failure: bool,
}

/// One side of a [`Plan`].
#[derive(Clone, Debug)]
pub struct Contender {
    /// What reports call it.
    pub name: String,
    /// Builds of the same source, which take turns. There is at least one.
    pub builds: Vec<Invocation>,
    /// Runs before each run.
    pub prepare: Option<Invocation>,
}

impl Plan {
    /// Compares the wall time of `sides`, with nothing before, between or after their runs.
    pub fn new(sides: Vec<Contender>, rule: Rule) -> Self {
        Self {
            title: None,
            sides,
            criterion: Criterion::default(),
            rule,
            warmup: 0,
            setup: None,
            cleanup: None,
            timeout: None,
            figure: None,
            ignore_failure: false,
        }
    }
}

/// What holds for all the benchmarks.
#[derive(Clone, Copy, Debug)]
pub struct Manner {
    /// Whether the commands write to whyprof's stdout and stderr.
    pub show_output: bool,
    /// Whether to vary the environment's size, the address layout and the executables' place in memory.
    pub vary: bool,
    /// Whether to use hardware counters where there are any.
    pub counters: bool,
}

/// What is going on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The set-up command and the warm-up runs.
    Preparing,
    /// So many blocks are done.
    Measuring(usize),
    /// So many blocks are done, and the next are to confirm a regression.
    Confirming(usize),
}

/// How far the work has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    /// The benchmark at hand.
    pub plan: &'a Plan,
    /// What it is doing.
    pub stage: Stage,
    /// Of the whole work, if no benchmark ends early.
    pub fraction: f64,
}

/// Runs `plans` one after the other, until an error or a signal. What was measured is in `profile` either way.
pub fn run(plans: &[Plan], manner: Manner, profile: &mut Profile, progress: &mut dyn FnMut(Progress)) -> Result<()> {
    if manner.vary {
        crate::sys::launcher::randomise_addresses();
    }
    let family = plans.iter().map(|plan| plan.sides.len() - 1).sum();
    let outcome = plans.iter().enumerate().take_while(|_| !interrupt::requested()).try_for_each(|(done, plan)| {
        let whole = |part| (done as f64 + part) / plans.len() as f64;
        let mut tell = |stage, part| progress(Progress { plan, stage, fraction: whole(part) });
        let held =
            Runner::new(plan, manner).and_then(|mut runner| sitting::hold(&mut runner, family, profile, &mut tell));
        plan.title.iter().fold(held, |held, title| held.with_context(|| format!("in the benchmark {title}")))
    });
    if (1..plans.len()).contains(&profile.compare.len()) {
        profile.note(format!("only {} of the suite's {} benchmarks ran.", profile.compare.len(), plans.len()));
    }
    outcome
}

/// The status of a command that never succeeded (124 if it timed out), or else 1 if a limit is broken.
pub fn exit_status(benchmarks: &[Benchmark]) -> u8 {
    match benchmarks.iter().find_map(Benchmark::total_failure) {
        Some(Failure::Status(status)) => status,
        Some(Failure::TimedOut) => 124,
        Some(Failure::NoFigure) => 1,
        None => benchmarks.iter().any(|it| (1..it.sides.len()).any(|side| it.breaks_limit(side))).into(),
    }
}
