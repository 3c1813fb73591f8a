//! `whyprof diff`

use crate::output;
use anyhow::Result;
use profile::diff::Diff;
use std::path::PathBuf;

const EXAMPLES: &str = "Examples:
  whyprof diff training.whyprof production.whyprof
  whyprof diff before.whyprof after.whyprof --format markdown";

/// Show how far two profiles overlap, and what moved
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The earlier profile
    before: PathBuf,
    /// The later profile
    after: PathBuf,
    /// The form of the report
    #[arg(long, value_enum, default_value_t = Format::Text, ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let diff = Diff::new(&profile::file::import(&self.before)?, &profile::file::import(&self.after)?);
        anyhow::ensure!(
            !diff.tables.is_empty(),
            "{} and {} hold no measurement of the same kind. Record both with the same whyprof command",
            self.before.display(),
            self.after.display()
        );
        output::print(&match self.format {
            Format::Text => report::diff::text(&diff),
            Format::Json => report::diff::json(&diff),
            Format::Markdown => report::diff::markdown(&diff),
        })?;
        Ok(0)
    }
}
