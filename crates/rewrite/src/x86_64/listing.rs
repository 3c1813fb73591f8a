//! A function's instructions, with every place where control can arrive other than from the instruction before.

use super::text::{Text, direct_target, falls_through, is_call, is_padding};
use crate::Reason;
use iced_x86::{Code, FlowControl, Instruction, Register};
use rayon::prelude::*;

/// The decoded form of one range.
pub struct Listing {
    pub instructions: Vec<Instruction>,
    /// For each instruction, whether control may arrive there by a jump, a return or an exception.
    pub entered: Vec<bool>,
    /// Whether an indirect jump may lead to places that are not in `entered`.
    pub has_unknown_targets: bool,
}

impl Listing {
    /// Decodes the ranges with these sorted indices. It takes one pass over the module for all of them.
    pub fn of_ranges(text: &Text, ranges: &[usize]) -> Vec<Result<Self, Reason>> {
        let mut listings: Vec<_> = ranges.par_iter().with_min_len(32).map(|&range| Self::alone(text, range)).collect();
        let (Some(&first), Some(&last)) = (ranges.first(), ranges.last()) else { return listings };
        let span = text.ranges[first].start..text.ranges.get(last + 1).map_or(u64::MAX >> 1, |next| next.start);
        let position = |target| ranges.partition_point(|&range| text.ranges[range].start <= target) - 1;
        let sieve = super::scan::Sieve::new(ranges.iter().map(|&range| text.reach(range)));
        let inside = |target| {
            sieve.may_hold(target)
                && span.contains(&target)
                && listings[position(target)].as_ref().is_ok_and(|it| it.index_of(target).is_some())
        };
        for (_, target) in text.far_branches(inside) {
            if let Ok(listing) = &mut listings[position(target)] {
                listing.enter(target);
            }
        }
        listings
    }

    /// As [`Listing::of_ranges`], with the jump tables, labels and landing pads of each whole function, which may have
    /// several ranges. That takes a survey of the module.
    pub fn complete(text: &Text, ranges: &[usize]) -> Vec<Result<Self, Reason>> {
        let mut listings = Self::of_ranges(text, ranges);
        for (listing, targets) in listings.iter_mut().zip(super::clones::indirect_targets(text, ranges)) {
            if let Ok(listing) = listing {
                listing.has_unknown_targets = targets.is_none();
                targets.into_iter().flatten().for_each(|target| listing.enter(target));
            }
        }
        listings
    }

    /// All but the far branches from other functions.
    fn alone(text: &Text, range: usize) -> Result<Self, Reason> {
        let instructions = text.decode(range)?;
        let mut listing = Self { entered: vec![false; instructions.len()], instructions, has_unknown_targets: false };
        let mut targets = vec![text.ranges[range].start];
        let mut after_transfer = false;
        for instruction in &listing.instructions {
            // What follows a jump or a call is reached somehow: this covers return addresses and landing pads.
            if after_transfer && !is_padding(instruction) {
                targets.push(instruction.ip());
                after_transfer = false;
            }
            after_transfer |= !falls_through(instruction) || is_call(instruction);
            targets.extend(is_call(instruction).then(|| instruction.next_ip()));
            targets.extend(direct_target(instruction));
            targets.extend(instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address()));
        }
        let indirect = |it: &&Instruction| it.flow_control() == FlowControl::IndirectBranch;
        if listing.instructions.iter().filter(indirect).any(|jump| !jump.is_ip_rel_memory_operand()) {
            let entries = listing.possible_table_entries(text);
            listing.has_unknown_targets = !entries.iter().any(|&entry| listing.index_of(entry).is_some());
            targets.extend(entries);
        }
        targets.into_iter().for_each(|target| listing.enter(target));
        let is_new = |target| listing.index_of(target).is_some_and(|index| !listing.entered[index]);
        text.targets_of_neighbours(range, is_new).into_iter().for_each(|target| listing.enter(target));
        Ok(listing)
    }

    /// Reads everything that the function points at as a jump table, for as long as the entries lead to code.
    fn possible_table_entries(&self, text: &Text) -> Vec<u64> {
        let mut entries = Vec::new();
        for instruction in &self.instructions {
            let table = instruction.memory_displacement64();
            let bytes = text.bytes_from(table);
            let is_code = |&entry: &u64| text.range_of(entry).is_some();
            if instruction.code() == Code::Lea_r64_m && instruction.is_ip_rel_memory_operand() {
                let offsets = bytes.as_chunks().0.iter().map(|&entry| i32::from_le_bytes(entry));
                entries.extend(offsets.map(|offset| table.wrapping_add_signed(offset.into())).take_while(is_code));
            } else if instruction.memory_base() != Register::None || instruction.memory_index_scale() != 8 {
                continue;
            }
            entries.extend(bytes.as_chunks().0.iter().map(|&entry| u64::from_le_bytes(entry)).take_while(is_code));
        }
        entries
    }

    /// The index of the instruction that starts at `address`.
    pub fn index_of(&self, address: u64) -> Option<usize> {
        self.instructions.binary_search_by_key(&address, Instruction::ip).ok()
    }

    fn enter(&mut self, address: u64) {
        if let Some(index) = self.index_of(address) {
            self.entered[index] = true;
        }
    }

    /// Whether instruction `index` runs exactly as often as the one before it.
    pub fn continues_block(&self, index: usize) -> bool {
        index > 0
            && self.entered.get(index) == Some(&false)
            && self.instructions[index - 1].flow_control() == FlowControl::Next
            && falls_through(&self.instructions[index - 1])
    }
}
