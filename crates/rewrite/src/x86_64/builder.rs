//! Collects what is wanted of one file.

use super::assembler::Assembler;
use super::listing::Listing;
use super::probes::Probes;
use super::syscalls;
use super::text::Text;
use crate::{Island, Reason, Skipped};
use binary::Elf;
use layout::FileAddress;

/// Makes the [`Island`] of one file.
pub struct Builder<'a> {
    text: Text<'a>,
    probes: Probes,
}

impl<'a> Builder<'a> {
    /// Starts with nothing instrumented.
    pub fn new(elf: &'a Elf) -> Self {
        Self { text: Text::new(elf), probes: Probes::default() }
    }

    /// Offers the agent every system call whose number is `wanted` or is not known before it runs.
    /// `rt_sigreturn` is left alone. Returns the sites that could not be hooked.
    pub fn hook_syscalls(&mut self, wanted: impl Fn(u32) -> bool) -> Vec<Skipped> {
        syscalls::hook(&self.text, &mut self.probes, wanted)
    }

    /// Adds one to progress counter number `counter` each time that control passes `address`.
    /// Asking again for the same address and counter changes nothing.
    pub fn count_at(&mut self, address: FileAddress, counter: u16) -> Result<(), Skipped> {
        self.count(address.0, counter).map_err(|reason| Skipped { address, reason })
    }

    fn count(&mut self, address: u64, counter: u16) -> Result<(), Reason> {
        let range = self.text.range_of(address).ok_or(Reason::NoFunction)?;
        let listing = Listing::of_ranges(&self.text, &[range]).remove(0)?;
        if listing.has_unknown_targets {
            return Err(Reason::UnknownTargets);
        }
        let index = listing.index_of(address).ok_or(Reason::InsideInstruction)?;
        let first = index - (1..=index).rev().take_while(|&at| listing.continues_block(at)).count();
        let last = index + (index + 1..).take_while(|&at| listing.continues_block(at)).count();
        let counters = &mut self.probes.displace(&listing, first..=last)?.counters;
        if !counters.contains(&(address, counter)) {
            counters.push((address, counter));
        }
        Ok(())
    }

    /// Generates the code.
    pub fn finish(self) -> Island {
        let mut code = Assembler::default();
        self.probes.emit(&self.text, &mut code);
        code.finish()
    }
}
