//! Runs the experiments: reads samples and counters, and tells the agents what to speed up.

use super::pacer::{Event, POLL, Pacer, Reading};
use super::planner::{Planner, Trial};
use super::scope::Scope;
use super::shares::Shares;
use super::targets::{TargetId, Targets};
use super::{Options, Status};
use crate::sampling::{Doing, Sampler, Stacks};
use crate::session::{Running, State};
use anyhow::Result;
use layout::Stage;
use layout::delays::WHOLE;
use profile::causal::{Causal, Experiment, Point, PointKind};
use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

/// Waiting counts for this much of running when targets are chosen: most of it is idleness.
const WAIT_HEAT: f64 = 0.25;
/// A wait is a target only if it is shorter than this or than two visits. A longer one would be removed in a lump
/// that no experiment is long enough to absorb, and it is not what each visit waits for.
const SHORT_WAIT_NS: f64 = 5e6;

pub struct Lab<'a> {
    state: &'a State,
    epoch: Instant,
    sampler: Sampler,
    stacks: Stacks,
    targets: Targets,
    shares: Shares,
    planner: Planner,
    trial: Trial,
    longest_wait_ns: f64,
    /// Each target's time and samples since the last visit. They count once another shows that progress went on.
    unconfirmed: HashMap<TargetId, (u64, u64)>,
    /// Per point, the visits that go with the confirmed time.
    visits: Vec<u64>,
    series: Vec<Vec<Experiment>>,
    /// The last whole run, until it is known to have succeeded.
    timed_run: Experiment,
}

impl<'a> Lab<'a> {
    pub fn new(state: &'a State, options: &Options) -> Self {
        let seed = options.seed.unwrap_or_else(rand::random);
        let (stacks, shares, trial, unconfirmed, visits, series, timed_run) = Default::default();
        Self {
            state,
            epoch: Instant::now(),
            sampler: Sampler::new(seed),
            targets: Targets::new(Scope::new(&options.binary_scope, &options.source_scope), options.choice.clone()),
            planner: Planner::new(seed, options.fixed_speedup),
            longest_wait_ns: f64::INFINITY,
            stacks,
            shares,
            trial,
            unconfirmed,
            visits,
            series,
            timed_run,
        }
    }

    /// Runs one experiment after another while the program makes progress, until its run is over.
    pub fn experiment_during(&mut self, mut running: Running, show: &mut impl FnMut(Status)) -> Running {
        let mut pacer = Pacer::default();
        pacer.restart(self.read());
        self.series.push(Vec::new());
        loop {
            let stage = running.watch(pacer.poll());
            let reading = self.read();
            self.longest_wait_ns = SHORT_WAIT_NS.max(2.0 * pacer.visit_gap_ns());
            self.absorb_samples();
            if stage == Stage::Waiting {
                pacer.restart(reading);
                continue;
            }
            let (event, progress) = pacer.step(reading);
            if let Some(progress) = progress {
                self.confirm(&progress);
            }
            if stage == Stage::Over {
                break;
            }
            match event {
                Event::None => {}
                Event::Resumed => {
                    self.unconfirmed.clear();
                    self.planner.cool();
                    self.planner.resume();
                    self.begin_next();
                }
                Event::Finished(measured) => {
                    self.keep(measured);
                    self.begin_next();
                }
                Event::Stalled => self.abandon(),
            }
            show(self.status());
        }
        self.abandon();
        self.sampler.stop(self.state);
        running
    }

    /// Makes one whole run an experiment. [`Lab::judge_run`] must follow.
    pub fn time_run(&mut self, launch: impl Fn() -> Result<Running>, show: &mut impl FnMut(Status)) -> Result<Running> {
        let point = self.state.points().counter(PointKind::Throughput, "end-to-end").map_or(0, usize::from);
        self.series.resize_with(1, Vec::new);
        self.begin_next();
        let (before, prepared_before) = (self.read(), self.state.preparing_ns());
        let mut running = launch()?;
        while running.watch(POLL) != Stage::Over {
            self.absorb_samples();
            show(Status { progressing: true, ..self.status() });
        }
        self.timed_run = self.read().since(&before);
        // Only the first run waits for its modules to be analysed.
        self.timed_run.real_ns = self.timed_run.real_ns.saturating_sub(self.state.preparing_ns() - prepared_before);
        self.timed_run.visits[point] = 1;
        self.absorb_samples();
        self.sampler.stop(self.state);
        Ok(running)
    }

    /// Keeps the run that was just timed, if it `succeeded`.
    pub fn judge_run(&mut self, succeeded: bool) {
        let run = std::mem::take(&mut self.timed_run);
        if succeeded {
            self.confirm(&run);
            self.keep(run);
        }
        self.unconfirmed.clear();
        self.begin(Trial::default());
    }

    pub fn finish(self) -> (Causal, profile::stacks::Stacks) {
        let stacks = self.stacks.finish(self.state);
        self.targets.explain(self.state);
        let visits = self.visits.into_iter().chain(std::iter::repeat(0));
        let points = self
            .state
            .points()
            .all()
            .iter()
            .zip(visits)
            .map(|((kind, name), visits)| Point { name: name.clone(), kind: *kind, visits })
            .collect();
        let targets = self.targets.finish(self.series.iter().flatten().filter_map(|experiment| experiment.target));
        (Causal { points, targets, series: self.series }, stacks)
    }

    fn status(&self) -> Status {
        Status { run: 0, experiments: self.series.iter().map(Vec::len).sum(), progressing: !self.visits.is_empty() }
    }

    fn read(&self) -> Reading {
        let (shared, points) = (self.state.shared(), self.state.points().all().len());
        Reading {
            visits: shared.counters[..points].iter().map(|counter| counter.visits.load(Relaxed)).collect(),
            inserted_ns: shared.ledger.inserted_ns.0.load(Relaxed),
            removed_ns: shared.ledger.removed_ns.0.load(Relaxed),
            real_ns: self.epoch.elapsed().as_nanos() as u64,
        }
    }

    fn absorb_samples(&mut self) {
        self.sampler.drain(self.state, |sample| {
            self.stacks.add(sample, self.state);
            let (owners, heat) = match sample.doing {
                Doing::Running => {
                    let owners = self.targets.owners(sample.frames, self.state);
                    self.targets.ran(owners, sample.ns);
                    self.shares.ran(sample.thread, sample.site, owners, sample.ns);
                    (owners, 1.0)
                }
                Doing::WaitingForWorld => {
                    let is_short = sample.ns as f64 <= self.longest_wait_ns;
                    let owners =
                        if is_short { self.targets.owners(sample.frames, self.state) } else { Default::default() };
                    self.shares.waited(sample.site, owners, sample.ns);
                    (owners, WAIT_HEAT)
                }
                Doing::WaitingForThread => return,
            };
            for target in owners.each() {
                let (ns, samples) = self.unconfirmed.entry(target).or_default();
                (*ns, *samples) = (ns.saturating_add(sample.ns), *samples + 1);
            }
            self.targets
                .candidates(owners)
                .each()
                .for_each(|target| self.planner.warm(target, heat * sample.ns as f64));
        });
        self.shares.publish(self.trial.target, &self.state.published().experiment);
    }

    /// Counts the time since the last visit towards the targets' presence.
    fn confirm(&mut self, progress: &Experiment) {
        self.visits.resize(progress.visits.len().max(self.visits.len()), 0);
        self.visits.iter_mut().zip(&progress.visits).for_each(|(total, &more)| *total = total.saturating_add(more));
        for (target, (ns, samples)) in self.unconfirmed.drain() {
            let target = self.targets.get(target);
            (target.present_ns, target.samples) = (target.present_ns.saturating_add(ns), target.samples + samples);
        }
    }

    fn keep(&mut self, measured: Experiment) {
        let Trial { target, percent } = self.trial;
        if percent > 0 && measured.removed_ns == 0 {
            self.planner.retry(self.trial);
        }
        self.series
            .last_mut()
            .into_iter()
            .for_each(|series| series.push(Experiment { target, percent, ..measured.clone() }));
    }

    fn abandon(&mut self) {
        self.planner.retry(self.trial);
        self.begin(Trial::default());
    }

    fn begin_next(&mut self) {
        let trial = self.planner.next();
        self.begin(trial);
    }

    fn begin(&mut self, trial: Trial) {
        let experiment = &self.state.published().experiment;
        self.trial = trial;
        experiment.speedup.store(0, Relaxed);
        experiment.floor_ns.store(self.state.shared().ledger.inserted_ns.0.load(Relaxed), Relaxed);
        self.shares.publish(trial.target, experiment);
        experiment.speedup.store(u64::from(trial.percent) * WHOLE / 100, Relaxed);
    }
}
