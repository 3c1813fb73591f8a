//! Tells the agents how to sample, and scales what they recorded.

use crate::session::State;
use layout::bursts::Bursts;
use layout::pacing::{BURST_NS, BURSTS, FIRST_PATH, GATES, LANES, SPOT_CHECKS, STRAYED};
use layout::samples::TIMER_NS;
use profile::paths::{Batches, Function, Sampling, Start};
use rewrite::Pace;
use rustix::time::{ClockId, clock_getres};
use std::sync::atomic::Ordering::Relaxed;

/// Lanes must be refilled several times in each gap between counted bursts, which pays only in one this long.
const SPREAD_GAP: u64 = 1 << 14;

/// Which of the paths that run are recorded.
#[derive(Clone, Copy, Debug, Default)]
pub enum Sampler {
    /// All.
    #[default]
    Exact,
    /// So many of every so many.
    Counted(Bursts),
    /// Those that begin during one part in this many of a thread's CPU time.
    Timed(u32),
}

impl Sampler {
    pub(super) fn pace(self) -> Pace {
        match self {
            Self::Counted(bursts) if bursts.burst() < bursts.period() => {
                Pace::Counted(if bursts.period() - bursts.burst() >= SPREAD_GAP { LANES } else { 1 })
            }
            Self::Timed(_) => Pace::Timed,
            _ => Pace::Every,
        }
    }

    pub(super) fn publish(self, state: &State) {
        match self {
            Self::Exact => {}
            Self::Counted(bursts) => {
                state.published().path_bursts[0].store(bursts.period(), Relaxed);
                state.published().path_bursts[1].store(bursts.burst(), Relaxed);
            }
            Self::Timed(round) => {
                let tick_ns = clock_getres(ClockId::MonotonicCoarse).tv_nsec as u64;
                state.published().path_burst_ns.store(tick_ns.max(TIMER_NS) / u64::from(round), Relaxed);
                state.published().path_round.store(round, Relaxed);
            }
        }
    }
}

/// The value of counter `index` among `counts`, which are in order.
pub fn counter(counts: &[(usize, u64)], index: usize) -> u64 {
    counts.binary_search_by_key(&index, |it| it.0).map_or(0, |at| counts[at].1)
}

/// Turns what was recorded into estimates.
pub struct Scale<'a> {
    pub sampling: Sampling,
    /// How many paths each recorded one stands for, and a correction to that.
    weight: f64,
    slowdown: f64,
    variance: Box<dyn Fn(usize, u64) -> f64 + Sync + 'a>,
}

impl<'a> Scale<'a> {
    /// There is none for exact counts.
    pub fn new(sampler: Sampler, batches: &'a Batches, counts: &[(usize, u64)]) -> Option<Self> {
        let (sampling, weight, slowdown, longest) = match sampler {
            Sampler::Counted(it) if sampler.pace() != Pace::Every => {
                (Sampling::Counted { period: it.period(), burst: it.burst() }, it.weight(), 1.0, Some(it.burst()))
            }
            Sampler::Timed(round) => {
                let (slowdown, margin) = slowdown(counts);
                let sampling = Sampling::Timed { bursts: counter(counts, BURSTS), common_margin: Some(margin) };
                // Only the time between the bursts goes faster than they do.
                let round = f64::from(round);
                (sampling, round, (1.0 + (round - 1.0) * slowdown) / round, None)
            }
            _ => return None,
        };
        Some(Self { sampling, weight, slowdown, variance: Box::new(batches.variances(longest)) })
    }

    /// Scales `function`, whose counters start at `first`.
    pub fn apply(&self, function: &mut Function, first: usize) {
        for path in function.paths.iter_mut().filter(|path| path.recorded > 0) {
            path.count = (path.recorded as f64 * self.weight * self.slowdown).round() as u64;
            let variance = (self.variance)(first + path.id as usize, path.recorded);
            path.variance = variance * self.weight * (self.weight - 1.0) * self.slowdown.powi(2);
        }
        // Flow is not conserved in a sample, so what was abandoned cannot be told.
        let entered = function.ran().filter(|path| path.start == Start::Entry);
        (function.entries, function.abandoned) = (entered.fold(0, |sum, path| path.count.saturating_add(sum)), 0);
    }
}

/// How much slower than the original the clones are taken to have run, and the share by which that may be off.
/// No run can measure it, since the original counts nothing.
fn slowdown(counts: &[(usize, u64)]) -> (f64, f64) {
    /// What a burst typically loses to cold caches, and to each path.
    const COSTS_NS: [(usize, f64); 2] = [(BURSTS, 8_000.0), (GATES, 0.8)];
    /// Programs and processors differ, and lose up to this many times as much.
    const SPREAD: f64 = 1.75;
    /// The share of their time that the tightest loops typically lose, and lose at most.
    const TIGHTEST: [f64; 2] = [0.4, 0.6];
    let lost_ns: f64 = COSTS_NS.iter().map(|&(index, ns)| ns * counter(counts, index) as f64).sum();
    let lost = (lost_ns / counter(counts, BURST_NS).max(1) as f64).min(TIGHTEST[0]);
    (1.0 / (1.0 - lost), ((1.0 - lost) / (1.0 - (SPREAD * lost).min(TIGHTEST[1])) - 1.0).max(0.05))
}

/// What the user must know of how the sampling went.
pub fn warning(sampler: Sampler, counts: &[(usize, u64)]) -> Option<String> {
    match sampler {
        Sampler::Exact => None,
        Sampler::Counted(bursts) => beats(counts).then(|| {
            format!(
                "--period {} beats against a loop: paths that were checked at random between the bursts differ from \
                 those in them, so the counts are skewed beyond their margins. Choose another period, best a prime.",
                bursts.period()
            )
        }),
        Sampler::Timed(_) => {
            let (bursts, strayed) = (counter(counts, BURSTS), counter(counts, STRAYED));
            (strayed >= 2 && strayed >= bursts / 50).then(|| {
                format!(
                    "{strayed} of {bursts} bursts fell back to the original code before they ended, so the paths that \
                     ran then are undercounted. Exceptions, try blocks, longjmp, coroutines and functions that were \
                     left as they are can do that. --period has no such gaps."
                )
            })
        }
    }
}

/// Whether some path's share of the bursts is far from its share of the spot checks.
fn beats(counts: &[(usize, u64)]) -> bool {
    let mut shares = vec![[0.0; 2]; SPOT_CHECKS];
    for &(index, count) in counts.iter().filter(|it| !(SPOT_CHECKS..FIRST_PATH).contains(&it.0)) {
        shares[index % SPOT_CHECKS][usize::from(index < SPOT_CHECKS)] += count as f64;
    }
    let [recorded, checks] = [0, 1].map(|side| shares.iter().map(|it| it[side]).sum::<f64>());
    // A burst counts as one draw. Six standard errors leave room for thousands of comparisons.
    let differs = |&[in_bursts, checked]: &[f64; 2]| {
        let (one, other) = (in_bursts / recorded, checked / checks);
        let mean = (one + other) / 2.0;
        (one - other).abs() > (6.0 * (2.0 * mean * (1.0 - mean) / checks).sqrt()).max(0.01)
    };
    checks >= 30.0 && shares.iter().any(differs)
}
