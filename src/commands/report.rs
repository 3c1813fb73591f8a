//! `whyprof report`

use crate::output;
use anyhow::{Context, Result};
use report::text::Detail;
use std::path::{Path, PathBuf};

/// Print what a profile holds
#[derive(clap::Args)]
pub struct Args {
    /// The profile [default: the newest in this folder]
    file: Option<PathBuf>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t = Format::Text, ignore_case = true)]
    format: Format,
    /// Write the report here instead of to standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Show only the library calls to this function or module. * and ? are wildcards
    #[arg(long, value_name = "GLOB")]
    calls_to: Vec<String>,
    /// Show only the library calls from this module
    #[arg(long, value_name = "GLOB")]
    calls_from: Vec<String>,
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
        let path = self.file.map_or_else(|| profile::file::newest_in(Path::new(".")), Ok)?;
        let mut profile = profile::file::read(&path)?;
        profile.calls.iter_mut().for_each(|calls| calls.filter(&self.calls_from, &self.calls_to));
        let rendered = match self.format {
            Format::Text => report::text::render(&profile, Detail::Full),
            Format::Json => report::json::render(&profile),
            Format::Markdown => report::markdown::render(&profile),
        };
        match self.output {
            None => output::print(&rendered)?,
            Some(out) => {
                let same = out.canonicalize().is_ok_and(|out| path.canonicalize().is_ok_and(|path| path == out));
                anyhow::ensure!(
                    !same,
                    "the report would overwrite the profile {}. Give -o another name",
                    path.display()
                );
                std::fs::write(&out, rendered).with_context(|| format!("cannot write {}", out.display()))?;
            }
        }
        Ok(0)
    }
}
