//! How paths were sampled, and how far their counts can be trusted.

use super::{Module, Path, Paths};
use crate::interval::NORMAL_REACH;
use serde::{Deserialize, Serialize};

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
        /// Code runs slower in a burst, by a factor that can only be estimated. This is the share by which all counts
        /// may be off together for that. Without it they were not corrected, and read low.
        #[serde(default)]
        common_margin: Option<f64>,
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
                (Sampling::Timed { bursts, common_margin }, Sampling::Timed { bursts: more, common_margin: other }) => {
                    *common_margin = common_margin.zip(other).map(|(one, other)| one.max(other));
                    return *bursts = bursts.saturating_add(more);
                }
                (ours, later) if *ours == later => return,
                _ => {}
            }
        }
        self.sampling.push(later);
    }

    /// How far sampling may have put the count of one of its paths from the truth, at 95% confidence.
    pub fn margin(&self, path: &Path) -> f64 {
        let common = self.sampling.iter().find_map(|sampling| match *sampling {
            Sampling::Timed { common_margin, .. } => common_margin,
            Sampling::Counted { .. } => None,
        });
        // A burst slows some code more than other code, so a path's own slowdown is as unsure again as the common one.
        let slowdown = std::f64::consts::SQRT_2 * common.unwrap_or(0.0);
        (NORMAL_REACH * path.variance.max(0.0).sqrt()).hypot(slowdown * path.count as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::paths::{End, Start};

    #[test]
    fn only_timed_margins_allow_for_the_slowdown_of_bursts() {
        let (start, end) = (Start::Entry, End::Return);
        let path = Path { id: 0, start, blocks: vec![0], end, recorded: 30, count: 1000, variance: 2500.0 };
        let margin = |sampling| Module { sampling: vec![sampling], ..Module::default() }.margin(&path).round();
        assert_eq!(margin(Sampling::Counted { period: 100, burst: 3 }), 98.0);
        assert_eq!(margin(Sampling::Timed { bursts: 9, common_margin: None }), 98.0);
        assert_eq!(margin(Sampling::Timed { bursts: 9, common_margin: Some(0.1) }), 172.0);
    }
}
