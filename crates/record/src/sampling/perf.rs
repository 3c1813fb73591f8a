//! Adds perf samples to the scheduler's ticks, at a rate that their cost allows.
//!
//! Ticks come a few hundred times a second at fixed times. A perf event comes more often and at a period that changes,
//! but each sample costs a timer interrupt, and each context switch of its thread reprograms that timer. In a virtual
//! machine both are dear.

use super::ring::Raw;
use crate::session::State;
use crate::sys::sampling::SamplingEvent;
use layout::samples::Activity;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use std::cell::LazyCell;
use std::collections::HashMap;
use std::io;
use std::time::{Duration, Instant};

/// The share of a thread's time that perf samples may take, and again that its context switches may.
const BUDGET: f64 = 0.01;
/// What the agent's signal handler takes.
const HANDLER_NS: u64 = 2_000;
/// A thread's user time is estimated from perf samples with this weight, and from ticks with the rest.
const PERF_WEIGHT: f64 = 0.6;
/// The period changes after this many samples.
const SAMPLES_PER_PERIOD: u32 = 16;
/// How far a thread may get ahead of `record`.
const SAMPLES_IN_HAND: u32 = 256;
/// A thread is judged each time that it has run for this long.
const VERDICT_NS: u64 = 12_000_000;
/// Ticks are aliased when they miss a thread's time by a quarter, and by this many times their own scatter on top.
const ALIASED_SIGMAS: f64 = 3.0;
const LONGEST_TICK_NS: f64 = 4e6;
/// Such a thread's switches may take this many budgets, since nothing else sees it rightly.
const ALIASED_BUDGETS: f64 = 5.0;
/// The user hears of it once the thread has run for this long.
const NOTABLE_NS: f64 = 2e8;
const MOST_EVENTS: usize = 256;
const IDLE: Duration = Duration::from_secs(2);

/// What one perf sample takes from a thread on this machine.
#[derive(Clone, Copy, Debug)]
pub struct SampleCost {
    /// The interrupts and the signal handler.
    pub ns: u64,
}

impl SampleCost {
    /// Spins for a moment under a perf event and takes the median of the gaps that it leaves.
    /// Fails where perf is denied.
    pub fn measure() -> io::Result<Self> {
        const PERIOD: Duration = Duration::from_micros(150);
        const SAMPLES: u32 = 11;
        let event = SamplingEvent::open(0, PERIOD.as_nanos() as u64)?;
        event.allow(SAMPLES)?;
        let started = Instant::now();
        let (mut gaps, mut last) = (Vec::with_capacity(256), started);
        while last - started < PERIOD * (SAMPLES + 1) {
            let now = Instant::now();
            gaps.extend(Some((now - last).as_nanos() as u64).filter(|&gap| gap > 300));
            last = now;
        }
        gaps.sort_unstable();
        // To send the signal, the kernel interrupts itself a second time.
        Ok(Self { ns: 2 * gaps.iter().nth_back(SAMPLES as usize / 2).unwrap_or(&0) + HANDLER_NS })
    }

    /// The mean time between samples.
    pub fn period_ns(self) -> u64 {
        ((self.ns as f64 / BUDGET) as u64).clamp(500_000, 8_000_000)
    }

    /// Stopping and starting the timer costs about half a sample.
    fn switch_ns(self) -> f64 {
        self.ns as f64 / 2.0
    }
}

struct Thread {
    event: Option<Event>,
    /// Its clock at its first sample, and the time that its ticks have stood for since.
    first_ran_ns: u64,
    ticked_ns: u64,
    /// It runs in step with the ticks, which so see too much or too little of it, and always the same part.
    aliased: bool,
    /// Its clock and its count of blocks at the last verdict.
    judged: (u64, u32),
    seen: Instant,
}

impl Thread {
    /// How much of its user time is estimated from perf samples. Ticks give the rest.
    fn perf_weight(&self) -> f64 {
        match self.event {
            None => 0.0,
            Some(_) if self.aliased => 1.0,
            Some(_) => PERF_WEIGHT,
        }
    }
}

struct Event {
    perf: SamplingEvent,
    cost: SampleCost,
    period_ns: u64,
    samples: u32,
}

/// The perf events of the threads.
pub struct Events {
    /// `None` where perf is denied. A program that ends before any thread's verdict is spared the measuring.
    cost: LazyCell<Option<SampleCost>>,
    threads: HashMap<u32, Thread>,
    /// Each takes a descriptor.
    most: usize,
    random: StdRng,
    swept: Instant,
    resting: bool,
}

impl Events {
    pub fn new(seed: u64) -> Self {
        Self {
            cost: LazyCell::new(|| SampleCost::measure().ok()),
            threads: HashMap::new(),
            most: MOST_EVENTS.min(crate::limits::spare_descriptors()),
            random: StdRng::seed_from_u64(seed),
            swept: Instant::now(),
            resting: false,
        }
    }

    /// The running time that a sample stands for. Every sample helps to tell whether its thread is worth an event.
    pub fn weigh(&mut self, raw: &Raw, state: &State) -> u64 {
        let has_room =
            self.threads.len() < self.most || self.threads.values().filter(|it| it.event.is_some()).count() < self.most;
        let (first_ran_ns, judged) = (raw.ran_ns, (raw.ran_ns, raw.blocks));
        let new = || Thread { event: None, first_ran_ns, ticked_ns: 0, aliased: false, judged, seen: self.swept };
        let thread = self.threads.entry(raw.thread).or_insert_with(new);
        thread.seen = self.swept;
        let weight = if self.resting { 0.0 } else { thread.perf_weight() };
        let ns = match (raw.activity, &mut thread.event) {
            (Activity::Perf, Some(event)) if !self.resting => (event.sampled(&mut self.random) as f64 * weight) as u64,
            (Activity::Tick | Activity::FutexTick, _) => {
                thread.ticked_ns = thread.ticked_ns.saturating_add(raw.ns + raw.kernel_ns);
                (raw.ns as f64 * (1.0 - weight)) as u64 + raw.kernel_ns
            }
            _ => 0,
        };
        // Blocks are not counted while the hooks rest.
        if self.resting {
            thread.judged = judged;
        }
        let ran_ns = raw.ran_ns.saturating_sub(thread.judged.0);
        if ran_ns < VERDICT_NS {
            return ns;
        }
        let blocks = raw.blocks.wrapping_sub(std::mem::replace(&mut thread.judged, judged).1);
        let lifetime_ns = raw.ran_ns.saturating_sub(thread.first_ran_ns) as f64;
        thread.aliased |= (thread.ticked_ns as f64 - lifetime_ns).abs()
            > ALIASED_SIGMAS * (lifetime_ns * LONGEST_TICK_NS).sqrt() + lifetime_ns / 4.0;
        match *self.cost {
            Some(cost) => {
                let load = f64::from(blocks) * cost.switch_ns()
                    / ran_ns as f64
                    / if thread.aliased { ALIASED_BUDGETS } else { 1.0 };
                if load > 2.0 * BUDGET {
                    thread.event = None;
                } else if load < BUDGET && thread.event.is_none() && has_room {
                    thread.event = Event::open(raw.tid as i32, cost, &mut self.random, state);
                }
            }
            None if thread.aliased && lifetime_ns > NOTABLE_NS => state.note(
                "A thread runs in step with the scheduler's ticks, so its samples are lopsided. \
                 Perf samples would mend that: see `whyprof doctor`."
                    .into(),
            ),
            None => {}
        }
        ns
    }

    /// Suspends the events, or lets them go on.
    pub fn rest(&mut self, resting: bool) {
        if std::mem::replace(&mut self.resting, resting) != resting {
            for event in self.threads.values().filter_map(|thread| thread.event.as_ref()) {
                let _ = if resting { event.perf.suspend() } else { event.perf.allow(1) };
            }
        }
    }

    /// Forgets the threads that have ended or gone quiet.
    pub fn close_idle(&mut self) {
        if self.swept.elapsed() > IDLE {
            self.threads.retain(|_, thread| thread.seen == self.swept);
            self.swept = Instant::now();
        }
    }

    pub fn close_all(&mut self) {
        self.threads.clear();
    }
}

fn jittered(cost: SampleCost, random: &mut StdRng) -> u64 {
    (cost.period_ns() as f64 * random.random_range(0.75..1.25)) as u64
}

impl Event {
    /// The thread's id comes from shared memory, and the signal would end a process that has no agent. So the event
    /// is tied to the thread first, and enabled only if that thread's process proves to be one of the run's.
    fn open(tid: i32, cost: SampleCost, random: &mut StdRng, state: &State) -> Option<Self> {
        let period_ns = jittered(cost, random);
        let perf = SamplingEvent::open(Some(tid).filter(|&tid| tid > 0)?, period_ns).ok()?;
        perf.signal(tid, layout::samples::SIGNAL).ok()?;
        state.has_thread(tid).then_some(())?;
        perf.allow(SAMPLES_IN_HAND).ok()?;
        Some(Self { perf, cost, period_ns, samples: 0 })
    }

    /// The time that a sample stands for.
    fn sampled(&mut self, random: &mut StdRng) -> u64 {
        let ns = self.period_ns;
        self.samples += 1;
        if self.samples < SAMPLES_PER_PERIOD {
            return ns;
        }
        (self.samples, self.period_ns) = (0, jittered(self.cost, random));
        let _ = self.perf.set_period(self.period_ns).and_then(|()| self.perf.allow(SAMPLES_PER_PERIOD));
        // A change of period drops the part of the old one that has passed.
        ns + ns / 2
    }
}
