//! Interleaved ratios for benchmarks, through the code of `whyprof compare`.
//!
//! ```no_run
//! use whyprof_testkit::ratios::{Invocation, ratios};
//!
//! let alone = Invocation::new(["sqlite3", ":memory:"]).input("index.sql");
//! let tuned = alone.clone().env("MALLOC_ARENA_MAX", "1").folder("/tmp");
//! println!("{}", ratios(10, &[alone, tuned])[0]);
//! ```

pub use record::compare::Invocation;

use profile::Profile;
use profile::compare::{Benchmark, Metric, Rule};
use profile::interval::Interval;
use record::compare::{Contender, Figure, Manner, Plan};
use std::fmt;

/// A command against the first one. Each ratio is that of a typical pair of runs, with its 95% interval.
#[derive(Clone, Copy, Debug)]
pub struct Ratio {
    /// Of wall time.
    pub wall: Interval,
    /// Of user and system time, with that of the children that were waited for.
    pub cpu: Interval,
    /// The median wall time of the first command.
    pub baseline_ns: f64,
}

/// After a warm-up run of each, runs all `commands` so many `runs` times (two or more) in shuffled blocks.
/// Returns the ratio of each but the first. Their output is discarded, and a run that fails is a panic.
#[track_caller]
pub fn ratios(runs: usize, commands: &[Invocation]) -> Vec<Ratio> {
    let benchmark = run(1, runs, commands, None);
    let baseline_ns = benchmark.summary(0, Metric::Wall).unwrap().median;
    let of = |side, metric| ratio_of(&benchmark, side, metric);
    (1..commands.len())
        .map(|side| Ratio { wall: of(side, Metric::Wall), cpu: of(side, Metric::Cpu), baseline_ns })
        .collect()
}

/// As [`ratios`], for commands that print a whole number on a line of its own: the ratios of that number.
#[track_caller]
pub fn figure_ratios(runs: usize, commands: &[Invocation]) -> Vec<Interval> {
    let benchmark = run(1, runs, commands, Some("^[0-9]+$".parse().unwrap()));
    (1..commands.len()).map(|side| ratio_of(&benchmark, side, Metric::Figure)).collect()
}

/// The median wall time in nanoseconds, and peak memory in bytes, of so many `runs` without a warm-up.
#[track_caller]
pub fn cost(runs: usize, command: Invocation) -> [f64; 2] {
    let benchmark = run(0, runs, &[command], None);
    [Metric::Wall, Metric::Memory].map(|metric| benchmark.summary(0, metric).unwrap().median)
}

#[track_caller]
fn run(warmup: usize, runs: usize, commands: &[Invocation], figure: Option<Figure>) -> Benchmark {
    let side = |command: &Invocation| Contender { name: String::new(), builds: vec![command.clone()], prepare: None };
    let plan = Plan { warmup, figure, ..Plan::new(commands.iter().map(side).collect(), Rule::fixed(runs)) };
    let mut profile = Profile::default();
    let manner = Manner { show_output: false, vary: true, counters: false };
    record::compare::run(&[plan], manner, &mut profile, &mut |_| {}).unwrap();
    let benchmark = profile.compare.remove(0);
    for (side, command) in commands.iter().enumerate() {
        assert!(benchmark.failed(side) == 0, "{:?} from {command:?}", benchmark.failures(side));
    }
    benchmark
}

fn ratio_of(benchmark: &Benchmark, side: usize, metric: Metric) -> Interval {
    benchmark.typical_ratio(side, metric).expect("an interval takes two runs")
}

impl fmt::Display for Ratio {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let show = |Interval { value, low, high }| format!("{value:.3}x ({low:.3} to {high:.3})");
        write!(out, "wall {}, CPU {}", show(self.wall), show(self.cpu))
    }
}
