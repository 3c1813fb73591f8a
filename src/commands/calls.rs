//! `whyprof calls`

use crate::{bursts, profiling};
use anyhow::Result;
use record::calls::Options;

const EXAMPLES: &str =
    "Every call is counted. Calls of a rare or slow function are all timed, and of a hot and cheap one in
random bursts. With --period, each function's calls are the events.

Examples:
  whyprof calls -- sqlite3 data.db 'select count(*) from log'
  whyprof calls --outliers --delay 5 --duration 30 -- ./server
  whyprof calls --period 1 --burst 1 -- ./time-every-call";

/// Count and time the calls between a program's shared objects
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Watch every call, and keep each function's slowest with their cause
    #[arg(long)]
    outliers: bool,
    /// Also count the calls that a library makes to itself through its PLT or GOT
    #[arg(long)]
    self_calls: bool,
    #[command(flatten)]
    bursts: bursts::Flags,
    #[command(flatten)]
    common: profiling::Flags,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let bursts = self.bursts.check()?;
        let (program, window, mut checkpoints) = self.common.check("calls")?;
        let options = Options { bursts, outliers: self.outliers, self_calls: self.self_calls, window };
        let (profile, last) = record::calls::record(&program, options, &mut checkpoints)?;
        Ok(profiling::conclude(&checkpoints.destination, profile, last, None))
    }
}
