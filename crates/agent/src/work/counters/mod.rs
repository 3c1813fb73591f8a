//! The counters other than wall time. A new one is a file here, its [`Source`], and its name in `record`.

mod amount;
mod cpu;
mod descheduled;
mod event;
mod hardware;
mod software;
mod usage;

pub(super) use event::Event;

use super::Context;
use crate::thread::Thread;
use core::sync::atomic::Ordering::Relaxed;
use layout::work::{COUNTERS, Source};

/// One counter of the calling thread.
#[derive(Clone, Copy)]
struct Slot {
    context: Context,
    thread: &'static Thread,
    /// Below [`COUNTERS`].
    index: usize,
}

/// Something that only grows.
trait Counter {
    /// Prepares for a new thread. The error is a negative `errno`.
    fn open(&self, _: Slot) -> Result<(), isize> {
        Ok(())
    }

    /// How far it has come.
    fn read(&self, slot: Slot) -> Result<u64, isize>;
}

impl Slot {
    fn counter(self) -> &'static dyn Counter {
        let counters: [(Source, &'static dyn Counter); _] = [
            (Source::Cpu, &cpu::Cpu),
            (Source::Descheduled, &descheduled::Descheduled),
            (Source::PageFaults, &usage::PageFaults),
            (Source::Switches, &usage::Switches),
            (Source::SoftwareEvent, &software::Software),
            (Source::HardwareEvent, &hardware::Hardware),
        ];
        let source = self.context.settings.counters[self.index].source.load(Relaxed);
        counters.into_iter().find(|it| it.0 as u32 == source).map_or(&amount::Amount, |it| it.1)
    }

    fn read(self) {
        if let Some(value) = self.check(self.counter().read(self)) {
            self.context.block.last[self.index].store(value, Relaxed);
        }
    }

    /// Tells `record` of the first failure, for which it drops the counter.
    fn check<T>(self, outcome: Result<T, isize>) -> Option<T> {
        let failure = &self.context.block.failures[self.index];
        outcome.inspect_err(|errno| _ = failure.compare_exchange(0, errno.unsigned_abs() as u32, Relaxed, Relaxed)).ok()
    }
}

impl Context {
    /// How many counters the run has by now.
    #[inline(always)]
    pub(super) fn counters(self) -> usize {
        self.settings.counters_used.load(Relaxed) as usize
    }

    fn slots(self, thread: &'static Thread, counters: usize) -> impl DoubleEndedIterator<Item = Slot> {
        (1..counters.min(COUNTERS)).map(move |index| Slot { context: self, thread, index })
    }

    pub(super) fn open_counters(self, thread: &'static Thread) {
        self.slots(thread, self.counters()).for_each(|slot| _ = slot.check(slot.counter().open(slot)));
    }

    /// Brings the block's last readings of the first `counters` up to date, but for wall time.
    pub(super) fn read_others(self, counters: usize) {
        Thread::existing().inspect(|thread| self.slots(thread, counters).for_each(Slot::read));
    }

    /// The same in the opposite order, as an item begins.
    pub(super) fn read_others_inwards(self, counters: usize) {
        Thread::existing().inspect(|thread| self.slots(thread, counters).rev().for_each(Slot::read));
    }
}
