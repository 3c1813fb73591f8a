//! Decides which experiment comes next. It is pure, and repeatable from a seed.
//!
//! Experiments go in pairs between baselines, so each has one next to it and shares both with one other. Targets get
//! them in proportion to the square root of their heat, by apportionment and not by lot. Each deals its speed-ups
//! from shuffled decks, so that a curve fills in as few experiments as it has points.
//!
//! The results steer too. A target that cannot gain much gets fewer experiments, and one experiment on a function
//! rules out all its lines. So does one that plainly helps, which leaves most to the small gains that take many
//! experiments to prove. Once a curve is whole, the speed-ups near its knee come more often.

mod lessons;

use super::targets::TargetId;
use lessons::{Lessons, Yardstick};
use profile::causal::{Experiment, RANKING_PERCENT};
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

/// A target is ruled out when it surely gains less than this.
const WORTHWHILE: f64 = 0.02;
/// A gain is plain when it has been tried this often and is this many times its reach.
const PLAIN_TRIES: u32 = 6;
const PLAIN_REACHES: f64 = 10.0;
/// The factors on the priority of a target that is ruled out, of one whose gain is plain, and of one that seems
/// worthwhile and is not plain yet.
const RULED_OUT: f64 = 0.15;
const PLAIN: f64 = 0.5;
const PROMISING: f64 = 2.0;
/// Every so many baselines are followed by a stretch in which the hooks rest.
const BASELINES_PER_REST: u32 = 8;

/// One virtual speed-up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Trial {
    /// A baseline needs none.
    pub target: Option<TargetId>,
    pub percent: u8,
    /// It is a stretch in which the hooks rest.
    pub undisturbed: bool,
}

#[derive(Default)]
struct Candidate {
    lasting_heat: f64,
    recent_heat: f64,
    /// The target that it is a part of, and cannot gain more than.
    whole: Option<TargetId>,
    lessons: Lessons,
    tried: u32,
    /// The last is next.
    deck: Vec<u8>,
}

pub struct Planner {
    random: StdRng,
    fixed_percent: Option<u8>,
    candidates: BTreeMap<TargetId, Candidate>,
    since_baseline: u32,
    /// The baselines since the last rest, if there are to be any.
    since_rest: Option<u32>,
    yardstick: Yardstick,
    /// The lasting and the recent heat of a target that gains one with each experiment.
    unit_heat: (f64, f64),
}

impl Planner {
    /// With `rests`, undisturbed stretches are planned too.
    pub fn new(seed: u64, fixed_percent: Option<u8>, rests: bool) -> Self {
        let (random, since_baseline) = (StdRng::seed_from_u64(seed), BETWEEN_BASELINES);
        let (candidates, yardstick) = Default::default();
        Self {
            random,
            fixed_percent,
            candidates,
            since_baseline,
            since_rest: rests.then_some(0),
            yardstick,
            unit_heat: (1.0, 1.0),
        }
    }

    /// Notes time spent in `target`, which may be chosen and may be a part of a `whole`.
    pub fn warm(&mut self, target: TargetId, whole: Option<TargetId>, ns: f64) {
        let candidate = self.candidates.entry(target).or_default();
        candidate.whole = whole;
        candidate.lasting_heat += ns;
        candidate.recent_heat += ns;
    }

    /// Starts afresh when the program has begun to make progress: with a baseline, and with what runs from now on.
    pub fn resume(&mut self) {
        self.since_baseline = BETWEEN_BASELINES;
        self.candidates.values_mut().for_each(|candidate| candidate.recent_heat = 0.0);
    }

    /// The next experiment.
    pub fn next(&mut self) -> Trial {
        if let Some(since_rest) = self.since_rest.as_mut().filter(|_| self.since_baseline == 0) {
            *since_rest = (*since_rest + 1) % BASELINES_PER_REST;
            if *since_rest == 0 {
                self.since_baseline = BETWEEN_BASELINES;
                return Trial { undisturbed: true, ..Trial::default() };
            }
        }
        let target = if self.since_baseline < BETWEEN_BASELINES { self.choose() } else { None };
        self.since_baseline = if target.is_some() { self.since_baseline + 1 } else { 0 };
        for candidate in self.candidates.values_mut() {
            candidate.lasting_heat *= LASTING;
            candidate.recent_heat *= RECENT;
        }
        self.unit_heat = (self.unit_heat.0 * LASTING + 1.0, self.unit_heat.1 * RECENT + 1.0);
        Trial { target, percent: target.map_or(0, |target| self.deal(target)), undisturbed: false }
    }

    /// Takes in the result of the last experiment.
    pub fn learn(&mut self, experiment: &Experiment) {
        let Experiment { target, percent, .. } = *experiment;
        if experiment.is_baseline() {
            self.yardstick.learn(experiment);
        } else if experiment.removed_ns == 0 {
            self.retry(Trial { target, percent, undisturbed: false });
        } else if let Some(candidate) = target.and_then(|target| self.candidates.get_mut(&target)) {
            candidate.lessons.learn(experiment, &self.yardstick);
        }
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
        let bounds = |it: &Candidate| it.lessons.bounds(&self.yardstick);
        let promise = |it: &Candidate| {
            let whole = it.whole.and_then(|whole| self.candidates.get(&whole));
            let most =
                [Some(it), whole].into_iter().flatten().filter_map(bounds).map(|(_, most)| most).fold(1.0, f64::min);
            match bounds(it).map(|(least, most)| (least.midpoint(most), (most - least) / 2.0)) {
                _ if most < WORTHWHILE => RULED_OUT,
                Some((gain, reach)) if it.tried >= PLAIN_TRIES && gain > PLAIN_REACHES * reach => PLAIN,
                Some((WORTHWHILE.., _)) => PROMISING,
                _ => 1.0,
            }
        };
        // The jitter keeps the order from locking on to a rhythm of the program.
        let mut priority = |it: &Candidate| {
            promise(it) * heats(it).0.sqrt() / f64::from(it.tried + 2) * self.random.random_range(0.8..1.2)
        };
        let ranked = running.into_iter().map(|(&target, candidate)| (priority(candidate), target));
        ranked.max_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, target)| target)
    }

    fn deal(&mut self, target: TargetId) -> u8 {
        let candidate = self.candidates.entry(target).or_default();
        candidate.tried += 1;
        if candidate.deck.is_empty() {
            let mut levels: Vec<u8> = (0..=100).step_by(PERCENT_STEP).skip(1).collect();
            if let Some(knee) = candidate.lessons.knee() {
                let near = levels
                    .iter()
                    .copied()
                    .filter(|&level| (f64::from(level) - knee).abs() <= 1.5 * PERCENT_STEP as f64);
                levels.extend(near.collect::<Vec<u8>>().repeat(2));
            }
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
