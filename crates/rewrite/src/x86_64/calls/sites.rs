//! Finds the instructions that use an import's slot.

use super::stubs::{Stub, Target};
use super::{Calls, registers};
use crate::x86_64::text::Text;
use crate::{Reason, Skipped};
use binary::Import;
use iced_x86::{Code, Decoder, DecoderOptions, Instruction, Register};
use layout::FileAddress;

/// What [`Patch`](layout::island::Patch) can hold.
const LONGEST_SITE: usize = 12;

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
        let mut decoded = (None, Err(Reason::NoFunction));
        for (end, index) in references(text, imports) {
            let place = Place::of(text, end - 1);
            if decoded.0 != Some(place) {
                decoded = (Some(place), place.decode(text));
            }
            let instructions = match &decoded.1 {
                Ok(instructions) => instructions,
                Err(reason) => {
                    let is_branch = matches!(text.bytes_from(end.saturating_sub(6)), [0xff, 0x15 | 0x25, ..]);
                    let skipped = is_branch.then(|| Skipped { address: FileAddress(end - 6), reason: *reason });
                    reaches[index].skipped = reaches[index].skipped.or(skipped);
                    reaches[index].escapes = true;
                    continue;
                }
            };
            let Ok(at) = instructions.binary_search_by_key(&end, Instruction::next_ip) else { continue };
            let (site, (import, stub)) = (instructions[at], imports[index]);
            if site.memory_base() != Register::RIP || site.ip_rel_memory_address() != import.slot.0 {
                continue;
            }
            let only_calls = matches!(site.code(), Code::Call_rm64 | Code::Jmp_rm64)
                || (site.code() == Code::Mov_r64_rm64 && registers::is_only_called(instructions, at));
            if !only_calls || site.len() > LONGEST_SITE {
                reaches[index].escapes = true;
                continue;
            }
            let target = *targets[index].get_or_insert_with(|| {
                self.targets.push(Target::new(&import, stub));
                self.targets.len() - 1
            });
            // mold's PLT tells lazy binding the symbol in `r11`.
            let before =
                at.checked_sub(1).map(|before| &instructions[before]).filter(|_| site.code() == Code::Jmp_rm64);
            if let Some(load) =
                before.filter(|it| (it.code(), it.op0_register()) == (Code::Mov_r32_imm32, Register::R11D))
            {
                let unbound = text.bytes_from(import.slot.0).first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
                self.targets[target].lazy_index = Some((unbound, load.immediate32()));
            }
            self.diverted.insert(site.ip(), (site, target));
        }
        reaches
    }
}

/// Wherever four bytes could end an instruction that addresses a slot: the address after them, and the import.
fn references(text: &Text, imports: &[(Import, Stub)]) -> Vec<(u64, usize)> {
    let (Some((first, _)), Some((last, _))) = (imports.first(), imports.last()) else { return Vec::new() };
    let (first, span) = (first.slot.0, last.slot.0 - first.slot.0);
    let mut found = Vec::new();
    for (base, bytes) in text.segments() {
        for (end, &[operands, a, b, c, d]) in (base + 5..).zip(bytes.array_windows()) {
            let slot = end.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into());
            if slot.wrapping_sub(first) <= span && operands & 0xc7 == 0x05 {
                found
                    .extend(imports.binary_search_by_key(&slot, |(import, _)| import.slot.0).map(|index| (end, index)));
            }
        }
    }
    found
}

/// Code that can be decoded from its start.
#[derive(Clone, Copy, PartialEq)]
enum Place<'a> {
    Function(usize),
    LinkageTable(FileAddress, &'a [u8]),
    Unknown,
}

impl<'a> Place<'a> {
    fn of(text: &Text<'a>, address: u64) -> Self {
        text.range_of(address).map(Self::Function).unwrap_or_else(|| {
            let table = text.elf.linkage_tables().find(|(start, it)| address.wrapping_sub(start.0) < it.len() as u64);
            table.map_or(Self::Unknown, |(start, bytes)| Self::LinkageTable(start, bytes))
        })
    }

    fn decode(self, text: &Text) -> Result<Vec<Instruction>, Reason> {
        match self {
            Self::Function(range) => text.decode(range),
            Self::LinkageTable(start, _) if start.0 > i32::MAX as u64 => Err(Reason::TooFar),
            Self::LinkageTable(start, bytes) => {
                Ok(Decoder::with_ip(64, bytes, start.0, DecoderOptions::NONE).into_iter().collect())
            }
            Self::Unknown => Err(Reason::NoFunction),
        }
    }
}
