//! Decides at which ticks a thread's timed bursts begin, and how long they are.
//!
//! Either kind takes one part in `round` of the thread's time, and only the past decides which kind is used. So every
//! path is as likely to be seen as any other.

use crate::clock::{self, ThreadClock};
use crate::sys;
use core::cell::Cell;
use layout::pacing::draw;

/// A thread that blocked before this many of its last 32 ticks may be paced by a timer.
const RESTLESS: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Burst {
    /// A part of the time to the next tick, at every tick. Many short bursts make the best sample.
    Short,
    /// All of that time, at one tick of each round. Short bursts would see the same parts of a loop over and over, if
    /// a timer kept that in step with the ticks.
    Long,
}

/// Zeroes are a valid first state.
pub struct Schedule {
    /// The place of the next tick in its round, and that of the round's long burst.
    ticks: Cell<(u64, u64)>,
    lot: Cell<u64>,
    /// How often the thread had blocked at the last tick, and a bit for each recent tick at which that had gone up.
    blocked: Cell<(u64, u32)>,
    /// The time of the ticks that have found it in the kernel.
    kernel_ns: Cell<u64>,
    /// The least time by which a signal has followed its tick.
    promptest_ns: Cell<u64>,
}

impl Schedule {
    /// The lot differs from thread to thread, or short-lived ones would all be seen alike.
    pub fn begin(&self) {
        self.ticks.set((0, 0));
        self.lot.set(clock::now());
        self.blocked.set((0, 0));
        self.promptest_ns.set(u64::MAX);
    }

    /// The burst that begins at this tick. A short one would last `short_ns`.
    pub fn tick(&self, round: u64, short_ns: u64) -> Option<Burst> {
        let (is_drawn, is_missed) = (self.is_drawn(round), self.kernel_kept_for() > short_ns);
        if self.is_restless() { is_drawn.then_some(Burst::Long) } else { (!is_missed).then_some(Burst::Short) }
    }

    /// One tick of each round is, by lot so that none beats against a loop.
    fn is_drawn(&self, round: u64) -> bool {
        let ((tick, mut chosen), mut lot) = (self.ticks.get(), self.lot.get());
        if tick == 0 {
            chosen = draw(&mut lot, round);
        }
        self.lot.set(lot);
        self.ticks.set((if tick + 1 < round { tick + 1 } else { 0 }, chosen));
        tick == chosen
    }

    fn is_restless(&self) -> bool {
        let (before, recent) = self.blocked.get();
        let now = sys::thread_usage().map_or(before, |usage| usage.switches[0]);
        self.blocked.set((now, recent << 1 | u32::from(now != before)));
        self.blocked.get().1.count_ones() >= RESTLESS
    }

    /// For how long after the tick the thread stayed in the kernel. A burst that came late for that reason would make
    /// too much of the code that follows a slow system call.
    fn kernel_kept_for(&self) -> u64 {
        let (tick, now) = (clock::last_tick(), clock::now());
        let delay = now.saturating_sub(tick);
        self.promptest_ns.set(self.promptest_ns.get().min(delay));
        let kernel_ns = ThreadClock::Ticks.read().wrapping_sub(ThreadClock::UserTicks.read());
        if self.kernel_ns.replace(kernel_ns) == kernel_ns { 0 } else { delay - self.promptest_ns.get() }
    }
}
