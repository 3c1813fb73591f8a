//! Lets the session's thread wait until the sampler, on the mode's, has closed its perf events.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// How many closures were asked for, and how many of those are done.
#[derive(Default)]
pub struct Closures {
    asked: AtomicU64,
    done: AtomicU64,
}

impl Closures {
    /// Asks for one, and waits for it while the sampler `runs`.
    pub fn request(&self, runs: impl Fn() -> bool) {
        const PATIENCE: Duration = Duration::from_secs(10);
        let (before, began) = (self.asked.fetch_add(1, SeqCst), Instant::now());
        while self.done.load(SeqCst) <= before && runs() && began.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    /// Runs `drain`, which is told whether it must end by closing the events.
    pub(super) fn serve(&self, drain: impl FnOnce(bool)) {
        let asked = self.asked.load(SeqCst);
        drain(asked != self.done.load(SeqCst));
        self.done.store(asked, SeqCst);
    }
}
