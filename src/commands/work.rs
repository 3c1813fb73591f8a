//! `whyprof work`

use crate::{bursts, profiling};
use anyhow::Result;
use record::work::{Counter, Options};

const EXAMPLES: &str = "Each call of a chosen function is a work item, and so is each span of the program's markers.
Counts are exact. With --period, each kind's items are the events.

Examples:
  whyprof work --function sqlite3_step -- sqlite3 data.db 'select count(*) from log'
  whyprof work --function 'gc::*::run' --counter cpu_ns --counter allocations -- ./runtime
  whyprof work --counter page_faults --period 100 --delay 5 -- ./server-with-spans";

/// Measure each kind of work: how many, how long, and at what cost
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Make each call of the matching functions an item. Namespaces and generic arguments may be left out
    #[arg(short, long, value_name = "GLOB")]
    function: Vec<String>,
    /// Seek functions only in the modules with this file name [default: all, but wildcards pass the C and C++ runtimes by]
    #[arg(short, long, value_name = "GLOB", requires = "function")]
    module: Vec<String>,
    /// Keep the instances of a generic function apart
    #[arg(long, requires = "function")]
    instances: bool,
    /// Beside wall time, read cpu_ns, descheduled_ns, page_faults, context_switches, allocations, allocated_bytes, or
    /// a perf event such as cycles
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    counter: Vec<Counter>,
    #[command(flatten)]
    bursts: bursts::Flags,
    #[command(flatten)]
    common: profiling::Flags,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let bursts = self.bursts.check()?;
        let (mut program, window, mut checkpoints) = self.common.check("work")?;
        program.keep(&self.module);
        let Self { function: functions, module: modules, instances, counter: counters, .. } = self;
        let options = Options { functions, modules, instances, counters, bursts, window };
        let (profile, last, mistake) = record::work::record(&program, &options, &mut checkpoints)?;
        Ok(profiling::conclude(&checkpoints.destination, profile, last, mistake))
    }
}
