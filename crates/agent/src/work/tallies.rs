//! Finds and makes a thread's tallies and meters.

use super::{Context, add};
use core::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};
use layout::work::{COUNTERS, Gate, TALLIES, Tally};

/// The next number of a table, unless it is full. `used` then says so.
fn take(used: &AtomicU32) -> Option<u16> {
    let number = (used.load(Relaxed) as usize + 1).min(TALLIES);
    used.store(number as u32, Relaxed);
    (number < TALLIES).then_some(number as u16)
}

/// Zeroes a record of the block, which also brings its pages in.
fn clear<T>(record: &T) {
    // SAFETY: the block's records are whole, aligned words of atomics, and this thread alone writes them.
    let words = unsafe { core::slice::from_raw_parts(core::ptr::from_ref(record).cast(), size_of::<T>() / 8) };
    words.iter().for_each(|word: &AtomicU64| word.store(0, Relaxed));
}

impl Context {
    /// Runs a `chore` that may fault pages in or wait, and keeps its cost out of the open items.
    #[cold]
    pub(super) fn unobserved<T>(self, chore: impl FnOnce() -> T) -> T {
        let (counters, last) = (self.counters(), &self.block.last);
        let (seen, began) = (last.each_ref().map(|it| it.load(Relaxed)), self.settings.now());
        self.read_others(counters);
        let mut before = last.each_ref().map(|it| it.load(Relaxed));
        before[0] = began;
        let result = chore();
        self.read_others(counters);
        last[0].store(self.settings.now(), Relaxed);
        for index in 0..counters.min(COUNTERS) {
            let cost = last[index].load(Relaxed).saturating_sub(before[index]);
            self.block.open().iter().for_each(|item| add(&item.began[index], cost));
            last[index].store(seen[index].wrapping_add(cost), Relaxed);
        }
        result
    }

    /// The number of the tally for `kind` in this `place`.
    #[inline(never)]
    pub(super) fn find_tally(self, kind: u16, place: u32) -> Option<u16> {
        let (block, account) = (self.block, &self.block.kinds[usize::from(kind)]);
        let numbers =
            core::iter::successors(Some(account.first.load(Relaxed)), |&it| Some(block.tally(it).next.load(Relaxed)));
        let mut numbers = numbers.take(TALLIES).take_while(|&number| number != 0);
        numbers.find(|&number| block.tally(number).place.load(Relaxed) == place).or_else(|| {
            let number = take(&block.tallies_used)?;
            let tally = block.tally(number);
            self.unobserved(|| {
                clear(tally);
                if place != 0 && block.item_cost_ns.load(Relaxed) == 0 {
                    self.calibrate();
                }
            });
            tally.kind.store(kind, Relaxed);
            tally.place.store(place, Relaxed);
            tally.next.store(account.first.swap(number, Relaxed), Relaxed);
            Some(number)
        })
    }

    /// Finds what timing an item costs the item around it, at the least.
    fn calibrate(self) {
        let once = |_| {
            let began = self.settings.now();
            self.read_others(self.counters());
            self.settings.now().saturating_sub(began)
        };
        let sums = (0..4).map(|_| (0..2).map(once).sum::<u64>());
        self.block.item_cost_ns.store(sums.min().unwrap_or(0).max(1) as u32, Relaxed);
    }

    /// The numbers of a tally's first meters. One is zero if there was no room for it.
    pub(super) fn meters(self, tally: &Tally, counters: usize) -> &[AtomicU16] {
        let meters = &tally.meters[..counters.min(COUNTERS)];
        let has_room = (self.block.meters_used.load(Relaxed) as usize) < TALLIES;
        if has_room && meters.last().is_some_and(|last| last.load(Relaxed) == 0) {
            self.unobserved(|| {
                let missing = meters.iter().filter(|meter| meter.load(Relaxed) == 0);
                for (meter, number) in missing.zip(core::iter::from_fn(|| take(&self.block.meters_used))) {
                    clear(self.block.meter(number));
                    meter.store(number, Relaxed);
                }
            });
        }
        meters
    }

    /// Follows the program's switch. When that has first started the measuring, the block is emptied.
    #[cold]
    pub(super) fn pass_gate(self) -> Option<()> {
        (!self.link.shared.gate.is_stopped()).then_some(())?;
        self.exclusively(|| {
            let block = self.block;
            self.leave_from(0);
            block.kinds.iter().take(self.settings.kinds_used.load(Relaxed) as usize + 1).for_each(clear);
            block.tallies.iter().take(block.tallies_used.swap(0, Relaxed) as usize + 1).for_each(clear);
            block.meters_used.store(0, Relaxed);
            block.gate.store(Gate::STARTED, Relaxed);
            Some(())
        })
    }
}
