//! Leads calls between modules through stubs that count them.
//!
//! Only code is changed, never the global offset table. So binding, symbol versions, indirect functions and the
//! addresses of functions are as the loader makes them.

mod callees;
mod entries;
mod registers;
mod sites;
mod stubs;

pub use callees::Callees;
pub use sites::Reach;
pub use stubs::{Stub, store_site};

use super::assembler::{Assembler, JUMP};
use super::text::{Text, is_call};
use entries::Entry;
use iced_x86::{Code, Instruction};
use std::collections::BTreeMap;
use stubs::Target;

/// What is wanted of one module's calls.
#[derive(Default)]
pub struct Calls {
    targets: Vec<Target>,
    /// By address, the instructions that are to use a stub, with the index of its target.
    diverted: BTreeMap<u64, (Instruction, usize)>,
    /// Where each target's stub is, once it is emitted.
    offsets: Vec<u32>,
    /// By the address of the probe.
    entries: BTreeMap<u64, Entry>,
    /// The entries at which every call is seen, from whichever module.
    pub arrivals: super::work::Entries,
}

impl Calls {
    /// The addresses of the instructions that use a stub.
    pub fn sites(&self) -> impl Iterator<Item = u64> {
        self.diverted.keys().copied()
    }

    /// The progress counter for whose sake the instruction at `address` is changed.
    pub fn counter_at(&self, address: u64) -> Option<u16> {
        self.arrivals.counter_at(address).or_else(|| self.targets[self.diverted.get(&address)?.1].counter())
    }

    /// Emits the stubs. It comes before all code that uses them.
    pub fn emit_stubs(&mut self, text: &Text, code: &mut Assembler) {
        // To an unwinder, a stub is like a tail call or the start of a function.
        let described = || self.diverted.values().filter_map(|(site, _)| Some((site, text.range_of(site.ip())?)));
        let tail_call = described().find(|(site, _)| site.code() == Code::Jmp_rm64).map(|(site, _)| site.ip());
        let origin = tail_call.or(described().next().map(|(_, range)| text.ranges[range].start));
        let origin = origin.or(self.diverted.keys().next().copied()).unwrap_or(0);
        self.offsets = self.targets.iter().map(|target| target.emit(origin, code)).collect();
    }

    /// Emits what is added to an `instruction` that a probe has displaced. If that replaces it, the result says
    /// whether control goes on to the next.
    pub fn emit_displaced(&mut self, text: &Text, instruction: &Instruction, code: &mut Assembler) -> Option<bool> {
        self.arrivals.emit_arrivals(instruction, code);
        if let Some(goes_on) = self.arrivals.emit_loop(instruction, code) {
            return Some(goes_on);
        }
        if let Some(entry) = self.entries.get(&instruction.ip()) {
            entry.emit(text, code);
        }
        let (_, target) = self.diverted.remove(&instruction.ip())?;
        let is_load = instruction.code() == Code::Mov_r64_rm64;
        if is_call(instruction) {
            code.push_return_address(instruction);
        }
        code.emit(&if is_load { head(text, instruction) } else { vec![JUMP] });
        code.emit(&self.offsets[target].wrapping_sub(code.offset() + 4).to_le_bytes());
        Some(is_load)
    }

    /// Patches the instructions that no probe has displaced.
    pub fn patch(&self, text: &Text, code: &mut Assembler) {
        for (&address, (instruction, target)) in &self.diverted {
            code.patch(address, text.bytes_of(instruction), &head(text, instruction), self.offsets[*target]);
        }
    }
}

/// All but the displacement of an instruction that is as long as `site`, and takes a stub for the slot's content.
fn head(text: &Text, site: &Instruction) -> Vec<u8> {
    let bytes = text.bytes_of(site);
    if let (Code::Mov_r64_rm64, [prefixes @ .., _, operands, _, _, _, _]) = (site.code(), bytes) {
        return [prefixes, &[0x8d, *operands]].concat(); // lea
    }
    // By prefixes that mean nothing to it, it stays one instruction, and a call keeps its return address.
    std::iter::repeat_n(0x2e, bytes.len() - 5).chain([if is_call(site) { 0xe8 } else { JUMP }]).collect()
}
