//! `whyprof merge`

use crate::{FAILURE, output};
use anyhow::Result;
use profile::file::{Destination, merged};
use report::text::style::plain;
use std::path::{Path, PathBuf};

const EXAMPLES: &str = "Examples:
  whyprof merge host-*.whyprof -o fleet.whyprof
  whyprof merge total.whyprof today.whyprof -o total.whyprof";

/// Add up profiles from several runs, processes or hosts
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The profiles
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Store their sum here. It may be one of them
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let destination = Destination::new(Some(&self.output), false, Path::new("."), "merged")?;
        let sum = merged(&self.files, &self.output)?;
        let status = if sum.failures.is_empty() { 0 } else { FAILURE };
        sum.failures.into_iter().for_each(|failure| output::tell_error(&failure.into()));
        anyhow::ensure!(sum.read > 0, "no input could be read, so nothing was written");
        let (path, _) = destination.save(&sum.profile)?;
        let done = format!("Merged {} of {} profiles into {}", sum.read, self.files.len(), path.display());
        output::tell(&sum.notes.iter().chain([&done]).map(|line| plain(line) + "\n").collect::<String>());
        Ok(status)
    }
}
