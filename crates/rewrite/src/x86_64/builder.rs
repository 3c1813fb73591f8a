//! Collects what is wanted of one file.

use super::assembler::{Assembler, JUMP_LENGTH, movable};
use super::calls::{Calls, Reach, Stub};
use super::listing::Listing;
use super::probes::{Additions, Probes};
use super::synchronising::{self, Visited};
use super::text::Text;
use super::{clones, syscalls};
use crate::{Counting, Island, Reason, Selection, Skipped};
use binary::Elf;
use layout::FileAddress;

/// Makes the [`Island`] of one file.
pub struct Builder<'a> {
    text: Text<'a>,
    probes: Probes,
    calls: Calls,
    code: Assembler,
}

impl<'a> Builder<'a> {
    /// Starts with nothing instrumented.
    pub fn new(elf: &'a Elf) -> Self {
        Self { text: Text::new(elf), probes: Probes::default(), calls: Calls::default(), code: Assembler::default() }
    }

    /// Offers the agent every system call whose number is `wanted` or is not known before it runs.
    /// `rt_sigreturn` is left alone. Returns the sites that could not be hooked.
    pub fn hook_syscalls(&mut self, wanted: impl Fn(u32) -> bool) -> Vec<Skipped> {
        syscalls::hook(&self.text, &mut self.probes, wanted)
    }

    /// Adds one to progress counter number `counter` each time that control passes one of `addresses`. Returns those
    /// that are left out. Asking again for the same address and counter changes nothing.
    pub fn count_at(&mut self, addresses: &[FileAddress], counter: u16) -> Vec<Skipped> {
        self.count_all(addresses, counter, |_| {})
    }

    /// As [`Builder::count_at`], and has the agent stamp each visit with its virtual time.
    pub fn time_at(&mut self, addresses: &[FileAddress], counter: u16) -> Vec<Skipped> {
        self.count_all(addresses, counter, |additions| additions.visits.push(Visited::Numbered(counter)))
    }

    /// Shows the agent each atomic increment, which may be a visit to one of Coz's begin or end points.
    pub fn watch_increments(&mut self) {
        synchronising::watch_increments(&self.text, &mut self.probes);
    }

    /// Has each thread count its `pause` instructions.
    pub fn count_spins(&mut self) {
        synchronising::count_spins(&self.text, &mut self.probes);
    }

    fn count_all(&mut self, addresses: &[FileAddress], counter: u16, add: impl Fn(&mut Additions)) -> Vec<Skipped> {
        let mut ranges: Vec<usize> = addresses.iter().filter_map(|address| self.text.range_of(address.0)).collect();
        ranges.sort_unstable();
        ranges.dedup();
        let listings = Listing::complete(&self.text, &ranges);
        let mut count = |address: u64| {
            let range = self.text.range_of(address).ok_or(Reason::NoFunction)?;
            let listing = listings[ranges.partition_point(|&other| other < range)].as_ref().map_err(|&why| why)?;
            self.count(listing, address, counter).map(&add)
        };
        addresses.iter().filter_map(|&address| Some(Skipped { address, reason: count(address.0).err()? })).collect()
    }

    fn count(&mut self, listing: &Listing, address: u64, counter: u16) -> Result<&mut Additions, Reason> {
        let index = listing.index_of(address).ok_or(Reason::InsideInstruction)?;
        let first = index - (1..=index).rev().take_while(|&at| listing.continues_block(at)).count();
        let last = index + (index + 1..).take_while(|&at| listing.continues_block(at)).count();
        let mut choices = first..=last;
        if listing.has_unknown_targets {
            // A jump that covers a single instruction is in the way of no branch, wherever that leads.
            let is_roomy =
                |&at: &usize| listing.instructions[at].len() >= JUMP_LENGTH && movable(&listing.instructions[at]);
            let roomy = choices.filter(is_roomy).min_by_key(|at| at.abs_diff(index)).ok_or(Reason::UnknownTargets)?;
            choices = roomy..=roomy;
        }
        let additions = self.probes.displace(listing, choices)?;
        if !additions.counters.contains(&(address, counter)) {
            additions.counters.push((address, counter));
        }
        Ok(additions)
    }

    /// Leads the calls through each of `imports`, which are sorted by slot, to its stub. Says of each what is missed.
    pub fn divert_calls(&mut self, imports: &[(binary::Import, Stub)]) -> Vec<Reach> {
        self.calls.divert(&self.text, imports)
    }

    /// Counts the calls that reach `functions` from other modules and pass no stub. Each is an entry, its site, and
    /// whether the module may jump to it through a slot. They are sorted and distinct. `watch` is as in [`Stub`].
    pub fn probe_entries(&mut self, functions: &[(FileAddress, u32, bool)], watch: bool) -> Vec<Skipped> {
        self.calls.probe(&self.text, &mut self.probes, functions, watch)
    }

    /// Has something done at every call of `functions`, which are sorted. Returns those that were left alone.
    pub fn on_arrival(&mut self, functions: &[(FileAddress, crate::Arrival)]) -> Vec<Skipped> {
        self.calls.arrivals.probe(&self.text, &mut self.probes, functions)
    }

    /// The address of each patch that, as things stand, only serves [`Arrival::Progress`](crate::Arrival) or
    /// [`Stub::Progress`], with that counter. The module behaves the same without it.
    pub fn counting_patches(&self) -> Vec<(FileAddress, u16)> {
        let counted = |address: u64| Some((FileAddress(address), self.calls.counter_at(address)?));
        let windows = self.probes.plain_windows().filter_map(|window| {
            Some((FileAddress(window[0].ip()), window.iter().find_map(|it| self.calls.counter_at(it.ip()))?))
        });
        let sites = self.calls.sites().filter(|&address| !self.probes.is_displaced(address));
        windows.chain(sites.filter_map(counted)).collect()
    }

    /// Whether the agent is to see calls of the module's own functions return, and so must know their callers.
    pub fn has_work_probes(&self) -> bool {
        self.calls.arrivals.has_work()
    }

    /// Generates the code.
    pub fn finish(mut self) -> Island {
        let mut code = self.code;
        self.calls.emit_stubs(&self.text, &mut code);
        self.probes.emit(&self.text, &mut self.calls, &mut code);
        self.calls.patch(&self.text, &mut code);
        code.finish()
    }

    /// As [`Builder::finish`], with a clone of each selected function that counts its paths and holds its probes.
    pub fn finish_counting_paths(mut self, selection: &Selection) -> (Island, Counting) {
        let counted = clones::emit(&self.text, &mut self.probes, selection, &mut self.code);
        (self.finish(), counted)
    }
}
