//! The patches that lead from a function into its clone.
//!
//! Once they are in place no other instruction of the original runs, so a jump may cover any of them. Where two
//! doors are too close for that, one is a short jump to a jump nearby.

use super::super::assembler::{Assembler, JUMP, JUMP_LENGTH};
use super::super::text::{Text, is_padding};
use super::function::Function;
use crate::Reason;
use std::collections::BTreeMap;

const LONG: u64 = JUMP_LENGTH as u64;
const SHORT: u64 = 2;

/// Leads each address of `doors` to its offset in `code`.
pub fn open(text: &Text, function: &Function, doors: &BTreeMap<u64, u32>, code: &mut Assembler) -> Result<(), Reason> {
    let mut room = Room { function, taken: doors.keys().map(|&address| (address, address + 1)).collect() };
    let mut cramped = Vec::new();
    for (&address, &offset) in doors {
        if room.take(address + 1, LONG - 1) {
            code.patch(address, text.bytes_from(address), &[JUMP], offset);
        } else if room.take(address + 1, SHORT - 1) {
            cramped.push((address, offset));
        } else {
            return Err(Reason::NoRoom);
        }
    }
    for (address, offset) in cramped {
        let mut within_reach = (address + SHORT).saturating_sub(128)..address + SHORT + 128;
        let relay = within_reach.find(|&relay| room.take(relay, LONG)).ok_or(Reason::NoRoom)?;
        code.patch_short(address, text.bytes_from(address), relay);
        code.patch(relay, text.bytes_from(relay), &[JUMP], offset);
        // A thread may stand at the relay, where the original has no instruction.
        code.keep_patches();
    }
    Ok(())
}

struct Room<'a> {
    function: &'a Function,
    /// The start and end of what patches have.
    taken: BTreeMap<u64, u64>,
}

impl Room<'_> {
    /// Takes these bytes, if they are padding or code that the clone has, and no patch has them.
    fn take(&mut self, start: u64, length: u64) -> bool {
        let instructions = &self.function.body.instructions;
        let is_spare = |address: u64| {
            let index = instructions.partition_point(|instruction| instruction.next_ip() <= address);
            let covering = instructions.get(index).filter(|instruction| instruction.ip() <= address);
            covering.is_some_and(|instruction| self.function.blocks[index].is_some() || is_padding(instruction))
        };
        let end = start + length;
        let free =
            self.taken.range(..end).next_back().is_none_or(|(_, &taken)| taken <= start) && (start..end).all(is_spare);
        self.taken.extend(free.then_some((start, end)));
        free
    }
}
