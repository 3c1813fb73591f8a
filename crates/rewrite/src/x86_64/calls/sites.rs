//! Finds the instructions that use an import's slot.

use super::stubs::{Stub, Target};
use super::{Calls, registers};
use crate::x86_64::scan;
use crate::x86_64::text::Text;
use crate::{Reason, Skipped};
use binary::Import;
use iced_x86::{Code, Decoder, DecoderOptions, Instruction, Register};
use layout::FileAddress;
use rayon::prelude::*;

/// What [`Patch`](layout::island::Patch) can hold.
const LONGEST_SITE: usize = 12;
/// How many functions make it worth handing work to other threads.
const BATCH: usize = 200;

/// Which of an import's calls its stub does not see.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reach {
    /// The code keeps or hands on the function's address, and calls through that pass no stub.
    pub escapes: bool,
    /// A call that was left alone.
    pub skipped: Option<Skipped>,
}

impl Calls {
    /// Leads the calls through each of `imports`, which are sorted by slot, to its stub.
    pub fn divert(&mut self, text: &Text, imports: &[(Import, Stub)]) -> Vec<Reach> {
        let mut reaches = vec![Reach::default(); imports.len()];
        let mut targets = vec![None; imports.len()];
        let references = references(text, imports);
        let places: Vec<_> = references.chunk_by(|one, next| one.0 == next.0).collect();
        let judge = |references: &&[(Place, u64, usize)]| {
            let decoded = references[0].0.decode(text);
            let judge =
                |&(_, end, index): &(_, _, usize)| Some((index, Use::of(text, &decoded, end, &imports[index].0)?));
            references.iter().filter_map(judge).collect::<Vec<_>>()
        };
        let uses: Vec<_> = match places.len() {
            ..BATCH => places.iter().map(judge).collect(),
            _ => places.par_iter().map(judge).collect(),
        };
        for (index, found) in uses.into_iter().flatten() {
            let (import, stub) = &imports[index];
            match found {
                Use::Other(skipped) => {
                    reaches[index] = Reach { escapes: true, skipped: reaches[index].skipped.or(skipped) }
                }
                Use::Call(site, lazy_index) => {
                    let target = *targets[index].get_or_insert_with(|| {
                        self.targets.push(Target::new(import, *stub));
                        self.targets.len() - 1
                    });
                    self.targets[target].lazy_index = self.targets[target].lazy_index.or(lazy_index);
                    self.diverted.insert(site.ip(), (site, target));
                }
            }
        }
        reaches
    }
}

/// What an instruction does with a slot.
enum Use {
    /// It calls the function, or loads its address for nothing but calls. See [`Target::lazy_index`].
    Call(Instruction, Option<(u64, u32)>),
    /// Anything else, or a call that cannot be changed.
    Other(Option<Skipped>),
}

impl Use {
    /// The use by the instruction of `decoded` that ends at `end`, if there is one and it addresses the slot.
    fn of(text: &Text, decoded: &Result<Vec<Instruction>, Reason>, end: u64, import: &Import) -> Option<Self> {
        let instructions = match decoded {
            Ok(instructions) => instructions,
            Err(reason) => {
                let is_branch = matches!(text.bytes_from(end.saturating_sub(6)), [0xff, 0x15 | 0x25, ..]);
                return Some(Self::Other(
                    is_branch.then(|| Skipped { address: FileAddress(end - 6), reason: *reason }),
                ));
            }
        };
        let at = instructions.binary_search_by_key(&end, Instruction::next_ip).ok()?;
        let site = instructions[at];
        if site.memory_base() != Register::RIP || site.ip_rel_memory_address() != import.slot.0 {
            return None;
        }
        let only_calls = matches!(site.code(), Code::Call_rm64 | Code::Jmp_rm64)
            || (site.code() == Code::Mov_r64_rm64 && registers::is_only_called(instructions, at));
        if !only_calls || site.len() > LONGEST_SITE {
            return Some(Self::Other(None));
        }
        // mold's PLT tells lazy binding the symbol in `r11`.
        let before = at.checked_sub(1).map(|before| &instructions[before]).filter(|_| site.code() == Code::Jmp_rm64);
        let load = before.filter(|it| (it.code(), it.op0_register()) == (Code::Mov_r32_imm32, Register::R11D));
        let unbound = || text.bytes_from(import.slot.0).first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
        Some(Self::Call(site, load.map(|load| (unbound(), load.immediate32()))))
    }
}

/// Wherever four bytes could end an instruction that addresses a slot: the address after them, and the import.
fn references(text: &Text, imports: &[(Import, Stub)]) -> Vec<(Place, u64, usize)> {
    let (Some((first, _)), Some((last, _))) = (imports.first(), imports.last()) else { return Vec::new() };
    let (first, span) = (first.slot.0, last.slot.0 - first.slot.0);
    let mut found = Vec::new();
    for (base, bytes) in text.segments() {
        let is_relative = |operands: u8, _| operands & 0xc7 == 0x05;
        scan::pairs(bytes, is_relative, |at| {
            let Some(&displacement) = bytes[at + 1..].first_chunk() else { return };
            let end = base + at as u64 + 5;
            let slot = end.wrapping_add_signed(i32::from_le_bytes(displacement).into());
            if slot.wrapping_sub(first) <= span
                && let Ok(index) = imports.binary_search_by_key(&slot, |(import, _)| import.slot.0)
            {
                found.push((Place::of(text, end - 1), end, index));
            }
        });
    }
    found
}

/// Code that can be decoded from its start.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Function(usize),
    LinkageTable(FileAddress, usize),
    Unknown,
}

impl Place {
    fn of(text: &Text, address: u64) -> Self {
        text.range_of(address).map(Self::Function).unwrap_or_else(|| {
            let table = text.elf.linkage_tables().find(|(start, it)| address.wrapping_sub(start.0) < it.len() as u64);
            table.map_or(Self::Unknown, |(start, bytes)| Self::LinkageTable(start, bytes.len()))
        })
    }

    fn decode(self, text: &Text) -> Result<Vec<Instruction>, Reason> {
        match self {
            Self::Function(range) => text.decode(range),
            Self::LinkageTable(start, _) if start.0 > i32::MAX as u64 => Err(Reason::TooFar),
            Self::LinkageTable(start, length) => {
                let bytes = text.bytes_from(start.0).get(..length).unwrap_or_default();
                Ok(Decoder::with_ip(64, bytes, start.0, DecoderOptions::NONE).into_iter().collect())
            }
            Self::Unknown => Err(Reason::NoFunction),
        }
    }
}
