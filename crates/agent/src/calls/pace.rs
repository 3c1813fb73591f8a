//! Which calls are timed: fixed bursts, or random ones as often as a function's share of the budget allows.

use super::Context;
use super::tallies::Place;
use core::sync::atomic::Ordering::Relaxed;
use layout::bursts::Bursts;
use layout::calls::{Tally, is_steady};
use layout::histogram::quantile;

const BURST: u64 = 8;
/// A function's first bursts follow one another with no gap.
const FIRST_BURSTS: u64 = 32;
/// Timing the hot functions may cost this share of the thread's time, in equal parts and at least this many.
const SHARE_OF_THREAD: f64 = 0.02;
const FEWEST_PARTS: u32 = 4;
/// Timing a function may also cost this share of its own time.
const SHARE_OF_FUNCTION: f64 = 0.025;
/// What is left of that to a steady function.
const STEADY_BUDGET: f64 = 0.25;
/// The most calls that one stands for.
const GREATEST_WEIGHT: f64 = 8192.0;

impl Context {
    /// Sets the countdown after a call that is to be timed, and returns how many untimed calls that one stands for.
    pub(super) fn pace(&self, Place { tally, counter, .. }: Place, now: f64) -> f64 {
        let pace = &tally.pace;
        let [period, burst] = self.settings.bursts.each_ref().map(|number| number.load(Relaxed));
        let fixed = Bursts::new(period, burst).ok();
        let others = fixed.map_or(pace.others.get(), |bursts| bursts.weight() - 1.0);
        let Some(bursts) = fixed.or(Bursts::new(BURST, BURST).ok()) else { return others };
        let recorded = pace.recorded.load(Relaxed);
        if recorded == 0 {
            close_burst(tally);
        }
        let mut next = bursts.after(recorded);
        if next.recorded == 0 && fixed.is_none() {
            pace.others.set(self.next_weight(tally, now) - 1.0);
            next.countdown = (2.0 * self.random() * pace.others.get() * BURST as f64 + self.random()) as i64;
        }
        pace.recorded.store(next.recorded, Relaxed);
        counter.countdown.store(next.countdown, Relaxed);
        others
    }

    /// The weight at which the last burst would have used up its budget.
    fn next_weight(&self, tally: &Tally, now: f64) -> f64 {
        let pace = &tally.pace;
        let (bursts, weight) = (pace.bursts.fetch_add(1, Relaxed) + 1, pace.others.get() + 1.0);
        if bursts % FIRST_BURSTS == 0 {
            let mean = tally.running.sum.get() / tally.running.buckets().map(|(_, weight)| weight).sum::<f64>();
            let steady = quantile(tally.running.buckets(), 0.5).is_some_and(|median| {
                tally.exact.asleep.get() == 0.0 && is_steady(mean, median, self.stopwatch.step_ns.get())
            });
            pace.steady.store(steady.into(), Relaxed);
        }
        let hot = &self.calls.hot_functions;
        hot.set(hot.get() + u32::from(bursts == FIRST_BURSTS));
        let share = SHARE_OF_THREAD / f64::from(hot.get().max(FEWEST_PARTS));
        let budget = share * (now - pace.ended.get()) + SHARE_OF_FUNCTION * weight * pace.seen.get();
        let budget = if pace.steady.load(Relaxed) != 0 && weight > 1.0 { STEADY_BUDGET * budget } else { budget };
        let wanted = weight * pace.spent.get() / budget.max(1.0);
        pace.ended.set(now);
        pace.spent.set(0.0);
        pace.seen.set(0.0);
        // It falls at once and rises by steps, so that no one burst stands for most of the calls.
        if bursts < FIRST_BURSTS { 1.0 } else { wanted.min(1.25 * weight).clamp(1.0, GREATEST_WEIGHT) }
    }

    /// From 0 to 1, by Marsaglia's xorshift.
    fn random(&self) -> f64 {
        let mut state = self.calls.random.get();
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        self.calls.random.set(state);
        (state >> 11) as f64 / (1u64 << 53) as f64
    }
}

/// Calls of one burst are alike, so the error of an estimate comes from whole bursts.
fn close_burst(tally: &Tally) {
    let [x, y] = tally.burst.each_ref().map(|sum| (sum.get(), sum.set(0.0)).0);
    if x > 0.0 {
        tally.moments.iter().zip([1.0, x * x, x * y, y * y]).for_each(|(sum, term)| sum.add(term));
    }
}
