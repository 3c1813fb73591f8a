//! The flags of the burst sampler.

use anyhow::Result;
use record::calls::Bursts;

/// The flags of every command that can record a part of its events.
#[derive(clap::Args)]
#[group(id = "bursts")]
pub struct Flags {
    /// Of every N events of a thread, record the first --burst
    #[arg(long, value_name = "N")]
    period: Option<u64>,
    /// Record this many consecutive events of every --period [default: 1]
    #[arg(long, value_name = "M", requires = "period")]
    burst: Option<u64>,
}

impl Flags {
    /// The sampler, if one was asked for.
    pub fn check(&self) -> Result<Option<Bursts>> {
        Ok(self.period.map(|period| Bursts::new(period, self.burst.unwrap_or(1))).transpose()?)
    }
}
