//! Runs the experiments: reads the counters, and tells the agents what to speed up.

use super::evidence::Evidence;
use super::pacer::{Event, POLL, Pacer, Reading};
use super::planner::{Planner, Trial};
use super::{Options, Status, latency};
use crate::session::{Checkpoints, Running, State};
use anyhow::Result;
use layout::Stage;
use layout::delays::WHOLE;
use profile::causal::{Causal, Experiment, Point, PointKind};
use profile::{Profile, Run};
use rustix::time::{ClockId, clock_gettime};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

/// A wait is a target only if it is shorter than this or than two visits. A longer one would be removed in a lump
/// that no experiment is long enough to absorb, and it is not what each visit waits for.
const SHORT_WAIT_NS: f64 = 5e6;

pub struct Lab<'a> {
    state: &'a State,
    evidence: Evidence<'a>,
    planner: Planner,
    trial: Trial,
    /// Per point, the visits that go with the targets' presence.
    visits: Vec<u64>,
    series: Vec<Vec<Experiment>>,
    /// The last whole run, until it is known to have succeeded.
    timed_run: Experiment,
    /// See [`latency::unended`].
    unended: Vec<u64>,
}

/// How long the processor's `pause` instruction takes, in picoseconds.
fn spin_ps() -> u64 {
    let thousand = |_| {
        let began = Instant::now();
        (0..1000).for_each(|_| std::hint::spin_loop());
        began.elapsed().as_nanos() as u64
    };
    (0..3).map(thousand).min().unwrap_or(0)
}

impl<'a> Lab<'a> {
    pub fn new(state: &'a State, options: &Options) -> Self {
        let seed = options.seed.unwrap_or_else(rand::random);
        state.published().experiment.spin_ps.store(spin_ps(), Relaxed);
        let planner = Planner::new(seed, options.fixed_speedup, !options.end_to_end);
        let (trial, visits, series, timed_run, unended) = Default::default();
        Self {
            state,
            evidence: Evidence::new(state, options, seed),
            planner,
            trial,
            visits,
            series,
            timed_run,
            unended,
        }
    }

    /// Comes before each run, in which the requests that earlier ones left in flight must not count.
    pub fn clear_bench(&mut self) {
        self.unended = latency::unended(self.state);
    }

    /// Runs one experiment after another while the program makes progress, until its run is over.
    /// The `earlier` runs go into checkpoints with it.
    pub fn experiment_during(
        &mut self,
        mut running: Running,
        earlier: &[Run],
        checkpoints: &mut Checkpoints,
        show: &mut impl FnMut(Status),
    ) -> Running {
        let mut pacer = Pacer::default();
        pacer.restart(self.read());
        self.series.push(Vec::new());
        let mut between_experiments = false;
        loop {
            if between_experiments && checkpoints.is_due() {
                // No experiment may share the cores with this.
                let trial = self.trial;
                self.begin(Trial::default());
                checkpoints.offer(self.state, || self.profile([earlier, &[running.so_far()]].concat()));
                self.begin(trial);
                pacer.postpone(self.read());
            }
            let stage = running.watch(pacer.poll());
            let reading = self.read();
            self.evidence.longest_wait_ns = SHORT_WAIT_NS.max(2.0 * pacer.visit_gap_ns());
            self.absorb_samples();
            between_experiments = stage == Stage::Measuring;
            show(self.status());
            if stage == Stage::Waiting || (stage == Stage::Measuring && self.state.shared().gate.is_stopped()) {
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
            between_experiments = event != Event::None || !pacer.is_experimenting();
            match event {
                Event::None => {}
                Event::Resumed => {
                    self.evidence.settle(false);
                    self.planner.resume();
                    self.begin_next();
                }
                Event::Finished(measured) => {
                    self.keep(measured);
                    self.begin_next();
                }
                Event::Stalled => self.abandon(),
            }
        }
        self.abandon();
        self.evidence.sampler.stop(self.state);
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
        self.evidence.sampler.stop(self.state);
        Ok(running)
    }

    /// Keeps the run that was just timed, if it `counts`. Otherwise a baseline comes next.
    pub fn judge_run(&mut self, counts: bool) {
        let run = std::mem::take(&mut self.timed_run);
        if counts {
            self.confirm(&run);
            self.keep(run);
        } else {
            self.planner.resume();
        }
        self.evidence.settle(false);
        self.begin(Trial::default());
    }

    /// As [`Lab::profile`], once these are all the `runs`.
    pub fn finish(mut self, runs: Vec<Run>) -> Profile {
        self.evidence.release_held();
        self.profile(runs)
    }

    /// What these `runs` have shown so far.
    pub fn profile(&mut self, runs: Vec<Run>) -> Profile {
        let named = self.state.points().all().to_vec();
        let point = |(index, (kind, name))| {
            let visits = self.visits.get(index).copied().unwrap_or(0);
            Point { name, kind, visits, timed: latency::is_timed(self.state, index, &self.series) }
        };
        let points = named.into_iter().enumerate().map(point).collect();
        let (causal, stacks) = self.evidence.sum_up(self.series.clone());
        let causal = Some(Causal { points, outside_connections: self.state.shared().ports.outsiders(), ..causal });
        Profile { runs, causal, stacks, notes: self.state.notes(), ..Profile::default() }
    }

    fn status(&self) -> Status {
        Status { run: 0, experiments: self.series.iter().map(Vec::len).sum(), progressing: !self.visits.is_empty() }
    }

    fn read(&self) -> Reading {
        let (shared, points) = (self.state.shared(), self.state.points().all().len());
        // The agents stamp visits by this clock.
        let now = clock_gettime(ClockId::Monotonic);
        let (real_ns, inserted_ns) =
            (now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64, shared.ledger.inserted_ns.0.load(Relaxed));
        Reading {
            visits: super::progress::visits(self.state, points),
            in_flight: latency::read(self.state, points, &self.unended, real_ns.wrapping_sub(inserted_ns)),
            removed_ns: shared.ledger.removed_ns.0.load(Relaxed),
            deadlines: shared.ledger.deadlines.0.load(Relaxed),
            inserted_ns,
            real_ns,
        }
    }

    fn absorb_samples(&mut self) {
        self.evidence.absorb(&mut self.planner);
        self.evidence.publish(self.trial.target);
    }

    /// Counts the time since the last visit towards the targets' presence. While the hooks rest, waits are not seen.
    fn confirm(&mut self, progress: &Experiment) {
        self.evidence.settle(!self.trial.undisturbed);
        self.visits.resize(progress.visits.len().max(self.visits.len()), 0);
        for (total, &more) in self.visits.iter_mut().zip(&progress.visits).filter(|_| !self.trial.undisturbed) {
            *total = total.saturating_add(more);
        }
    }

    fn keep(&mut self, measured: Experiment) {
        let Trial { target, percent, undisturbed } = self.trial;
        let experiment = Experiment { target, percent, undisturbed, ..measured };
        self.planner.learn(&experiment);
        if let Some(series) = self.series.last_mut() {
            series.push(experiment);
        }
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
        experiment.resting.store(trial.undisturbed.into(), Relaxed);
        self.evidence.sampler.rest(trial.undisturbed);
        self.evidence.publish(trial.target);
        experiment.speedup.store(u64::from(trial.percent) * WHOLE / 100, Relaxed);
    }
}
