//! The command line: it parses flags, calls the other crates and prints.

mod bursts;
mod commands;
mod output;
mod profiling;
mod progress;

use clap::{Parser, Subcommand};
use std::ffi::OsString;
use std::process::ExitCode;

/// whyprof's own failure, as `env` has it. Lower statuses belong to the program.
const FAILURE: u8 = 125;

const EXAMPLES: &str = "Examples:
  whyprof run -- ./program input.txt
  whyprof report --open
  whyprof compare './old input.txt' './new input.txt'";

/// Tells you what to optimise in a native Linux program, and whether the change helped.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(Box<commands::run::Args>),
    Calls(Box<commands::calls::Args>),
    Causal(Box<commands::causal::Args>),
    Work(Box<commands::work::Args>),
    Compare(Box<commands::compare::Args>),
    Paths(Box<commands::paths::Args>),
    Report(commands::report::Args),
    Export(commands::export::Args),
    Merge(commands::merge::Args),
    Diff(commands::diff::Args),
    Doctor(commands::doctor::Args),
    Completions(commands::manual::Completions),
    Man(commands::manual::Manual),
}

/// The command line, in which Coz's `---` may stand for `--` unless it is an argument of the program's.
fn parse() -> Result<Cli, clap::Error> {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    Cli::try_parse_from(&arguments).or_else(|_| {
        if let Some(separator) = arguments.iter_mut().find(|argument| *argument == "--" || *argument == "---") {
            *separator = "--".into();
        }
        Cli::try_parse_from(arguments)
    })
}

fn main() -> ExitCode {
    record::limits::within(FAILURE, run).into()
}

fn run() -> u8 {
    let cli = match parse() {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { FAILURE } else { 0 };
        }
    };
    let outcome = match cli.command {
        Command::Run(args) => args.run(),
        Command::Calls(args) => args.run(),
        Command::Causal(args) => args.run(),
        Command::Work(args) => args.run(),
        Command::Compare(args) => args.run(),
        Command::Paths(args) => args.run(),
        Command::Report(args) => args.run(),
        Command::Export(args) => args.run(),
        Command::Merge(args) => args.run(),
        Command::Diff(args) => args.run(),
        Command::Doctor(args) => args.run(),
        Command::Completions(args) => args.run(),
        Command::Man(args) => args.run(),
    };
    let status = outcome.unwrap_or_else(|error| {
        output::tell_error(&error);
        error.downcast_ref().map_or(FAILURE, record::command::Error::exit_status)
    });
    record::interrupt::die_if_typed(status);
    status
}
