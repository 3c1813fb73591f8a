//! Decides which experiment comes next. It is pure, and repeatable from a seed.
//!
//! Experiments go in pairs between baselines, so each has one next to it and shares both with one other. Targets get
//! them in proportion to the square root of their heat, by apportionment and not by lot. Each deals its speed-ups
//! from shuffled decks, so that a curve fills in as few experiments as it has points.

use super::targets::TargetId;
use profile::causal::RANKING_PERCENT;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use std::collections::BTreeMap;

const BETWEEN_BASELINES: u32 = 2;
const PERCENT_STEP: usize = 5;
/// A target's first experiments all have the speed-up that it is ranked by, and so does every other one after that.
const RANKING_FIRST: usize = 3;
/// The share of experiments that go to any running target, however cold.
const EXPLORATION: f64 = 0.05;
/// How much heat is left after an experiment: the lasting kind weighs a target, and the recent says that it still runs.
const LASTING: f64 = 0.98;
const RECENT: f64 = 0.5;

/// One virtual speed-up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Trial {
    /// A baseline needs none.
    pub target: Option<TargetId>,
    pub percent: u8,
}

#[derive(Default)]
struct Candidate {
    lasting_heat: f64,
    recent_heat: f64,
    tried: u32,
    /// The last is next.
    deck: Vec<u8>,
}

pub struct Planner {
    random: StdRng,
    fixed_percent: Option<u8>,
    candidates: BTreeMap<TargetId, Candidate>,
    since_baseline: u32,
    /// The lasting and the recent heat of a target that gains one with each experiment.
    unit_heat: (f64, f64),
}

impl Planner {
    pub fn new(seed: u64, fixed_percent: Option<u8>) -> Self {
        let (random, since_baseline) = (StdRng::seed_from_u64(seed), BETWEEN_BASELINES);
        Self { random, fixed_percent, candidates: BTreeMap::new(), since_baseline, unit_heat: (1.0, 1.0) }
    }

    /// Notes time spent in `target`, which may be chosen.
    pub fn warm(&mut self, target: TargetId, ns: f64) {
        let candidate = self.candidates.entry(target).or_default();
        candidate.lasting_heat += ns;
        candidate.recent_heat += ns;
    }

    /// Starts afresh with a baseline, when the program has started or has been making no progress.
    pub fn resume(&mut self) {
        self.since_baseline = BETWEEN_BASELINES;
    }

    /// Forgets the heat of what the program did before it made progress.
    pub fn cool(&mut self) {
        self.candidates.values_mut().for_each(|candidate| candidate.recent_heat = 0.0);
    }

    /// The next experiment.
    pub fn next(&mut self) -> Trial {
        let target = if self.since_baseline < BETWEEN_BASELINES { self.choose() } else { None };
        self.since_baseline = if target.is_some() { self.since_baseline + 1 } else { 0 };
        for candidate in self.candidates.values_mut() {
            candidate.lasting_heat *= LASTING;
            candidate.recent_heat *= RECENT;
        }
        self.unit_heat = (self.unit_heat.0 * LASTING + 1.0, self.unit_heat.1 * RECENT + 1.0);
        Trial { target, percent: target.map_or(0, |target| self.deal(target)) }
    }

    /// Puts back the speed-up of an experiment that measured nothing, so that the curve gets no gap.
    pub fn retry(&mut self, trial: Trial) {
        if let Some(candidate) = trial.target.and_then(|target| self.candidates.get_mut(&target)) {
            candidate.deck.push(trial.percent);
        }
    }

    fn choose(&mut self) -> Option<TargetId> {
        let heats = |it: &Candidate| (it.lasting_heat / self.unit_heat.0, it.recent_heat / self.unit_heat.1);
        let still_runs = |it: &Candidate| heats(it).1 > heats(it).0 / 4.0;
        let running: Vec<_> = self.candidates.iter().filter(|(_, candidate)| still_runs(candidate)).collect();
        if self.random.random_bool(EXPLORATION) {
            return running.choose(&mut self.random).map(|(target, _)| **target);
        }
        // The jitter keeps the order from locking on to a rhythm of the program.
        let mut priority =
            |it: &Candidate| heats(it).0.sqrt() / f64::from(it.tried + 2) * self.random.random_range(0.8..1.2);
        let ranked = running.into_iter().map(|(&target, candidate)| (priority(candidate), target));
        ranked.max_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, target)| target)
    }

    fn deal(&mut self, target: TargetId) -> u8 {
        let candidate = self.candidates.entry(target).or_default();
        candidate.tried += 1;
        if candidate.deck.is_empty() {
            let mut levels: Vec<u8> = (0..=100).step_by(PERCENT_STEP).skip(1).collect();
            levels.shuffle(&mut self.random);
            let others = levels.into_iter().filter(|&level| level != RANKING_PERCENT);
            let first = [RANKING_PERCENT].repeat(if candidate.tried == 1 { RANKING_FIRST } else { 0 });
            candidate.deck = others.flat_map(|level| [RANKING_PERCENT, level]).chain(first).collect();
        }
        let dealt = candidate.deck.pop();
        self.fixed_percent.or(dealt).unwrap_or(RANKING_PERCENT)
    }
}

#[cfg(test)]
mod tests;
