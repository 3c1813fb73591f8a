//! What `whyprof calls` keeps in shared memory. All times are nanoseconds on the [stopwatch](crate::stopwatch).
//!
//! A *site* is one way into a function: a module's import of it, or a probe at its entry. `record` numbers them.
#![allow(unsafe_code)]

use crate::Real;
use crate::histogram::Histogram;
use core::sync::atomic::{AtomicBool, AtomicI64, AtomicU8, AtomicU16, AtomicU32, AtomicU64};

/// How many sites a run may have.
pub const SITES: usize = 1 << 18;
/// How many of them may be probes.
pub const PROBES: usize = 1 << 15;
/// How many of them one thread can time.
pub const TALLIES: usize = 4096;
/// How many of a function's slowest calls are kept.
pub const OUTLIERS: usize = 5;
/// With `--outliers`, no call of this length is missed while the tick is on time.
pub const OUTLIER_FLOOR_NS: f64 = 500e3;

/// Bits that generated code adds to a site's number when it enters the agent.
pub mod flag {
    /// The site is a probe, which finds its counter by its [`Caller`](super::Caller).
    pub const PROBE: u32 = 1 << 20;
    /// The probe does not know this caller, and has not counted the call.
    pub const STRANGER: u32 = 1 << 21;
    /// The probed function's own module jumps to it, so a foreign return address proves nothing.
    pub const JUMPED_TO: u32 = 1 << 22;
    /// The call may have come from a stub by way of the loader's lazy binding.
    pub const MAYBE_BOUND: u32 = 1 << 23;
    /// The call is to be watched and not timed.
    pub const WATCH: u32 = 1 << 24;
}

/// How the calls of a site are treated.
pub mod treatment {
    /// They may be timed.
    pub const TIME: u8 = 0;
    /// The callee must see its true return address.
    pub const COUNT: u8 = 1;
    /// As `COUNT`, and the second argument names a symbol that is looked up.
    pub const LOOK_UP: u8 = 2;
}

/// Whether a function's `median` duration, times its count, tells its total well enough: to a tenth, or to half of
/// the clock's step for each call.
pub fn is_steady(mean: f64, median: f64, step_ns: f64) -> bool {
    (mean - median).abs() <= (0.1 * mean).max(0.5 * step_ns)
}

/// What `record` tells the agents.
#[repr(C, align(64))]
pub struct Settings {
    /// Whether this run profiles calls.
    pub enabled: AtomicBool,
    /// Whether every call's return is watched.
    pub outliers: AtomicBool,
    /// Whether the program walks its stacks in a way that a timed call would upset.
    pub count_only: AtomicBool,
    /// The period and the burst, or zeroes for adaptive bursts.
    pub bursts: [AtomicU64; 2],
    /// When the measured window opened.
    pub opened: Real,
    /// With `--outliers`, it goes up every quarter of a millisecond.
    pub tick: AtomicU64,
    /// When each of the last ticks came, by its number modulo the length.
    pub tick_times: [Real; 1024],
    /// Each site's [`treatment`].
    pub treatments: [AtomicU8; SITES],
}

/// What a stub updates on every call.
#[repr(C)]
pub struct Counter {
    /// The calls so far.
    pub count: AtomicU64,
    /// The [sampler](crate::bursts)'s.
    pub countdown: AtomicI64,
}

/// The caller that a probe saw last.
#[repr(C)]
pub struct Caller {
    /// Its first return address.
    pub start: AtomicU64,
    /// How many follow.
    pub length: AtomicU64,
    /// Where in the [`Block`] its [`Counter`] is.
    pub counter: AtomicU64,
}

/// The parts of a call's time. The first four are zero for a call inside another of the same function.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Parts<T> {
    /// On a core.
    pub running: T,
    /// Off it, with no wish to be.
    pub preempted: T,
    /// Off it after blocking, with the wait for a core that follows.
    pub asleep: T,
    /// How often it left the core while `asleep` grew.
    pub sleeps: T,
    /// `running`, less that of the calls inside.
    pub own_running: T,
    /// `preempted` and `asleep`, less those of the calls inside.
    pub own_away: T,
    /// The share of those two during which the process had one thread.
    pub own_serial: T,
}

impl Parts<Real> {
    /// Adds `weight` times `parts`.
    #[inline]
    pub fn add(&self, parts: &Parts<f64>, weight: f64) {
        self.running.add(weight * parts.running);
        self.preempted.add(weight * parts.preempted);
        self.asleep.add(weight * parts.asleep);
        self.sleeps.add(weight * parts.sleeps);
        self.own_running.add(weight * parts.own_running);
        self.own_away.add(weight * parts.own_away);
        self.own_serial.add(weight * parts.own_serial);
    }
}

/// One slow call.
#[repr(C)]
pub struct Outlier {
    /// How long it took at most.
    pub ns: Real,
    /// How much less it may have taken.
    pub slack: Real,
    /// When it began.
    pub began: Real,
    /// See [`Parts`].
    pub preempted: Real,
    /// See [`Parts`].
    pub asleep: Real,
    /// The [`Location`](crate::Location) that it returned to.
    pub site: AtomicU64,
    /// Its thread.
    pub tid: AtomicU64,
}

/// Where a tally's sampler stands.
#[repr(C)]
pub struct Pace {
    /// See [`Next`](crate::bursts::Next).
    pub recorded: AtomicU64,
    /// How many calls each one of this burst stands for, less one.
    pub others: Real,
    /// How many bursts have ended.
    pub bursts: AtomicU64,
    /// When the last one did.
    pub ended: Real,
    /// What timing has cost since then.
    pub spent: Real,
    /// The time of the calls that were timed since then.
    pub seen: Real,
    /// The last verdict of [`is_steady`].
    pub steady: AtomicU8,
}

/// One thread's timings of one site and caller.
#[repr(C)]
pub struct Tally {
    /// For a probe. An import counts in [`Block::counters`].
    pub counter: Counter,
    /// The site's number.
    pub site: AtomicU32,
    /// For a probe, the caller's module. For an import, the module that its slot led to.
    pub module: AtomicU32,
    /// The probe's next tally, counted from 1.
    pub next: AtomicU16,
    /// Timed calls that have not returned.
    pub open: AtomicU32,
    /// When the outermost of them began, or zero if it is known to have been left.
    pub open_since: Real,
    /// The time of the calls inside that one so far.
    pub open_nested: Real,
    /// See [`Pace`].
    pub pace: Pace,
    /// How many calls were timed.
    pub timed: AtomicU64,
    /// Their sum.
    pub exact: Parts<Real>,
    /// How many other calls they stand for.
    pub others: Real,
    /// Their sum, each weighted by how many others it stands for. Preemption is left out.
    pub weighted: Parts<Real>,
    /// The present burst's share of `others`, and of the time in `weighted`.
    pub burst: [Real; 2],
    /// Over the finished bursts `[x, y]`: the sums of 1, `x²`, `xy` and `y²`.
    pub moments: [Real; 4],
    /// In no order.
    pub outliers: [Outlier; OUTLIERS],
    /// Durations as they passed.
    pub raw: Histogram,
    /// Durations without descheduled time.
    pub running: Histogram,
}

/// The account of the thread that counts in a block, and of those that did before.
#[repr(C)]
pub struct Account {
    /// How many threads have counted here.
    pub threads: AtomicU32,
    /// The last one's process.
    pub pid: AtomicU32,
    /// The last one, or zero once it has ended.
    pub live_tid: AtomicU32,
    /// The last one.
    pub tid: AtomicU32,
    /// The module number of its executable.
    pub executable: AtomicU32,
    /// Whether calls went untimed because too many timed ones never returned.
    pub starved: AtomicU8,
    /// Up to when the rest is counted.
    pub seen: Real,
    /// The measured part of their lives. `own_serial` is of all of it, and the other `own` parts are unused.
    pub time: Parts<Real>,
    /// How often the kernel had taken the last one off its core by `seen`.
    pub switches: Real,
    /// See [`Parts`]. Unlike `time`, it runs from the last thread's start.
    pub preempted: Real,
    /// See `preempted`.
    pub sleeps: Real,
}

/// One thread's counter memory.
#[repr(C)]
pub struct Block {
    /// By site.
    pub counters: [Counter; SITES],
    /// By site. Probes have the first numbers.
    pub callers: [Caller; PROBES],
    /// By site: its first tally, counted from 1.
    pub first_tallies: [AtomicU16; SITES],
    /// See [`Account`].
    pub account: Account,
    /// How many tallies were asked for.
    pub tallies_used: AtomicU32,
    /// How much of `looked_up` counts.
    pub looked_up_length: AtomicU32,
    /// The names that were given to `dlsym`, each ended by a zero.
    pub looked_up: [AtomicU8; 8192],
    /// In the order of first use, so that only their first pages are touched.
    pub tallies: [Tally; TALLIES],
}

impl Block {
    /// The block that `words` hold, if they are enough.
    pub fn of(words: &[AtomicU64]) -> Option<&Self> {
        // SAFETY: it fits, is aligned to a word, and holds only atomic integers.
        (size_of_val(words) >= size_of::<Self>()).then(|| unsafe { &*words.as_ptr().cast() })
    }
}
