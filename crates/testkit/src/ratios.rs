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
use profile::compare::{Metric, Rule};
use profile::interval::Interval;
use record::compare::{Contender, Manner, Plan};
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
    let side = |command: &Invocation| Contender { name: String::new(), builds: vec![command.clone()], prepare: None };
    let plan = Plan { warmup: 1, ..Plan::new(commands.iter().map(side).collect(), Rule::fixed(runs)) };
    let mut profile = Profile::default();
    let manner = Manner { show_output: false, vary: true, counters: false };
    record::compare::run(&[plan], manner, &mut profile, &mut |_| {}).unwrap();
    let benchmark = &profile.compare[0];
    for (side, command) in commands.iter().enumerate() {
        assert!(benchmark.failed(side) == 0, "{:?} from {command:?}", benchmark.failures(side));
    }
    let baseline_ns = benchmark.summary(0, Metric::Wall).unwrap().median;
    let of = |side, metric| benchmark.typical_ratio(side, metric).expect("an interval takes two runs");
    (1..commands.len())
        .map(|side| Ratio { wall: of(side, Metric::Wall), cpu: of(side, Metric::Cpu), baseline_ns })
        .collect()
}

impl fmt::Display for Ratio {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let show = |Interval { value, low, high }| format!("{value:.3}x ({low:.3} to {high:.3})");
        write!(out, "wall {}, CPU {}", show(self.wall), show(self.cpu))
    }
}
