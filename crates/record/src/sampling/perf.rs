//! Adds perf samples to the scheduler's ticks, at a rate that their cost allows.
//!
//! Ticks come a few hundred times a second at fixed times. A perf event comes more often and at a period that changes,
//! but each sample costs a timer interrupt, and each context switch of its thread reprograms that timer. In a virtual
//! machine both are dear.

use super::ring::Raw;
use crate::session::State;
use crate::sys::sampling::SamplingEvent;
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
/// A thread's switches are judged over this many ticks.
const TICKS_PER_VERDICT: u32 = 4;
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

    /// Stopping and starting the timer costs about a quarter of a sample.
    fn switch_ns(self) -> f64 {
        self.ns as f64 / 4.0
    }
}

struct Thread {
    event: Option<Event>,
    /// Ticks, their time, and the thread's count of blocks, since the last verdict.
    ticks: u32,
    ticked_ns: u64,
    blocks: u32,
    seen: Instant,
}

struct Event {
    perf: SamplingEvent,
    period_ns: u64,
    samples: u32,
}

/// The perf events of the threads.
pub struct Events {
    /// `None` where perf is denied. A program that ends before any thread's verdict is spared the measuring.
    cost: LazyCell<Option<SampleCost>>,
    threads: HashMap<u32, Thread>,
    random: StdRng,
    swept: Instant,
    resting: bool,
}

impl Events {
    pub fn new(seed: u64) -> Self {
        Self {
            cost: LazyCell::new(|| SampleCost::measure().ok()),
            threads: HashMap::new(),
            random: StdRng::seed_from_u64(seed),
            swept: Instant::now(),
            resting: false,
        }
    }

    /// The time that a perf sample stands for.
    pub fn sampled(&mut self, raw: &Raw) -> u64 {
        let event = self.threads.get_mut(&raw.thread).and_then(|thread| thread.event.as_mut());
        let (Some(event), Some(cost)) = (event, *self.cost) else { return 0 };
        let mut ns = event.period_ns;
        event.samples += 1;
        if event.samples >= SAMPLES_PER_PERIOD && !self.resting {
            // A change of period drops the part of the old one that has passed.
            ns += event.period_ns / 2;
            (event.samples, event.period_ns) = (0, jittered(cost, &mut self.random));
            let _ = event.perf.set_period(event.period_ns).and_then(|()| event.perf.allow(SAMPLES_PER_PERIOD));
        }
        (ns as f64 * PERF_WEIGHT) as u64
    }

    /// The time in user code that a tick stands for. Ticks also show which threads are worth an event.
    pub fn ticked(&mut self, raw: &Raw, state: &State) -> u64 {
        let has_room = self.threads.len() < MOST_EVENTS
            || self.threads.values().filter(|it| it.event.is_some()).count() < MOST_EVENTS;
        let new = || Thread { event: None, ticks: 0, ticked_ns: 0, blocks: raw.blocks, seen: self.swept };
        let thread = self.threads.entry(raw.thread).or_insert_with(new);
        let ns =
            if thread.event.is_some() && !self.resting { (raw.ns as f64 * (1.0 - PERF_WEIGHT)) as u64 } else { raw.ns };
        thread.seen = self.swept;
        if self.resting {
            return ns;
        }
        thread.ticks = thread.ticks.saturating_add(1);
        thread.ticked_ns = thread.ticked_ns.saturating_add(raw.ns + raw.kernel_ns);
        if thread.ticks == TICKS_PER_VERDICT
            && let Some(cost) = *self.cost
        {
            let load = f64::from(raw.blocks.wrapping_sub(thread.blocks)) * cost.switch_ns() / thread.ticked_ns as f64;
            if load > 2.0 * BUDGET {
                thread.event = None;
            } else if load < BUDGET && thread.event.is_none() && has_room {
                thread.event = Event::open(raw.tid as i32, jittered(cost, &mut self.random), state);
            }
            (thread.ticks, thread.ticked_ns, thread.blocks) = (0, 0, raw.blocks);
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
    fn open(tid: i32, period_ns: u64, state: &State) -> Option<Self> {
        let perf = SamplingEvent::open(Some(tid).filter(|&tid| tid > 0)?, period_ns).ok()?;
        perf.signal(tid, layout::samples::SIGNAL).ok()?;
        state.has_thread(tid).then_some(())?;
        perf.allow(SAMPLES_IN_HAND).ok()?;
        Some(Self { perf, period_ns, samples: 0 })
    }
}
