//! `whyprof report`

use crate::output;
use anyhow::Result;
use report::text::Detail;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

const EXAMPLES: &str = "Examples:
  whyprof report
  whyprof report --open
  whyprof report --format html --no-source -o shared.html
  whyprof report --format json --function 'parse_*'
  whyprof report --thread 'worker-*'";

/// Print what a profile holds
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The profile [default: the newest in this folder]
    file: Option<PathBuf>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t = Format::Text, ignore_case = true)]
    format: Format,
    /// Write the report here instead of to standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Write the HTML report, beside the profile unless -o is given, and show it in $BROWSER or the default browser
    #[arg(long)]
    open: bool,
    /// Leave out the text of source lines
    #[arg(long)]
    no_source: bool,
    /// Show only the stacks through, the calls to, and the gains and paths of this module
    #[arg(long, value_name = "GLOB")]
    module: Vec<String>,
    /// Likewise for a function or a kind of work
    #[arg(long, value_name = "GLOB")]
    function: Vec<String>,
    /// Show only what the threads with this name did
    #[arg(long, value_name = "GLOB")]
    thread: Vec<String>,
    /// Show only the comparisons of this benchmark, configuration or command
    #[arg(long, value_name = "GLOB")]
    benchmark: Vec<String>,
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
    Html,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let path = self.file.map_or_else(|| profile::file::newest_in(Path::new(".")), Ok)?;
        let mut profile = profile::file::import(&path)?;
        profile.calls.iter_mut().for_each(|calls| calls.filter(&self.calls_from, &self.calls_to));
        let Self { module: modules, function: functions, thread: threads, benchmark: benchmarks, .. } = self;
        profile.filter(&profile::Filter { modules, functions, threads, benchmarks });
        if self.no_source {
            profile.forget_source();
        }
        let format = if self.open { Format::Html } else { self.format };
        let rendered = match format {
            Format::Html => report::html::render(profile, !self.no_source),
            Format::Text => report::text::render(&profile, Detail::Full),
            Format::Json => report::json::render(&profile),
            Format::Markdown => report::markdown::render(&profile),
        };
        // Nobody wants a page in a terminal.
        let needs_file = self.open || matches!(format, Format::Html) && std::io::stdout().is_terminal();
        match self.output.or_else(|| needs_file.then(|| path.with_added_extension("html"))) {
            None => output::print(&rendered)?,
            Some(out) => {
                output::store(&out, rendered.as_bytes(), &[&path])?;
                if needs_file {
                    output::tell(&format!("The report is in {}\n", report::text::style::plain(&out.to_string_lossy())));
                }
                if self.open {
                    open(&out)?;
                }
            }
        }
        Ok(0)
    }
}

fn open(page: &Path) -> Result<()> {
    let browser = std::env::var_os("BROWSER").filter(|name| !name.is_empty()).unwrap_or("xdg-open".into());
    let status = std::process::Command::new(&browser).arg(page.canonicalize()?).status();
    anyhow::ensure!(
        status.is_ok_and(|status| status.success()),
        "{} could not show the report. Set BROWSER, or open {} yourself",
        browser.display(),
        page.display()
    );
    Ok(())
}
