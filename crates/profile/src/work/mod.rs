//! What `work` measured: statistics for each kind of work item, by counter.

use crate::histogram::Histogram;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The counter that every run has.
pub const WALL: &str = "wall_ns";

/// The work of one or more runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    /// Wall time is the first.
    pub counters: Vec<Counter>,
    /// By name.
    pub kinds: BTreeMap<String, Kind>,
    /// The threads that had items.
    pub workers: Vec<Worker>,
    /// The least that each timed item adds to the wall time of those around it.
    pub item_cost_ns: f64,
}

/// Something that was read as items began and ended. Its name ends in its unit, unless it is a plain count.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counter {
    /// As `--counter` or the program gives it.
    pub name: String,
    /// Whether it shared a hardware register with others, and so was scaled up.
    pub multiplexed: bool,
}

/// The items of one name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Kind {
    /// How many began. It is exact.
    pub count: u64,
    /// How many had the counters read at both ends.
    pub timed: u64,
    /// How many were left by `longjmp` or the end of their thread, or were still open at the end.
    pub unfinished: u64,
    /// How many lay inside another of this kind.
    pub recursive: u64,
    /// By the kind of the item directly around them: how many, and their wall time.
    pub inside: BTreeMap<String, Share>,
    /// By counter.
    pub figures: BTreeMap<String, Figures>,
}

/// Some items of a kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Share {
    /// How many.
    pub count: u64,
    /// Their wall time.
    pub ns: f64,
}

/// What one counter says of one kind. With sampling, sums are scaled up to all items.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    /// With all that happened inside. An item inside another of its kind is not added again.
    pub total: f64,
    /// Without the items inside.
    pub own: f64,
    /// The least and greatest value of a timed item.
    pub range: Option<(u64, u64)>,
    /// The timed items, each with what is inside it, and weighted by how many it stands for.
    pub values: Histogram,
}

/// A thread, or several that ran one after another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Worker {
    /// The last thread's name. It is empty if that lived too briefly to be seen.
    #[serde(default)]
    pub name: String,
    /// Its process.
    pub pid: u32,
    /// The last thread.
    pub tid: u32,
    /// How many threads.
    pub threads: u32,
    /// The wall time that it spent inside any item.
    pub busy_ns: f64,
    /// By kind.
    pub kinds: BTreeMap<String, Share>,
}

impl std::ops::AddAssign for Share {
    fn add_assign(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.ns += other.ns;
    }
}

impl Figures {
    /// Widens the range to hold `other`.
    pub fn widen(&mut self, other: Option<(u64, u64)>) {
        self.range = self.range.into_iter().chain(other).reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)));
    }

    /// The value below which lies `share` of the items, to within a bucket of the histogram.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        let (least, greatest) = self.range?;
        Some(self.values.quantile(share)?.max(least as f64).min(greatest as f64))
    }
}

impl Kind {
    /// The figures of wall time, if any item was timed.
    pub fn wall(&self) -> Option<&Figures> {
        self.figures.get(WALL)
    }

    fn merge(&mut self, later: Kind) {
        let counts = [&mut self.count, &mut self.timed, &mut self.unfinished, &mut self.recursive];
        for (count, more) in counts.into_iter().zip([later.count, later.timed, later.unfinished, later.recursive]) {
            *count = count.saturating_add(more);
        }
        later.inside.into_iter().for_each(|(outer, share)| *self.inside.entry(outer).or_default() += share);
        for (counter, more) in later.figures {
            let figures = self.figures.entry(counter).or_default();
            figures.total += more.total;
            figures.own += more.own;
            figures.widen(more.range);
            figures.values.add(&more.values, more.values.weight());
        }
    }
}

impl Work {
    /// Adds what `later` measured. A counter that only one of them has covers that one's items alone.
    pub fn merge(&mut self, later: Work) {
        for counter in later.counters {
            match self.counters.iter_mut().find(|known| known.name == counter.name) {
                Some(known) => known.multiplexed |= counter.multiplexed,
                None => self.counters.push(counter),
            }
        }
        later.kinds.into_iter().for_each(|(name, kind)| self.kinds.entry(name).or_default().merge(kind));
        self.workers.extend(later.workers);
        self.item_cost_ns = self.item_cost_ns.max(later.item_cost_ns);
    }

    /// The kinds, those with the greatest total of `counter` first.
    pub fn ranked(&self, counter: &str) -> Vec<(&str, &Kind)> {
        let total = |kind: &Kind| kind.figures.get(counter).map_or(0.0, |figures| figures.total);
        let mut kinds: Vec<_> = self.kinds.iter().map(|(name, kind)| (name.as_str(), kind)).collect();
        kinds.sort_by(|one, other| total(other.1).total_cmp(&total(one.1)).then(other.1.count.cmp(&one.1.count)));
        kinds
    }

    /// The items of all kinds.
    pub fn count(&self) -> u64 {
        self.kinds.values().fold(0, |sum, kind| sum.saturating_add(kind.count))
    }

    /// How much `counter` grew inside any item.
    pub fn total(&self, counter: &str) -> f64 {
        self.kinds.values().filter_map(|kind| kind.figures.get(counter)).fold(0.0, |sum, figures| sum + figures.own)
    }

    /// The busiest worker's time inside items, against the mean of all. There is none for a single worker.
    pub fn imbalance(&self) -> Option<f64> {
        let times = || self.workers.iter().map(|worker| worker.busy_ns);
        let mean = times().sum::<f64>() / self.workers.len() as f64;
        (self.workers.len() > 1 && mean > 0.0).then(|| times().fold(0.0, f64::max) / mean)
    }

    /// By kind, at least how much of its own wall time is the cost of timing the items directly inside it.
    pub fn overheads(&self) -> BTreeMap<&str, f64> {
        let mut overheads = BTreeMap::new();
        for kind in self.kinds.values() {
            let cost = self.item_cost_ns * kind.timed as f64 / kind.count.max(1) as f64;
            for (outer, share) in &kind.inside {
                *overheads.entry(outer.as_str()).or_default() += cost * share.count as f64;
            }
        }
        overheads
    }
}
