//! What the samples show: where the time goes, how present each target is, and its share of each kind of segment.

use super::Options;
use super::attribution::Attribution;
use super::held::Held;
use super::planner::Planner;
use super::scope::Scope;
use super::shares::Shares;
use super::targets::{Owners, TargetId};
use crate::sampling::{Doing, Sampler, Stacks};
use crate::session::State;
use profile::causal::{Causal, Experiment};
use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;

/// Waiting counts for this much of running when targets are chosen: most of it is idleness.
const WAIT_HEAT: f64 = 0.25;

pub struct Evidence<'a> {
    state: &'a State,
    pub sampler: Sampler,
    stacks: Stacks,
    held: Held,
    attribution: Attribution,
    shares: Shares,
    /// A longer wait is no target.
    pub longest_wait_ns: f64,
    /// Each target's time and samples since the last visit. They count once another shows that progress went on.
    unconfirmed: HashMap<TargetId, (u64, u64)>,
    /// The same for the time in futex calls, and all of that which counts.
    futex_ns: (u64, u64),
}

impl<'a> Evidence<'a> {
    pub fn new(state: &'a State, options: &Options, seed: u64) -> Self {
        let scope = Scope::new(&options.binary_scope, &options.source_scope);
        let (stacks, shares, unconfirmed, futex_ns) = Default::default();
        let attribution = Attribution::new(scope, options.choice.clone());
        Self {
            state,
            sampler: Sampler::new(seed),
            stacks,
            held: Held::default(),
            attribution,
            shares,
            longest_wait_ns: f64::INFINITY,
            unconfirmed,
            futex_ns,
        }
    }

    /// Takes in the new samples, and tells `planner` which targets ran.
    pub fn absorb(&mut self, planner: &mut Planner) {
        // While the hooks rest, segments are not told apart.
        let has_sites = self.state.published().experiment.resting.load(Relaxed) == 0;
        self.sampler.drain(self.state, |sample| {
            self.stacks.add(sample, self.state);
            let (running, ns) = (sample.doing.runs(), sample.ns);
            let may_be_target = !self.held.takes(sample, self.state)
                && (running || sample.doing == Doing::WaitingForWorld && ns as f64 <= self.longest_wait_ns);
            let owners =
                if may_be_target { self.attribution.owners(sample.frames, self.state) } else { Owners::default() };
            if running && has_sites {
                self.shares.ran(sample.thread, sample.site, owners, ns);
            } else if sample.doing == Doing::WaitingForWorld {
                self.shares.waited(sample.site, owners, ns);
            }
            self.futex_ns.0 = self.futex_ns.0.saturating_add(if sample.doing == Doing::RunningFutex { ns } else { 0 });
            let targets = &mut self.attribution.targets;
            targets.book(owners, ns, running);
            for target in owners.each() {
                let (total_ns, samples) = self.unconfirmed.entry(target).or_default();
                (*total_ns, *samples) = (total_ns.saturating_add(ns), *samples + 1);
                if targets.is_candidate(target) {
                    planner.warm(target, targets.whole(target), ns as f64 * if running { 1.0 } else { WAIT_HEAT });
                }
            }
        });
    }

    /// Tells the agents the shares of `target`.
    pub fn publish(&mut self, target: Option<TargetId>) {
        self.shares.publish(target, &self.state.published().experiment);
    }

    /// Counts the time since the last call towards the targets' presence, if the program was `progressing`.
    pub fn settle(&mut self, progressing: bool) {
        self.held.is_decided |= progressing;
        let futex_ns = std::mem::take(&mut self.futex_ns.0);
        self.futex_ns.1 = self.futex_ns.1.saturating_add(if progressing { futex_ns } else { 0 });
        for (target, (ns, samples)) in self.unconfirmed.drain().filter(|_| progressing) {
            let target = self.attribution.targets.get(target);
            (target.present_ns, target.samples) = (target.present_ns.saturating_add(ns), target.samples + samples);
        }
    }

    /// Books the samples of the launchers that turned out to be the subject. No more runs may follow.
    pub fn release_held(&mut self) {
        for (frames, ns) in std::mem::take(&mut self.held).release(self.state) {
            let owners = self.attribution.owners(&frames, self.state);
            self.attribution.targets.book(owners, ns, true);
        }
    }

    /// The profile of these experiments, without its points.
    pub fn sum_up(&mut self, series: Vec<Vec<Experiment>>) -> (Causal, profile::stacks::Stacks) {
        let stacks = self.stacks.so_far(self.state);
        self.attribution.explain(self.state);
        let targets = self.attribution.targets.so_far(series.iter().flatten().filter_map(|it| it.target));
        let builds =
            self.attribution.sampled(self.state).map(|module| (module.name(), module.elf.identity())).collect();
        (Causal { targets, series, builds, futex_ns: self.futex_ns.1, ..Causal::default() }, stacks)
    }
}
