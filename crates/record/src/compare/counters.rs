//! Hardware counters, where the machine has them and lets us use them.

use crate::sys::counting::Counter;
use perf_event_open_sys::bindings as perf;
use profile::compare::Metric;
use rustix::process::Pid;

const EVENTS: [(Metric, u32); 4] = [
    (Metric::Instructions, perf::PERF_COUNT_HW_INSTRUCTIONS),
    (Metric::Cycles, perf::PERF_COUNT_HW_CPU_CYCLES),
    (Metric::CacheMisses, perf::PERF_COUNT_HW_CACHE_MISSES),
    (Metric::BranchMisses, perf::PERF_COUNT_HW_BRANCH_MISSES),
];

/// The counters on a launcher, which its commands inherit.
#[derive(Default)]
pub(super) struct Counters(Vec<(Metric, Counter)>);

impl Counters {
    /// Those that can be opened.
    pub fn open(launcher: Pid) -> Self {
        let open = |&(metric, event)| Some((metric, Counter::open(launcher, perf::PERF_TYPE_HARDWARE, event).ok()?));
        Self(EVENTS.iter().filter_map(open).collect())
    }

    /// Whether `metric` needs a counter that is not open.
    pub fn lacks(&self, metric: Metric) -> bool {
        EVENTS.iter().any(|event| event.0 == metric) && self.0.iter().all(|open| open.0 != metric)
    }

    /// The counts since the last call, without those that were not counted all the time.
    pub fn take(&mut self) -> Vec<(Metric, f64)> {
        self.0.iter_mut().filter_map(|(metric, counter)| Some((*metric, counter.take()? as f64))).collect()
    }
}
