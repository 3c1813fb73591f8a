//! When to stop running.
//!
//! Looking after every run and stopping at the first 95% interval that pleases finds a difference in anything. So the
//! referee looks only after 6, 9, 12, 16, 21... blocks, and each look spends a share of the 5% risk. With the share that
//! is kept for the end of the budget they add up to one, so all the intervals hold together, whichever is reported.

use super::verdict::FEWEST_PAIRS;
use super::{Benchmark, Doubt, End, Sample, Sitting, Verdict};
use crate::interval::CONFIDENCE;
use std::time::Duration;

/// Looks that only a glaring regression passes. Good news waits, since a rare slow path or failure may undo it.
const EARLY_LOOKS: [usize; 2] = [6, 9];
/// From here on, each look comes after a third more blocks than the last.
const FIRST_LOOK: usize = 12;
/// The share of the risk that each early look takes.
const EARLY_SHARE: f64 = 0.04;
/// The share that the other looks take together.
const LOOKS_SHARE: f64 = 0.52;
/// The share that is kept for a sitting that ends without being sure.
const LAST_SHARE: f64 = 1.0 - LOOKS_SHARE - EARLY_LOOKS.len() as f64 * EARLY_SHARE;
/// "Same" waits for this many blocks, in which a slow path that one run in seven takes will have shown itself.
const FEWEST_FOR_SAME: usize = 21;
/// A command that fails this often from the start is given up.
const HOPELESS: usize = 5;

/// When a sitting ends. All counts are per side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rule {
    /// Whether to stop as soon as every verdict is sure.
    pub adaptive: bool,
    /// Neither sureness nor the budget ends it before this many runs.
    pub min_runs: usize,
    /// It ends after this many runs.
    pub max_runs: usize,
    /// It ends after this long.
    pub budget: Duration,
    /// The budget yields until there are this many runs.
    pub runs_despite_budget: usize,
    /// Whether a regression must be confirmed, which may take as many runs again as the limits allow.
    pub confirm: bool,
}

impl Rule {
    /// The most runs per side of one sitting.
    pub const MOST_RUNS: usize = 100_000;

    /// Exactly so many `runs`.
    pub fn fixed(runs: usize) -> Self {
        Self {
            adaptive: false,
            min_runs: runs,
            max_runs: runs,
            budget: Duration::MAX,
            runs_despite_budget: runs,
            confirm: false,
        }
    }

    /// Until sure, or until `budget` is spent. The default budget yields to commands that need longer for a first look.
    pub fn until_sure(budget: Option<Duration>) -> Self {
        Self {
            adaptive: true,
            min_runs: FEWEST_PAIRS,
            runs_despite_budget: if budget.is_some() { FEWEST_PAIRS } else { FIRST_LOOK },
            max_runs: Self::MOST_RUNS,
            budget: budget.unwrap_or(Duration::from_secs(20)),
            confirm: true,
        }
    }

    fn least_runs(&self) -> usize {
        self.min_runs.max(self.runs_despite_budget)
    }

    /// How much of the longest possible sitting is over, as a fraction.
    pub fn progress(&self, runs: usize, elapsed: Duration) -> f64 {
        let of_budget = elapsed.div_duration_f64(self.budget).min(runs as f64 / self.least_runs() as f64);
        of_budget.max(runs as f64 / self.max_runs as f64).min(1.0)
    }
}

/// The share of the risk that goes to the look after so many `blocks`, if one is due. Σ 5/((k+5)(k+6)) = 1 over all k.
fn look_at(blocks: usize) -> Option<f64> {
    let looks = std::iter::successors(Some(FIRST_LOOK), |look| Some(look * 4 / 3));
    let number = looks.take_while(|&look| look <= blocks).position(|look| look == blocks);
    let share = number.map(|k| LOOKS_SHARE * 5.0 / ((k + 5) * (k + 6)) as f64);
    share.or(EARLY_LOOKS.contains(&blocks).then_some(EARLY_SHARE))
}

/// The share of the risk that the interval at the end of `sitting` may take.
pub(super) fn share_of_risk(sitting: &Sitting) -> f64 {
    match look_at(sitting.blocks.len()) {
        _ if !sitting.adaptive => 1.0,
        Some(share) if sitting.end == End::Sure => share,
        _ => LAST_SHARE,
    }
}

/// Gathers the blocks of one sitting, and says when there are enough.
#[derive(Debug)]
pub struct Referee {
    rule: Rule,
    benchmark: Benchmark,
    /// The block at which a limit was reached, and which limit.
    full_time: Option<(usize, End)>,
}

impl Referee {
    /// Opens the one sitting of `benchmark`.
    pub fn new(rule: Rule, benchmark: Benchmark) -> Self {
        let sitting = Sitting {
            blocks: Vec::new(),
            adaptive: rule.adaptive,
            end: End::Interrupted,
            confirms: rule.confirm,
            fresh_from: Default::default(),
        };
        Self { rule, benchmark: Benchmark { sittings: vec![sitting], ..benchmark }, full_time: None }
    }

    /// Takes a block that ended `elapsed` after the first began, and says whether another is needed.
    pub fn wants_more(&mut self, block: Vec<Sample>, elapsed: Duration) -> bool {
        self.sitting().blocks.push(block);
        let end = self.end(elapsed);
        self.sitting().end = end.unwrap_or(End::Interrupted);
        end.is_none()
    }

    /// Whether the runs now being made are to confirm a regression.
    pub fn confirming(&self) -> bool {
        self.full_time.is_some()
    }

    /// All that was gathered.
    pub fn finish(self) -> Benchmark {
        self.benchmark
    }

    fn sitting(&mut self) -> &mut Sitting {
        &mut self.benchmark.sittings[0]
    }

    fn end(&mut self, elapsed: Duration) -> Option<End> {
        let (rule, blocks) = (self.rule, self.benchmark.runs());
        if rule.adaptive && self.full_time.is_none() {
            if blocks == HOPELESS && self.benchmark.total_failure().is_some() {
                return Some(End::Failing);
            }
            if look_at(blocks).is_some() && blocks >= rule.min_runs {
                self.sitting().end = End::Sure;
                if (1..self.benchmark.sides.len()).all(|side| self.sure(side)) {
                    return Some(End::Sure);
                }
            }
            if look_at(blocks).is_some() || blocks == FEWEST_PAIRS {
                self.suspect();
            }
        }
        let out_of_time = (blocks >= rule.least_runs() && elapsed >= rule.budget).then_some(End::Budget);
        let reached = (blocks >= rule.max_runs).then_some(End::Runs).or(out_of_time);
        self.full_time = self.full_time.or(reached.map(|end| (blocks, end)));
        let (since, end) = self.full_time?;
        let overtime = blocks - since;
        if !rule.confirm || overtime >= since.max(FEWEST_PAIRS) {
            return Some(end);
        }
        if overtime % since.div_ceil(8) != 0 {
            return None;
        }
        self.sitting().end = end;
        self.suspect();
        let waits = |side| self.benchmark.comparison(side).doubt == Some(Doubt::Unconfirmed);
        (!(1..self.benchmark.sides.len()).any(waits)).then_some(end)
    }

    /// A suspicion is never reported, so it spends none of the risk.
    fn suspect(&mut self) {
        let blocks = self.benchmark.runs();
        for side in 1..self.benchmark.sides.len() {
            if !self.sitting().fresh_from.contains_key(&side)
                && self.benchmark.comparison_at(side, 1.0 - CONFIDENCE).doubt == Some(Doubt::Unconfirmed)
            {
                self.sitting().fresh_from.insert(side, blocks);
            }
        }
    }

    fn sure(&self, side: usize) -> bool {
        let comparison = self.benchmark.comparison(side);
        match comparison.verdict {
            Verdict::Faster => comparison.pairs >= FIRST_LOOK,
            Verdict::Same => comparison.pairs >= FEWEST_FOR_SAME,
            // It must be known, too, on which side of the limit it lies.
            Verdict::Slower => self.benchmark.criterion.limit.zip(comparison.interval).is_none_or(|(limit, ratio)| {
                let cost = self.benchmark.cost(ratio.map(f64::ln));
                !(cost.low..cost.high).contains(&limit.ln_1p())
            }),
            // More runs cure neither of these.
            Verdict::Inconclusive => {
                self.benchmark.runs() >= FIRST_LOOK
                    && matches!(comparison.doubt, Some(Doubt::Failures | Doubt::NotPositive))
            }
        }
    }
}
