//! The start of a call that a stub has sent to the agent.

use super::frames::{Frame, TIMED};
use super::tallies::Place;
use super::{Context, account};
use crate::process::{modules, retirement};
use crate::x86_64::calls::{self, Entry};
use core::sync::atomic::Ordering::Relaxed;
use layout::calls::{SITES, flag, treatment};

/// The site of the call by which the agent times its own clock.
pub const EMPTY: usize = 1 << 30;
/// A function with this many timed calls that have not returned is no longer timed, which leaves frames to others.
const MOST_OPEN: u32 = 2048;
/// An absence this shortly before a call may be taken for the call's.
const FRESH_NS: f64 = 5000.0;
/// No chain of open calls is followed further.
const DEEPEST: usize = 1 << 15;

/// The call's frame, if the agent is to see it return.
pub fn enter(entry: &mut Entry) -> Option<&'static Frame> {
    let context = Context::current()?;
    if entry.site == EMPTY {
        return context.frame_for(entry, TIMED);
    }
    let entered = context.stopwatch.now();
    let has = |flag| entry.site as u32 & flag != 0;
    if has(flag::WATCH) {
        return context.watch(entry, entered);
    }
    let (is_probe, is_stranger) = (has(flag::PROBE), has(flag::STRANGER));
    let place = if is_stranger { context.meet(entry) } else { context.place(entry.site, entry.return_address) };
    let Some(place) = place else {
        if !is_probe {
            context.block.counters[entry.site % SITES].countdown.store(i64::MAX, Relaxed);
        }
        return None;
    };
    // The first call may find the slot unbound.
    if !is_probe && place.counter.count.load(Relaxed) <= 4 {
        let callee = modules::holding(entry.target).map_or(0, |(_, module)| module.number);
        place.tally.module.store(callee, Relaxed);
    }
    context.may_time(entry, place).then(|| context.time(entry, place, entered))?
}

impl Context {
    fn may_time(&self, entry: &Entry, place: Place) -> bool {
        let treatment = self.settings.treatments[entry.site % SITES].load(Relaxed);
        let is_over = retirement::if_over(self.link);
        if treatment == treatment::LOOK_UP && !is_over {
            self.note_look_up(entry.argument(1));
        }
        // A compiler inside the program may read the return addresses of the code that it has generated.
        let from_generated_code = entry.site as u32 & flag::PROBE != 0 && place.tally.module.load(Relaxed) == 0;
        let never = treatment != treatment::TIME || from_generated_code || self.settings.count_only.load(Relaxed);
        if never || is_over {
            // With `--outliers`, only a call that comes here escapes being watched.
            let stays = treatment == treatment::LOOK_UP || (never && self.settings.outliers.load(Relaxed));
            place
                .counter
                .countdown
                .store(if stays { 0 } else { place.counter.count.load(Relaxed) as i64 / 2 }, Relaxed);
        }
        !never && !is_over && !self.thread.lent.get()
    }

    fn frame_for(&self, entry: &Entry, tick: u64) -> Option<&'static Frame> {
        let cfa = entry.cfa()?;
        let frame = self.calls.frames.take().or_else(|| (self.block.account.starved.store(1, Relaxed), None).1)?;
        entry.fill(frame, cfa);
        frame.tick.set(tick);
        frame.reading.set(self.calls.clock.last.get());
        Some(frame)
    }

    /// A watched call comes here unless the first free frame has a reading from the present tick.
    fn watch(&self, entry: &Entry, now: f64) -> Option<&'static Frame> {
        if self.thread.lent.get() {
            return None;
        }
        self.freshen(now);
        self.frame_for(entry, self.settings.tick.load(Relaxed))
    }

    /// Reads the clock unless it was just read, and again if the reading itself was preempted.
    fn freshen(&self, mut now: f64) {
        for _ in 0..3 {
            if now - self.calls.clock.last.get().at < FRESH_NS {
                return;
            }
            self.read_clock(now);
            now = self.stopwatch.now();
        }
    }

    fn time(&self, entry: &Entry, place: Place, entered: f64) -> Option<&'static Frame> {
        let (tally, starts_burst) = (place.tally, place.tally.pace.recorded.load(Relaxed) == 0);
        let others = self.pace(place, entered);
        if tally.open.load(Relaxed) >= MOST_OPEN {
            self.block.account.starved.store(1, Relaxed);
            return None;
        }
        self.freshen(entered);
        if starts_burst {
            self.calibrate();
        }
        let frame = self.frame_for(entry, TIMED)?;
        // A tail call has the stack pointer of the call that it continues.
        self.unchain_below(frame.sp.get() + usize::from(!calls::is_trampoline(entry.return_address)));
        frame.parent.set(self.calls.top.replace(Some(frame)));
        frame.chained.set(true);
        frame.recursive.set(tally.open_since.get() != 0.0);
        if !frame.recursive.get() {
            tally.open_since.set(entered);
            tally.open_nested.set(0.0);
        }
        tally.open.store(tally.open.load(Relaxed) + 1, Relaxed);
        frame.thread.set(self.thread.number.get());
        frame.tally.set(place.number);
        frame.others.set(others);
        frame.nested.set([0.0; 2]);
        frame.entered.set(entered);
        frame.overhead.set(self.calls.overhead.get());
        frame.serial.set(account::serial(entered));
        Some(frame)
    }

    /// Times a function that does nothing. The processor's speed changes, so this is done before every burst.
    fn calibrate(&self) {
        let empty = || (calls::time_nothing(), self.calls.last_empty_ns.get()).1;
        let is_new = self.calls.empty_ns.get() == 0.0;
        // The first reading warms the way.
        let first = empty();
        if is_new {
            self.calls.empty_ns.set(first.min(empty()).min(empty()).max(1.0));
        }
        for taken in if is_new { 1..64 } else { 63..64 } {
            let (known, reading) = (self.calls.empty_ns.get(), empty());
            if reading <= 2.0 * known + self.stopwatch.step_ns.get() {
                self.calls.empty_ns.set(known + (reading - known) / f64::from(taken + 1));
            }
        }
    }

    /// Takes the calls whose caller's stack pointer is below `sp` off the chain: they were left without a return,
    /// or belong to another coroutine.
    pub(super) fn unchain_below(&self, sp: usize) {
        for _ in 0..DEEPEST {
            let Some(left) = self.calls.top.get().filter(|top| top.sp.get() < sp) else { return };
            self.unchain(left);
            self.add_nested(left.nested.get());
        }
    }

    /// Takes the innermost open call off the chain.
    pub(super) fn unchain(&self, frame: &Frame) {
        frame.chained.set(false);
        self.calls.top.set(frame.parent.get().filter(|parent| parent.chained.get()));
        if let Some(tally) = self.tally(frame.tally.get()).filter(|_| !frame.recursive.get()) {
            tally.open_since.set(0.0);
        }
    }
}
