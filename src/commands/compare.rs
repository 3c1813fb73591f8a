//! `whyprof compare`

use crate::output::{self, ProfileFlags};
use crate::progress::Bar;
use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use profile::Profile;
use profile::compare::Metric;
use record::compare::{Figure, Manner, Options, Percent, Progress, Request, Runs, Shell, Span, Stage};
use report::text::{Detail, style::path_word};
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  whyprof compare './old input' './new input'
  whyprof compare --builds 1,2,3 'old-{build}/app' 'new-{build}/app'
  whyprof compare --figure 'ops/s: (\\S+)' --higher-is-better ./old ./new
  whyprof compare --suite benchmarks.toml --fail-if-slower 3 old/app new/app
  whyprof report --format markdown";

/// Say whether a change helped: run commands in shuffled turns, and judge each against the first
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The baseline, then one or more candidates, each in quotes
    #[arg(value_name = "COMMAND")]
    commands: Vec<String>,
    /// Run the benchmarks of this TOML file, with the commands as its {program}
    #[arg(long, value_name = "FILE")]
    suite: Option<PathBuf>,
    /// A name for reports, once for each command
    #[arg(short = 'n', long = "command-name", visible_alias = "name", value_name = "NAME")]
    names: Vec<String>,
    /// Put each of these in turn for {build}, so that the luck of one build decides nothing
    #[arg(long, value_name = "A,B,...", value_delimiter = ',')]
    builds: Vec<String>,
    #[command(flatten)]
    profile: ProfileFlags,

    /// Run each command exactly N times [default: until the verdict is sure]
    #[arg(short, long, value_name = "N", help_heading = "How long", conflicts_with_all = ["min_runs", "max_runs", "budget"])]
    runs: Option<Runs>,
    /// Give up on a sure verdict after this long, per benchmark [default: 20s]
    #[arg(long, value_name = "TIME", help_heading = "How long")]
    budget: Option<Span>,
    /// Run each command at least N times
    #[arg(short, long, value_name = "N", help_heading = "How long")]
    min_runs: Option<Runs>,
    /// Give up on a sure verdict after N runs of each command
    #[arg(short = 'M', long, value_name = "N", help_heading = "How long")]
    max_runs: Option<Runs>,
    /// Make further runs to confirm a regression, even with --runs
    #[arg(long, help_heading = "How long")]
    confirm: bool,

    /// Run each command N times before measuring
    #[arg(short, long, value_name = "N", help_heading = "Running")]
    warmup: Option<usize>,
    /// A shell command to run once, before everything
    #[arg(short, long, value_name = "CMD", help_heading = "Running")]
    setup: Option<String>,
    /// A shell command to run before every run. Give one, or one for each command
    #[arg(short, long, value_name = "CMD", help_heading = "Running")]
    prepare: Option<Vec<String>>,
    /// A shell command to run once, after everything
    #[arg(short, long, value_name = "CMD", help_heading = "Running")]
    cleanup: Option<String>,
    /// End a run, and all it started, after this long, and count it as failed
    #[arg(long, value_name = "TIME", help_heading = "Running")]
    timeout: Option<Span>,
    /// Run the commands in this shell, such as sh. With "none", characters like * and | are plain text
    #[arg(short = 'S', long, help_heading = "Running")]
    shell: Option<Shell>,
    /// The same as --shell none
    #[arg(short = 'N', conflicts_with = "shell", help_heading = "Running")]
    no_shell: bool,
    /// Give every run this file as its standard input [default: none]
    #[arg(long, value_name = "FILE", help_heading = "Running")]
    input: Option<PathBuf>,
    /// Count a run as a success whatever its exit status
    #[arg(short, long, help_heading = "Running")]
    ignore_failure: bool,
    /// Show what the commands print
    #[arg(long, help_heading = "Running")]
    show_output: bool,
    /// Do not vary the environment's size, the address layout and the executables' place in memory
    #[arg(long, help_heading = "Running")]
    no_vary: bool,
    /// Do not use hardware counters
    #[arg(long, help_heading = "Running")]
    no_counters: bool,

    /// What the verdict is about [default: wall, or figure with --figure]
    #[arg(long, value_parser = metrics(), help_heading = "Judging")]
    metric: Option<Metric>,
    /// Judge by a number in the output: the group of this regular expression's last match
    #[arg(long, value_name = "PATTERN", help_heading = "Judging")]
    figure: Option<Figure>,
    /// The figure is a rate or a score, not a cost
    #[arg(long, help_heading = "Judging")]
    higher_is_better: bool,
    /// Commands that differ by less are the same [default: 1]
    #[arg(long, value_name = "PERCENT", help_heading = "Judging")]
    threshold: Option<Percent>,
    /// Exit with 1 if a candidate is slower by more than this, or fails more often than the baseline
    #[arg(long, value_name = "PERCENT", help_heading = "Judging")]
    fail_if_slower: Option<Percent>,
}

fn metrics() -> impl TypedValueParser<Value = Metric> {
    let named = |key: String| *Metric::ALL.iter().find(|metric| metric.key() == key).expect("it is a possible value");
    PossibleValuesParser::new(Metric::ALL.iter().map(|metric| metric.key())).map(named)
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let options = Options {
            runs: self.runs,
            min_runs: self.min_runs,
            max_runs: self.max_runs,
            budget: self.budget,
            confirm: self.confirm.then_some(true),
            warmup: self.warmup,
            setup: self.setup,
            prepare: self.prepare,
            cleanup: self.cleanup,
            timeout: self.timeout,
            input: self.input,
            shell: self.shell.or(self.no_shell.then_some(Shell::None)),
            ignore_failure: self.ignore_failure.then_some(true),
            metric: self.metric,
            figure: self.figure,
            higher_is_better: self.higher_is_better.then_some(true),
            threshold: self.threshold,
            fail_if_slower: self.fail_if_slower,
            env: Default::default(),
        };
        let plans =
            Request { commands: self.commands, names: self.names, builds: self.builds, suite: self.suite, options }
                .plans()?;
        let manner = Manner { show_output: self.show_output, vary: !self.no_vary, counters: !self.no_counters };
        let destination = self.profile.destination("compare")?;
        record::interrupt::watch();

        let mut new = Profile::default();
        let mut bar = Bar::new(!self.show_output);
        let ran = record::compare::run(&plans, manner, &mut new, &mut |progress| {
            bar.show(progress.fraction, || describe(progress))
        });
        drop(bar);
        if new.compare.is_empty() {
            ran?;
            output::tell("whyprof: interrupted before every command had run once, so there is nothing to keep.\n");
            return Ok(record::interrupt::exit_status().unwrap_or(crate::FAILURE));
        }
        let (path, whole) = destination.save(&new)?;
        let whole = whole.unwrap_or_else(|| new.clone());
        let summary = new.with_earlier_sittings(whole);
        output::tell(&report::text::render(&summary, Detail::Summary));
        output::tell(&format!("\nAll metrics: whyprof report {}\n", path_word(&path)));
        ran?;
        Ok(record::interrupt::exit_status().unwrap_or_else(|| record::compare::exit_status(&summary.compare)))
    }
}

fn describe(Progress { plan, stage, .. }: Progress) -> String {
    let title = plan.title.as_ref().map_or(String::new(), |title| format!("{title}: "));
    match stage {
        Stage::Preparing => format!("{title}getting ready"),
        Stage::Measuring(runs) => format!("{title}run {} of each. Ctrl-C keeps the results", runs + 1),
        Stage::Confirming(runs) => format!("{title}run {} of each, to confirm a regression", runs + 1),
    }
}
