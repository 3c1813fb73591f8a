//! The descheduling clock: how long a thread has been off its core, and why. It needs no privilege, descriptor,
//! perf event or rseq.
//!
//! Between two readings, the time away is the wall time less the thread's CPU time. The kernel's counts of context
//! switches then say whether the thread blocked. A reading costs one system call, or two if the thread was away.

use crate::clock::ThreadClock;
use crate::sys;
use core::cell::Cell;
use layout::stopwatch::Stopwatch;

/// No thread leaves its core and comes back within this time.
pub const SHORTEST_ABSENCE_NS: f64 = 2000.0;

/// The clock's totals at one moment. Times are in nanoseconds.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Reading {
    /// On the stopwatch.
    pub at: f64,
    /// Away between readings with no blocking between them.
    pub preempted: f64,
    /// Away between the others.
    pub asleep: f64,
    /// The switches that go with `asleep`.
    pub sleeps: f64,
}

/// One thread's clock.
pub struct Descheduling {
    pub last: Cell<Reading>,
    running_ns: Cell<u64>,
    /// Voluntary and involuntary.
    switches: Cell<[u64; 2]>,
}

fn switches() -> [u64; 2] {
    sys::thread_usage().map_or([0; 2], |usage| usage.switches)
}

impl Descheduling {
    /// Starts from zero, on the calling thread.
    pub fn begin(&self, stopwatch: &Stopwatch) {
        self.switches.set(switches());
        self.running_ns.set(ThreadClock::Running.read());
        self.last.set(Reading { at: stopwatch.now(), ..Reading::default() });
    }

    /// How often the thread had left its core by the last reading.
    pub fn switches(&self) -> u64 {
        self.switches.get().iter().sum()
    }

    /// Takes a reading, and returns the totals as they were `at` a moment just past. The two differ because asking
    /// for the CPU time makes the kernel notice that a time slice is over.
    pub fn read(&self, stopwatch: &Stopwatch, at: f64) -> Reading {
        let running_ns = ThreadClock::Running.read();
        let (last, now) = (self.last.get(), stopwatch.now());
        let ran = running_ns.saturating_sub(self.running_ns.replace(running_ns)) as f64;
        let [mut then, mut present] = [at, now].map(|at| Reading { at, ..last });
        if now - last.at - ran > SHORTEST_ABSENCE_NS / 2.0 {
            let counts = switches();
            let before = self.switches.replace(counts);
            let [blocked, preempted] = [0, 1].map(|kind| counts[kind].saturating_sub(before[kind]));
            let [away, away_by_now] = [at, now].map(|at| (at - last.at - ran).max(0.0));
            // Without a switch it was an interrupt or the hypervisor, which the kernel counts as no wait either.
            if blocked > 0 {
                then.asleep += away;
                then.sleeps += (blocked + preempted) as f64;
                present = Reading { at: now, preempted: last.preempted + away_by_now - away, ..then };
            } else if preempted > 0 {
                then.preempted += away;
                present.preempted += away_by_now;
            }
        }
        self.last.set(present);
        then
    }
}
