//! `whyprof paths`

use crate::{bursts, profiling};
use anyhow::{Context, Result};
use record::paths::{Options, Sampler};
use std::path::PathBuf;

const EXAMPLES: &str = "Examples:
  whyprof paths -- ./parser input.txt
  whyprof paths --module 'libsqlite3*' -- sqlite3 test.db .dump
  whyprof paths --function 'parse_*' -- ./parser input.txt
  whyprof paths --period 65536 --burst 200 -- ./parser input.txt
  whyprof paths --sample --delay 5 --duration 30 -- ./server";

/// Count how often each path through each function runs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Profile the executables and libraries with this file name or soname [default: executables]
    #[arg(long, value_name = "GLOB")]
    module: Vec<String>,
    /// Profile only these functions, with longer paths, and list those that never ran
    #[arg(long, value_name = "GLOB")]
    function: Vec<String>,
    /// Make counting cheapest on the paths that were hot in this profile [default: in an earlier run]
    #[arg(long, value_name = "FILE")]
    tune: Option<PathBuf>,
    /// Take nothing from earlier runs. Tuning changes only the speed, never a count
    #[arg(long, conflicts_with = "tune")]
    no_tune: bool,
    /// Count only in timed bursts, and run the program's own code between them
    #[arg(long, conflicts_with = "period")]
    sample: bool,
    /// With --sample, count during one part in N of each thread's CPU time
    #[arg(long, value_name = "N", requires = "sample", default_value_t = 32, value_parser = clap::value_parser!(u32).range(2..))]
    ticks: u32,
    #[command(flatten)]
    bursts: bursts::Flags,
    #[command(flatten)]
    common: profiling::Flags,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let read = |path: PathBuf| {
            let paths = profile::file::read(&path)?.paths;
            paths.with_context(|| {
                format!("{} holds no paths. Give --tune a profile from `whyprof paths`", path.display())
            })
        };
        let earlier = self.tune.map(read).transpose()?.unwrap_or_default();
        let counted = self.bursts.check()?.map_or(Sampler::Exact, Sampler::Counted);
        let sampler = if self.sample { Sampler::Timed(self.ticks) } else { counted };
        let (mut program, window, mut checkpoints) = self.common.check("paths")?;
        program.keep(&self.module);
        let learns = !self.no_tune;
        let options = Options { modules: self.module, functions: self.function, earlier, learns, sampler, window };
        let recorded = record::paths::record(&program, options, &mut checkpoints)?;
        Ok(profiling::conclude(&checkpoints.destination, recorded.profile, recorded.last, recorded.mistake))
    }
}
