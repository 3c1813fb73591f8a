//! `whyprof export`

use crate::output;
use anyhow::{Context, Result};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use export::{FORMATS, Format, Request};
use report::text::style::plain;
use std::path::PathBuf;

const EXAMPLES: &str = "Examples:
  whyprof export paths-1.whyprof --to llvm-sample -o parser.prof
  whyprof export paths-1.whyprof --to bolt --binary build/libparse.so -o parse.bolt
  whyprof export causal-1.whyprof --to pprof -o server.pb.gz";

/// Write a profile for a compiler, an optimiser or another viewer
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The profile
    file: PathBuf,
    /// The format
    #[arg(long, value_name = "FORMAT", value_parser = formats(), ignore_case = true)]
    to: &'static Format,
    /// Export the paths of the module with this file name [default: the only one, or the one that --binary is]
    #[arg(long, value_name = "GLOB")]
    module: Option<String>,
    /// The executable or library that was profiled [default: the profiled command]
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Write the export here
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

fn formats() -> impl TypedValueParser<Value = &'static Format> {
    PossibleValuesParser::new(FORMATS.iter().map(|format| PossibleValue::new(format.name).help(format.purpose)))
        .try_map(|name| FORMATS.iter().find(|format| format.name.eq_ignore_ascii_case(&name)).ok_or("no such format"))
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let profile = profile::file::import(&self.file)?;
        let (module, binary) = (self.module.as_deref(), self.binary.as_deref());
        let export = (self.to.make)(&Request { profile: &profile, module, binary, output: &self.output })
            .with_context(|| format!("cannot export {} to {}", self.file.display(), self.to.name))?;
        let inputs: Vec<_> = [Some(&*self.file), binary, export.binary.as_deref()].into_iter().flatten().collect();
        output::store(&self.output, &export.bytes, &inputs)?;
        let mut lines = vec![format!("Wrote {}. To use it:", self.output.display())];
        lines.extend(export.commands.iter().map(|command| format!("  {command}")));
        lines.extend(export.notes.iter().map(|note| format!("Note: {note}")));
        output::tell(&lines.iter().map(|line| plain(line) + "\n").collect::<String>());
        Ok(0)
    }
}
