//! The return of a call that was timed, or of a watched one during which a tick came.

use super::enter::EMPTY;
use super::frames::{Frame, TIMED};
use super::{Context, account};
use crate::descheduling::{Reading, SHORTEST_ABSENCE_NS};
use crate::process::modules;
use crate::x86_64::calls;
use core::sync::atomic::Ordering::Relaxed;
use layout::Location;
use layout::calls::{OUTLIER_FLOOR_NS, Parts, Tally};

/// If the agent took longer than this it was descheduled, which the clock accounts for.
const LONGEST_VISIT_NS: f64 = 20_000.0;
/// A watched call that may have been shorter than this is only one that a tick happened to hit.
const SHORTEST_STALL_NS: f64 = 100_000.0;

/// What was measured of one call.
struct Measured {
    began: f64,
    ended: f64,
    /// How much later it may have begun.
    slack: f64,
    /// Only the inclusive parts.
    parts: Parts<f64>,
}

impl Measured {
    /// `ns` of time between the two readings of the descheduling clock.
    fn parts(ns: f64, before: Reading, after: Reading) -> Parts<f64> {
        let asleep = (after.asleep - before.asleep).min(ns).max(0.0);
        let preempted = (after.preempted - before.preempted).min(ns - asleep).max(0.0);
        let sleeps = (after.sleeps - before.sleeps).max(0.0);
        Parts { running: ns - asleep - preempted, preempted, asleep, sleeps, ..Parts::default() }
    }

    fn ns(&self) -> f64 {
        self.parts.running + self.parts.preempted + self.parts.asleep
    }
}

/// Accounts for the call, and frees its frame.
pub fn leave(frame: &'static Frame) {
    let Some(context) = Context::current() else { return };
    if frame.site.get() == EMPTY {
        let [began, ended] = [&frame.began, &frame.ended].map(|cycles| context.stopwatch.at(cycles.get()));
        context.calls.last_empty_ns.set(ended - began);
    } else if frame.tick.get() != TIMED {
        context.end_watched(frame);
    } else if frame.thread.get() == context.thread.number.get() {
        context.end_timed(frame);
    }
    context.calls.frames.give(frame);
}

impl Context {
    fn end_timed(&self, frame: &'static Frame) -> Option<()> {
        let (calls, tally) = (self.calls, self.tally(frame.tally.get())?);
        let [began, ended] = [&frame.began, &frame.ended].map(|cycles| self.stopwatch.at(cycles.get()));
        let before = frame.reading.get();
        let after = if ended - began > SHORTEST_ABSENCE_NS { self.read_clock(ended) } else { before };
        let ns = ended - began - calls.empty_ns.get() - (calls.overhead.get() - frame.overhead.get());
        let call = Measured { began, ended, slack: 0.0, parts: Measured::parts(ns, before, after) };
        tally.open.store(tally.open.load(Relaxed).saturating_sub(1), Relaxed);
        self.unchain_below(frame.sp.get());
        let was_chained = frame.chained.get();
        if was_chained {
            self.unchain(frame);
        }
        if self.is_measuring() {
            // All calls this long are seen, so none stands for another.
            let is_stall = self.settings.outliers.load(Relaxed) && ns >= OUTLIER_FLOOR_NS;
            let others = if is_stall { 0.0 } else { frame.others.get() };
            let serial = (account::serial(ended) - frame.serial.get()) / (ended - frame.entered.get()).max(1.0);
            let outwards = self.record(tally, &call, others, frame.nested.get(), serial, frame.recursive.get());
            if was_chained {
                self.add_nested(outwards);
            }
            self.keep_if_slow(tally, &call, frame);
        }
        let visits = [began - frame.entered.get(), self.stopwatch.now() - ended];
        // Saving the registers on the way in and out takes about as long as the clock does.
        let spent = visits.iter().map(|ns| ns.clamp(0.0, LONGEST_VISIT_NS)).sum::<f64>() + 2.0 * calls.empty_ns.get();
        calls.overhead.set(calls.overhead.get() + spent);
        tally.pace.spent.add(spent);
        tally.pace.seen.add((ns - call.parts.preempted).max(0.0));
        Some(())
    }

    /// The call began after the last reading before it, and before the next tick.
    fn end_watched(&self, frame: &Frame) -> Option<()> {
        let (ended, before, times) = (self.stopwatch.now(), frame.reading.get(), &self.settings.tick_times);
        let next = frame.tick.get().wrapping_add(1);
        let is_kept = self.settings.tick.load(Relaxed).wrapping_sub(next) < times.len() as u64 - 1;
        let slack = if is_kept { times[next as usize % times.len()].get() - before.at } else { OUTLIER_FLOOR_NS / 2.0 };
        let ns = ended - before.at;
        if ns - slack < SHORTEST_STALL_NS || !self.is_measuring() || self.thread.lent.get() {
            return None;
        }
        let parts = Measured::parts(ns, before, self.read_clock(ended));
        let call = Measured { began: before.at, ended, slack: slack.max(0.0), parts };
        let tally = self.place(frame.site.get(), calls::true_return_address(frame))?.tally;
        // A stall inside a nested call has been taken off the own time of the call around this one already.
        let (stalled_at, inner) = self.calls.last_stall.replace((ended, [parts.running, ns - parts.running]));
        let nested = if stalled_at > before.at { inner } else { [0.0; 2] };
        if ns >= OUTLIER_FLOOR_NS {
            let serial = (account::serial(ended) - account::serial(before.at)) / ns;
            let [running, away] = self.record(tally, &call, 0.0, nested, serial, tally.open_since.get() != 0.0);
            self.unchain_below(frame.sp.get());
            self.add_nested([running - nested[0], away - nested[1]]);
        }
        self.keep_if_slow(tally, &call, frame);
        Some(())
    }

    /// Adds a call that stands for `others`, and of which a `serial` share passed with one thread.
    /// Returns what it adds to the nested time of the timed call around it.
    fn record(
        &self,
        tally: &Tally,
        call: &Measured,
        others: f64,
        nested: [f64; 2],
        serial: f64,
        recursive: bool,
    ) -> [f64; 2] {
        let share = self.share_in_window(call.began, call.ended);
        let Parts { running, preempted, asleep, sleeps, .. } = call.parts;
        let [running, preempted, asleep] = [running, preempted, asleep].map(|ns| share * ns);
        let (own_running, own_away) = (running - nested[0], preempted + asleep - nested[1]);
        let own_serial = serial.clamp(0.0, 1.0) * (own_running + own_away);
        let inclusive =
            if recursive { Parts::default() } else { Parts { running, preempted, asleep, sleeps, ..call.parts } };
        let exact = Parts { own_running, own_away, own_serial, ..inclusive };
        tally.exact.add(&exact, 1.0);
        if share < 1.0 {
            // It was counted before the window opened.
            return [running, preempted + asleep];
        }
        tally.timed.store(tally.timed.load(Relaxed) + 1, Relaxed);
        tally.running.add(running, 1.0 + others);
        tally.raw.add(running + preempted + asleep, 1.0);
        // A preemption is chance, and no trait of the function: scaled up, one would ruin the mean.
        let own_asleep = (asleep - nested[1]).max(0.0);
        if others > 0.0 {
            let own_serial = serial.clamp(0.0, 1.0) * (own_running + own_asleep);
            tally.weighted.add(&Parts { preempted: 0.0, own_away: own_asleep, own_serial, ..exact }, others);
            tally.others.add(others);
            tally.burst[0].add(others);
            tally.burst[1].add(others * (exact.running + exact.asleep));
            tally.raw.add(running + asleep, others);
        }
        // The calls inside the untimed ones reach the outer call by themselves, so only the rest is scaled.
        [running + others * own_running, preempted + asleep + others * own_asleep]
    }

    /// Adds to the nested time of the innermost open call.
    pub(super) fn add_nested(&self, [running, away]: [f64; 2]) {
        let Some(parent) = self.calls.top.get() else { return };
        let nested = parent.nested.get();
        parent.nested.set([nested[0] + running, nested[1] + away]);
        if let Some(tally) = self.tally(parent.tally.get()) {
            tally.open_nested.add(running + away);
        }
    }

    fn keep_if_slow(&self, tally: &Tally, call: &Measured, frame: &Frame) {
        if !self.settings.outliers.load(Relaxed) || call.began < self.settings.opened.get() {
            return;
        }
        let least = tally.outliers.iter().min_by(|one, other| one.ns.get().total_cmp(&other.ns.get()));
        let Some(kept) = least.filter(|least| least.ns.get() < call.ns()) else { return };
        let address = calls::true_return_address(frame);
        let site = modules::holding(address).filter(|(loaded, _)| loaded.text().contains(&address));
        let site = site.map(|(loaded, module)| Location::new(module.number, (address - loaded.bias()) as u32));
        kept.ns.set(call.ns());
        kept.slack.set(call.slack);
        kept.began.set(call.began);
        kept.preempted.set(call.parts.preempted);
        kept.asleep.set(call.parts.asleep);
        kept.site.store(site.unwrap_or_default().0, Relaxed);
        kept.tid.store(self.thread.tid.get().into(), Relaxed);
    }
}
