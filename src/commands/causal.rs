//! `whyprof causal`

use crate::profiling;
use crate::progress::Bar;
use anyhow::Result;
use clap::value_parser;
use profile::causal::TargetKind;
use record::causal::{Choice, LatencyPoints, Options, ProgressPoint, Recorded, SourceLine, Status};

const EXAMPLES: &str = "Examples:
  whyprof causal -- ./annotated-for-coz
  whyprof causal --progress fn:handle_request --delay 5 --duration 30 -- ./server
  whyprof causal --end-to-end --runs 30 -- ./batch-job input.txt
  whyprof causal --fixed-line src/queue.c:52 -- ./annotated-for-coz";

/// Find the lines and functions whose speed-up would speed up the program
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Count this as progress: fn:NAME, call:SYMBOL or FILE:LINE. Coz's annotations count by themselves
    #[arg(short, long, value_name = "POINT")]
    progress: Vec<ProgressPoint>,
    /// Measure the time from one point to the other. Coz's begin and end annotations count by themselves
    #[arg(long, value_name = "BEGIN,END")]
    latency: Vec<LatencyPoints>,
    /// Make each whole run one experiment. It needs no progress point, and --runs of 30 or so
    #[arg(long, conflicts_with_all = ["delay", "duration"])]
    end_to_end: bool,
    /// Run the command this many times
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    runs: u32,
    /// Experiment on this line alone. FILE is the end of its path
    #[arg(long, value_name = "FILE:LINE", group = "choice")]
    fixed_line: Option<SourceLine>,
    /// Experiment on this function or library call alone, or on "NAME from CALLER"
    #[arg(long, value_name = "NAME", group = "choice")]
    fixed_function: Option<String>,
    /// Experiment on these alone [default: lines, library calls, and functions that have none or spread their time over many]
    #[arg(long, value_enum, ignore_case = true, group = "choice")]
    targets: Option<Targets>,
    /// Try only this speed-up, and baselines
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    fixed_speedup: Option<u8>,
    /// The modules that hold your own code. % stands for anything and MAIN for executables [default: all but system libraries]
    #[arg(short, long, value_name = "PATTERN")]
    binary_scope: Vec<String>,
    /// The source files that hold your own code [default: all but system headers, the standard library and dependencies]
    #[arg(short, long, value_name = "PATTERN")]
    source_scope: Vec<String>,
    /// Seed the order of experiments
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    common: profiling::Flags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Targets {
    Lines,
    Functions,
    Calls,
}

fn percent(text: &str) -> Result<u8, &'static str> {
    text.trim()
        .trim_end_matches('%')
        .parse()
        .ok()
        .filter(|&percent| percent <= 100)
        .ok_or("give a whole number from 0 to 100")
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let (mut program, window, mut checkpoints) = self.common.check("causal")?;
        if !self.binary_scope.is_empty() {
            program.keep(&["*"]);
        }
        let of_kind = self.targets.map(|kind| match kind {
            Targets::Lines => Choice::Kind(TargetKind::Line),
            Targets::Functions => Choice::Kind(TargetKind::Function),
            Targets::Calls => Choice::Kind(TargetKind::Call),
        });
        let options = Options {
            progress: self.progress,
            latency: self.latency,
            end_to_end: self.end_to_end,
            runs: self.runs,
            choice: self
                .fixed_line
                .map(Choice::Line)
                .or(self.fixed_function.map(Choice::Function))
                .or(of_kind)
                .unwrap_or_default(),
            fixed_speedup: self.fixed_speedup,
            binary_scope: self.binary_scope,
            source_scope: self.source_scope,
            seed: self.seed,
            window,
        };
        let mut bar = Bar::endless();
        let recorded = record::causal::record(&program, &options, &mut checkpoints, |status| {
            bar.show(0.0, || describe(status, options.runs))
        });
        drop(bar);
        let Recorded { profile, last, mistake } = recorded?;
        Ok(profiling::conclude(&checkpoints.destination, profile, last, mistake))
    }
}

fn describe(Status { run, experiments, progressing }: Status, runs: u32) -> String {
    let run = if runs > 1 { format!("run {run} of {runs}, ") } else { String::new() };
    let doing = if progressing {
        format!("{experiments} experiments")
    } else {
        "sampling, no progress point reached yet".into()
    };
    format!("{run}{doing}. Ctrl-C stops and keeps the profile")
}
