//! Finds the tally that a call belongs to, and for a probe the caller.

use super::Context;
use crate::process::modules;
use crate::x86_64::calls::{self, Entry};
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use layout::calls::{Block, Counter, PROBES, SITES, TALLIES, Tally, flag};

/// A call's tally, with its number from 1, and the counter that its stub updates.
#[derive(Clone, Copy)]
pub struct Place {
    pub number: u16,
    pub tally: &'static Tally,
    pub counter: &'static Counter,
}

impl Context {
    pub(super) fn tally(&self, number: u16) -> Option<&'static Tally> {
        self.block.tallies.get(usize::from(number).checked_sub(1)?)
    }

    /// The tally of `site` that is `wanted`, which is made for `module` if there is none.
    fn find(&self, site: usize, module: u32, wanted: impl Fn(&Tally) -> bool) -> Option<(u16, &'static Tally)> {
        let first = &self.block.first_tallies[site % SITES];
        let numbered = |number| Some((number, self.tally(number)?));
        let chain = core::iter::successors(numbered(first.load(Relaxed)), |(_, it)| numbered(it.next.load(Relaxed)));
        chain.take(TALLIES).find(|(_, tally)| wanted(tally)).or_else(|| {
            let more = |used: u32| (used as usize <= TALLIES).then_some(used + 1);
            let (number, tally) =
                numbered(self.block.tallies_used.try_update(Relaxed, Relaxed, more).ok()? as u16 + 1)?;
            tally.site.store((site % SITES) as u32, Relaxed);
            tally.module.store(module, Relaxed);
            tally.next.store(first.swap(number, Relaxed), Relaxed);
            Some((number, tally))
        })
    }

    /// The place of a call that has been counted. `site` has its flags.
    pub(super) fn place(&self, site: usize, return_address: usize) -> Option<Place> {
        if site as u32 & flag::PROBE == 0 {
            let (number, tally) = self.find(site, 0, |_| true)?;
            return Some(Place { number, tally, counter: &self.block.counters[site % SITES] });
        }
        let caller = modules::holding(return_address).map_or(0, |(_, module)| module.number);
        let (number, tally) = self.find(site, caller, |tally| tally.module.load(Relaxed) == caller)?;
        Some(Place { number, tally, counter: &tally.counter })
    }

    /// Counts a call that a probe does not know, if it came through a pointer, and teaches the probe its caller.
    pub(super) fn meet(&self, entry: &mut Entry) -> Option<Place> {
        let has = |flag| entry.site as u32 & flag != 0;
        let (return_address, maybe_bound) = (entry.return_address, has(flag::MAYBE_BOUND));
        let (jumped_to, after_timed_call) = (has(flag::JUMPED_TO), calls::is_trampoline(return_address));
        if maybe_bound {
            entry.forget_binding();
        }
        // A timed call returns to the agent. Its caller is in its frame.
        let true_return = entry.true_return_address();
        let text = modules::holding(true_return).map(|(loaded, _)| loaded.text());
        let is_own = modules::holding(entry.target).is_some_and(|(callee, _)| Some(callee.text()) == text);
        // SAFETY: a call instruction has just run there.
        let call = unsafe { calls::call_before(entry, true_return, text.as_ref()) };
        if is_own || (maybe_bound && !call.through_r11) {
            return None;
        }
        let is_stub = |target| modules::holding(target).is_some_and(|(loaded, _)| loaded.island().contains(&target));
        if jumped_to && (after_timed_call || !call.indirect || call.target.is_some_and(is_stub)) {
            // Another function of the module has ended in this one. Such calls go to a counter that nobody reads.
            let unread = &self.block.counters[entry.site % SITES];
            unread.countdown.store(i64::MAX, Relaxed);
            self.teach(entry.site, return_address..return_address + 1, unread);
            return None;
        }
        let place = self.place(entry.site, true_return)?;
        place.counter.count.fetch_add(1, Relaxed);
        self.teach(entry.site, text.filter(|_| !jumped_to).unwrap_or(true_return..true_return + 1), place.counter);
        (place.counter.countdown.fetch_sub(1, Relaxed) <= 0).then_some(place)
    }

    /// Has the probe of `site` count the calls that return to `addresses` by itself.
    fn teach(&self, site: usize, addresses: Range<usize>, counter: &Counter) {
        let caller = &self.block.callers[site % PROBES];
        let offset = core::ptr::from_ref(counter).addr() - core::ptr::from_ref::<Block>(self.block).addr();
        caller.length.store(0, Relaxed);
        caller.start.store(addresses.start as u64, Relaxed);
        caller.counter.store(offset as u64, Relaxed);
        caller.length.store(addresses.len() as u64, Relaxed);
    }

    /// Clears what was true only of the thread that counted here before.
    pub(super) fn forget_last_thread(&self) {
        for tally in self.block.tallies.iter().take(self.block.tallies_used.load(Relaxed) as usize) {
            tally.open.store(0, Relaxed);
            tally.open_since.set(0.0);
            if tally.counter.count.load(Relaxed) != 0 {
                self.block.callers[tally.site.load(Relaxed) as usize % PROBES].length.store(0, Relaxed);
            }
        }
    }

    /// Keeps the name that `dlsym` is given, unless it is there already.
    pub(super) fn note_look_up(&self, name: usize) {
        if !crate::sys::is_readable(name as u64 & !7) {
            return;
        }
        // SAFETY: `dlsym` is about to read it in the same way.
        let name = unsafe { core::ffi::CStr::from_ptr(name as _) }.to_bytes_with_nul();
        let (names, length) = (&self.block.looked_up, self.block.looked_up_length.load(Relaxed) as usize);
        let mut known = names[..length.min(names.len())].split_inclusive(|byte| byte.load(Relaxed) == 0);
        if !known.any(|it| it.iter().map(|byte| byte.load(Relaxed)).eq(name.iter().copied()))
            && let Some(room) = names.get(length..length + name.len())
        {
            room.iter().zip(name).for_each(|(place, &byte)| place.store(byte, Relaxed));
            self.block.looked_up_length.store((length + name.len()) as u32, Relaxed);
        }
    }
}
