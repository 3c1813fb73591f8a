//! The command line: it parses flags, calls the other crates and prints.

mod commands;
mod output;
mod progress;

use clap::{Parser, Subcommand};
use std::process::ExitCode;

/// whyprof's own failure, as `env` has it. Lower statuses belong to the program.
const FAILURE: u8 = 125;

/// Tells you what to optimise in a native Linux program, and whether the change helped.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Compare(Box<commands::compare::Args>),
    Report(commands::report::Args),
}

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            return ExitCode::from(if usage.use_stderr() { FAILURE } else { 0 });
        }
    };
    let outcome = match cli.command {
        Command::Compare(args) => args.run(),
        Command::Report(args) => args.run(),
    };
    ExitCode::from(outcome.unwrap_or_else(|error| {
        let lines: Vec<String> = format!("{error:#}").lines().map(report::text::style::plain).collect();
        output::tell(&format!("whyprof: {}\n", lines.join("\n")));
        error.downcast_ref().map_or(FAILURE, record::command::Error::exit_status)
    }))
}
