//! What the profiling commands have in common.

use crate::output::{self, ProfileFlags};
use anyhow::Result;
use profile::Profile;
use profile::file::Destination;
use record::session::{Checkpoints, Program, Running, Window};
use report::text::Detail;
use report::text::style::path_word;
use std::ffi::OsString;
use std::time::Duration;

/// The flags of every command that profiles a program.
#[derive(clap::Args)]
pub struct Flags {
    /// Start to measure this long after the program starts, in seconds or as 500ms, 2m
    #[arg(long, value_name = "TIME", value_parser = time)]
    delay: Option<Duration>,
    /// Measure for this long. The profile is then stored, and the program runs on
    #[arg(long, value_name = "TIME", value_parser = time)]
    duration: Option<Duration>,
    /// Store what has been gathered this often while the run goes on, or with 0 only at its end [default: 5, or more if storing is slow]
    #[arg(long, value_name = "TIME", value_parser = time)]
    checkpoint: Option<Duration>,
    /// If the command is Cargo, make, a shell or a script, profile those too and not only the programs that they start
    #[arg(long)]
    pub all_programs: bool,
    #[command(flatten)]
    pub profile: ProfileFlags,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

fn time(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds
        .or_else(|| humantime::parse_duration(text).ok())
        .ok_or_else(|| "write it in seconds, or as 500ms or 2m".into())
}

impl Flags {
    /// Checks all that can be checked before the program runs. A new profile's name starts with `stem`.
    pub fn check(self, stem: &str) -> Result<(Program, Window, Checkpoints)> {
        anyhow::ensure!(
            self.duration != Some(Duration::ZERO),
            "--duration 0 would measure nothing. Give a longer time"
        );
        let mut program = Program::new(self.command)?;
        if self.all_programs {
            program.keep(&["*"]);
        }
        let window = Window { delay: self.delay.unwrap_or_default(), duration: self.duration };
        Ok((program, window, Checkpoints::new(self.profile.destination(stem)?, self.checkpoint)))
    }
}

/// Stores the profile and sums it up, then waits for the program and returns its status.
/// A `mistake` that only the run could show, or that kept a later run from starting, is whyprof's own failure.
pub fn conclude(destination: &Destination, profile: Profile, last: Running, mistake: Option<anyhow::Error>) -> u8 {
    conclude_with(|whole| report::text::render(whole, Detail::Summary), destination, profile, last, mistake)
}

/// As [`conclude`], with a `summary` of the command's own.
pub fn conclude_with(
    summary: impl Fn(&Profile) -> String + Sync,
    destination: &Destination,
    profile: Profile,
    mut last: Running,
    mistake: Option<anyhow::Error>,
) -> u8 {
    let (saved, own_summary) = rayon::join(|| destination.save(&profile), || summary(&profile));
    let saved = saved.map_err(anyhow::Error::from);
    // Freeing a large profile takes longer than exiting.
    if !last.runs_on() {
        std::mem::forget(profile);
    }
    match (&saved, &mistake) {
        (Ok((path, whole)), None) => {
            let summary = whole.as_ref().map_or(own_summary, summary);
            output::tell(&format!("\n{summary}\nThe whole report: whyprof report {}\n", path_word(path)));
        }
        (Err(_), None) => output::tell(&format!("\n{own_summary}\n")),
        (Ok((path, _)), Some(_)) => output::tell(&format!("What was measured is in {}\n", path_word(path))),
        (Err(_), Some(_)) => {}
    }
    let failures: Vec<anyhow::Error> = mistake.into_iter().chain(saved.err()).collect();
    failures.iter().for_each(output::tell_error);
    if last.runs_on() {
        output::tell("The program runs on, unmeasured. whyprof ends when it does.\n");
    }
    let status = last.finish();
    if failures.is_empty() { status } else { crate::FAILURE }
}
