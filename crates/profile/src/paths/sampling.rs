//! How paths were sampled, and how far their counts can be trusted.

use super::{Module, Path, Paths};
use serde::{Deserialize, Serialize};

/// How many standard errors hold 95% of a normal distribution.
pub(super) const NORMAL_REACH: f64 = 1.96;

/// A way to record only some of the paths that run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sampling {
    /// The first `burst` paths of every `period` in each thread.
    Counted {
        /// Paths from the start of one burst to the start of the next.
        period: u64,
        /// Paths in a burst. It is less than `period`.
        burst: u64,
    },
    /// Bursts at moments of each thread's CPU time.
    Timed {
        /// How many there were.
        bursts: u64,
    },
}

impl Paths {
    /// Whether any count is an estimate.
    pub fn is_sampled(&self) -> bool {
        self.modules.iter().any(Module::is_sampled)
    }
}

impl Module {
    /// Whether its counts are estimates. A path that is not listed may then have run all the same.
    pub fn is_sampled(&self) -> bool {
        !self.sampling.is_empty()
    }

    /// Notes that some of its counts were sampled in this way.
    pub(super) fn add_sampling(&mut self, later: Sampling) {
        for ours in &mut self.sampling {
            match (ours, later) {
                (Sampling::Timed { bursts }, Sampling::Timed { bursts: more }) => {
                    return *bursts = bursts.saturating_add(more);
                }
                (ours, later) if *ours == later => return,
                _ => {}
            }
        }
        self.sampling.push(later);
    }
}

impl Path {
    /// How far sampling may have put `count` from the truth, at 95% confidence.
    pub fn margin(&self) -> f64 {
        NORMAL_REACH * self.variance.max(0.0).sqrt()
    }
}
