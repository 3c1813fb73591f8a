//! Where profiles and words go.

use anyhow::{Context, Result};
use profile::file::Destination;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The flags of every command that records.
#[derive(clap::Args)]
pub struct ProfileFlags {
    /// Store the profile here, replacing an older one [default: a new name in this folder]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Add to the file that -o names, or to the newest profile in this folder
    #[arg(long)]
    append: bool,
}

impl ProfileFlags {
    /// Checks that the profile can be stored. A new name starts with `stem`.
    pub fn destination(&self, stem: &str) -> Result<Destination> {
        Ok(Destination::new(self.output.as_deref(), self.append, Path::new("."), stem)?)
    }
}

/// Writes `bytes` to `out`, unless that is one of the `inputs` that they were made from.
pub fn store(out: &Path, bytes: &[u8], inputs: &[&Path]) -> Result<()> {
    let identity = |path: &Path| path.metadata().ok().filter(|it| it.is_file()).map(|it| (it.dev(), it.ino()));
    if let Some(input) = inputs.iter().find(|input| identity(out).is_some_and(|out| identity(input) == Some(out))) {
        anyhow::bail!("the output would overwrite its input {}. Give -o another name", input.display());
    }
    std::fs::write(out, bytes).with_context(|| format!("cannot write {}", out.display()))
}

/// Writes to stderr. A closed stderr is no reason to lose a profile.
pub fn tell(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

/// Says what went wrong.
pub fn tell_error(error: &anyhow::Error) {
    let lines: Vec<String> = format!("{error:#}").lines().map(report::text::style::plain).collect();
    tell(&format!("whyprof: {}\n", lines.join("\n")));
}

/// Writes to stdout. A reader that has seen enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}
