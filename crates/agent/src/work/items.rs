//! The beginning and end of an item.

use super::{Context, add};
use crate::x86_64::work::{increase, stack_pointer};
use core::sync::atomic::{Ordering::*, compiler_fence};
use layout::Stage;
use layout::bursts::Bursts;
use layout::histogram::bucket_of;
use layout::work::{COUNTERS, DEPTH, Item, Meter, TALLIES, Tally};

/// A signal handler's stack starts at least this far below the code that it interrupts.
const SIGNAL_FRAME_BYTES: u64 = 512;

impl Context {
    /// Runs `update`, unless this is a signal handler that has interrupted another.
    #[inline(always)]
    pub(super) fn exclusively<T>(self, update: impl FnOnce() -> Option<T>) -> Option<T> {
        // An update that a handler has left by `longjmp` lies no higher on the stack than the next.
        let sp = stack_pointer();
        if self.block.busy.load(Relaxed) > sp + SIGNAL_FRAME_BYTES {
            return None;
        }
        self.block.busy.store(sp, Relaxed);
        compiler_fence(SeqCst);
        let result = update();
        compiler_fence(SeqCst);
        self.block.busy.store(0, Relaxed);
        result
    }

    /// Counts an item, if this is the time to measure.
    #[inline(always)]
    pub(super) fn count(self, kind: u16) -> Option<()> {
        (self.link.published.stage() == Stage::Measuring).then_some(())?;
        if self.link.shared.gate.0.load(Relaxed) != self.block.gate.load(Relaxed) {
            self.pass_gate()?;
        }
        increase(&self.block.kinds[usize::from(kind)].count, 1);
        Some(())
    }

    /// Opens an item that has been counted, and returns its token.
    #[inline(always)]
    pub(super) fn begin(self, kind: u16, frame: usize) -> Option<u64> {
        let (block, depth) = (self.block, self.block.depth.load(Relaxed) as usize);
        let (item, account) = (block.items.get(depth)?, &block.kinds[usize::from(kind)]);
        let outer = depth.checked_sub(1).map_or(0, |outer| block.items[outer].kind.load(Relaxed));
        let open = account.open.load(Relaxed);
        let place = u32::from(outer) | if open > 0 { Tally::RECURSIVE } else { 0 };
        let recent = &block.recent[(usize::from(kind) + place as usize * 0x9e5 + usize::from(open > 0)) % TALLIES];
        let mut number = recent.load(Relaxed);
        if (block.tally(number).kind.load(Relaxed), block.tally(number).place.load(Relaxed)) != (kind, place) {
            number = self.find_tally(kind, place)?;
            recent.store(number, Relaxed);
        }
        let tally = block.tally(number);
        add(&tally.count, 1);
        account.open.store(open.wrapping_add(1), Relaxed);
        add(&block.serial, DEPTH as u64);
        let token = block.serial.load(Relaxed) | depth as u64;
        item.token.store(token, Relaxed);
        item.frame.store(frame as u64, Relaxed);
        item.kind.store(kind, Relaxed);
        item.tally.store(number, Relaxed);
        item.counters.store(0, Relaxed);
        block.depth.store(depth as u32 + 1, Relaxed);
        let countdown = tally.countdown.load(Relaxed).wrapping_sub(1);
        if countdown < 0 {
            self.time(item, tally);
        } else {
            tally.countdown.store(countdown, Relaxed);
        }
        Some(token)
    }

    /// Wall time is read last here and first at the end, so that it holds none of the other readings.
    #[inline(always)]
    fn time(self, item: &Item, tally: &Tally) {
        let [period, burst] = self.settings.bursts.each_ref().map(|number| number.load(Relaxed));
        if period != burst
            && let Ok(bursts) = Bursts::new(period, burst)
        {
            let next = bursts.after(tally.recorded.load(Relaxed));
            tally.recorded.store(next.recorded, Relaxed);
            tally.countdown.store(next.countdown, Relaxed);
        }
        add(&tally.timed, 1);
        let counters = self.counters();
        if counters > 1 {
            self.begin_others(item, counters);
        }
        let now = self.settings.now();
        item.began[0].store(now, Relaxed);
        self.block.last[0].store(now, Relaxed);
        item.counters.store(counters as u32, Relaxed);
    }

    #[inline(never)]
    fn begin_others(self, item: &Item, counters: usize) {
        self.read_others_inwards(counters);
        let readings = item.began.iter().zip(&self.block.last).take(counters);
        readings.for_each(|(began, last)| began.store(last.load(Relaxed), Relaxed));
    }

    /// Ends the item with this token, if it is open. Those inside it have been left.
    #[inline(always)]
    pub(super) fn end(self, token: u64) -> Option<()> {
        let (block, depth) = (self.block, token as usize % DEPTH);
        let (item, open) = (&block.items[depth], block.depth.load(Relaxed) as usize);
        (depth < open && item.token.load(Relaxed) == token).then_some(())?;
        if open > depth + 1 {
            self.leave_from(depth + 1);
        }
        if item.counters.load(Relaxed) > 0 {
            let now = self.settings.now();
            block.last[0].store(now, Relaxed);
            let tally = block.tally(item.tally.load(Relaxed));
            match (self.counters(), tally.meters[0].load(Relaxed)) {
                (1, meter @ 1..) => record(block.meter(meter), now.saturating_sub(item.began[0].load(Relaxed))),
                (counters, _) => self.end_all(item, tally, counters),
            }
        }
        self.pop(item, depth);
        Some(())
    }

    #[inline(never)]
    fn end_all(self, item: &Item, tally: &Tally, counters: usize) {
        self.read_others(counters);
        self.each_meter(item, tally, counters, record);
    }

    /// Shows `visit` each counter's meter, and its growth from the item's beginning to the last reading.
    fn each_meter(self, item: &Item, tally: &Tally, counters: usize, visit: impl Fn(&Meter, u64)) {
        let read = item.counters.load(Relaxed) as usize;
        let mut growths = [0; COUNTERS];
        for (index, growth) in growths.iter_mut().enumerate().take(counters) {
            let began = if index < read { item.began[index].load(Relaxed) } else { 0 };
            *growth = self.block.last[index].load(Relaxed).saturating_sub(began);
        }
        for (meter, growth) in self.meters(tally, counters).iter().zip(growths) {
            if let meter @ 1.. = meter.load(Relaxed) {
                visit(self.block.meter(meter), growth);
            }
        }
    }

    #[inline(always)]
    fn pop(self, item: &Item, depth: usize) {
        let open = &self.block.kinds[usize::from(item.kind.load(Relaxed))].open;
        open.store(open.load(Relaxed).wrapping_sub(1), Relaxed);
        self.block.depth.store(depth as u32, Relaxed);
    }

    /// Gives up the items from `depth` inwards. When they ended is not known: they lasted up to the last reading.
    #[cold]
    pub(super) fn leave_from(self, depth: usize) {
        for (depth, item) in self.block.open().iter().enumerate().skip(depth).rev() {
            let tally = self.block.tally(item.tally.load(Relaxed));
            add(&tally.left, 1);
            if item.counters.load(Relaxed) > 0 {
                self.each_meter(item, tally, self.counters(), |meter, growth| add(&meter.partial, growth));
            }
            super::functions::lose(item);
            self.pop(item, depth);
        }
    }
}

#[inline(always)]
fn record(meter: &Meter, value: u64) {
    add(&meter.sum, value);
    add(&meter.buckets[bucket_of(value)], 1);
    meter.least.store(meter.least.load(Relaxed).max(!value), Relaxed);
    meter.greatest.store(meter.greatest.load(Relaxed).max(value), Relaxed);
}
