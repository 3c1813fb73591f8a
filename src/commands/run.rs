//! `whyprof run`

use crate::profiling;
use crate::progress::Bar;
use anyhow::Result;
use clap::value_parser;
use record::causal::{ProgressPoint, Recorded};
use record::run::{Options, Pass};

const EXAMPLES: &str =
    "The first run samples stacks, and experiments if the program has a progress point. With --runs, the second
times library calls, the third counts the leading functions' paths, and the rest experiment.

Examples:
  whyprof run -- ./program input.txt
  whyprof run --runs 30 -- ./program input.txt
  whyprof run -- cargo run --release
  whyprof run --progress fn:handle_request --duration 30 -- ./server";

/// Rank what to optimise, with the evidence. Start here
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Run the command this many times in all
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    runs: u32,
    /// Count this as progress: fn:NAME, call:SYMBOL or FILE:LINE. Coz's annotations count by themselves
    #[arg(short, long, value_name = "POINT")]
    progress: Vec<ProgressPoint>,
    /// The modules that hold your own code. % stands for anything and MAIN for executables [default: all but system libraries, shells and build tools]
    #[arg(short, long, value_name = "PATTERN")]
    binary_scope: Vec<String>,
    #[command(flatten)]
    common: profiling::Flags,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let (keeps_all, output) = (self.common.all_programs, self.common.profile.output.clone());
        let (mut program, window, mut checkpoints) = self.common.check("run")?;
        if !self.binary_scope.is_empty() {
            program.keep(&["*"]);
        }
        let options = Options { runs: self.runs, progress: self.progress, binary_scope: self.binary_scope, window };
        let mut bar = Bar::endless();
        let recorded = record::run::record(&program, &options, &mut checkpoints, |run, pass| {
            bar.show(0.0, || describe(run, options.runs, pass))
        });
        drop(bar);
        let Recorded { profile, last, mistake } = recorded?;
        let flags: Vec<String> =
            flags(&options).into_iter().chain(keeps_all.then(|| "--all-programs".into())).collect();
        let summary =
            |profile: &_| report::advice::summary(profile, &flags, output.as_ref().and_then(|it| it.to_str()));
        Ok(profiling::conclude_with(summary, &checkpoints.destination, profile, last, mistake))
    }
}

/// The flags that a further run of the same program needs too.
fn flags(Options { progress, binary_scope, window, .. }: &Options) -> Vec<String> {
    let progress = progress.iter().map(|point| ("--progress", point.to_string()));
    let scope = binary_scope.iter().map(|pattern| ("--binary-scope", pattern.clone()));
    let times = [("--delay", Some(window.delay).filter(|delay| !delay.is_zero())), ("--duration", window.duration)];
    let times = times.into_iter().filter_map(|(flag, time)| Some((flag, time?.as_secs_f64().to_string())));
    progress.chain(scope).chain(times).flat_map(|(flag, value)| [flag.into(), value]).collect()
}

fn describe(run: u32, runs: u32, pass: Pass) -> String {
    let doing = match pass {
        Pass::Sampling => "sampling",
        Pass::Calls => "timing library calls",
        Pass::Paths => "counting paths",
        Pass::Experiments => "experimenting",
    };
    format!("run {run} of {runs}, {doing}. Ctrl-C stops and keeps the profile")
}
