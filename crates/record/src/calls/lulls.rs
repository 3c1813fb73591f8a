//! Notices a hot function that has become rare or slow. Its countdown would take too long to run out.

use super::harvest::{Key, counts};
use crate::session::State;
use layout::calls::{PROBES, SITES};
use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;

/// Calls that are this far apart can all be timed.
const RARE_NS: f64 = 200e3;

/// The counts of the sampled functions at the last look, and when that was.
#[derive(Default)]
pub struct Lulls(HashMap<Key, u64>, f64);

impl Lulls {
    /// Has the next calls of each such function timed, and stand for no others.
    pub fn look(&mut self, state: &State) {
        let now = state.published().stopwatch.now();
        let few = ((now - std::mem::replace(&mut self.1, now)) / RARE_NS) as u64;
        let before = std::mem::take(&mut self.0);
        super::blocks(state, |key, block| {
            let live = (block.account.live_tid.load(Relaxed) != 0).then(|| counts(key, block));
            for (key @ (_, site, _), count, tally) in live.into_iter().flatten() {
                let Some(tally) = tally.filter(|tally| tally.pace.others.get() > 0.0) else { continue };
                if before.get(&key).is_some_and(|&before| count.wrapping_sub(before) <= few) {
                    // The stub's own update may undo the second store, which only leaves the gap as it was.
                    tally.pace.others.set(0.0);
                    let counter =
                        if (site as usize) < PROBES { &tally.counter } else { &block.counters[site as usize % SITES] };
                    counter.countdown.store(0, Relaxed);
                }
                self.0.insert(key, count);
            }
        });
    }
}
