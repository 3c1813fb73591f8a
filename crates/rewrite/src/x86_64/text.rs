//! A module's code: its bytes, its functions and their instructions.

use crate::Reason;
use binary::Elf;
use iced_x86::{Code, Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind};
use layout::FileAddress;
use std::ops::Range;
use std::sync::OnceLock;

/// The reach of a branch with an 8-bit displacement.
const SHORT_REACH: u64 = 130;

/// The code of one file. Addresses here are file addresses, bare because the decoder's are.
pub struct Text<'a> {
    pub elf: &'a Elf,
    /// What each FDE covers, sorted.
    pub ranges: Vec<Range<u64>>,
    restartable: Option<Range<FileAddress>>,
    far_branches: OnceLock<Vec<(u32, u32)>>,
}

impl<'a> Text<'a> {
    pub fn new(elf: &'a Elf) -> Self {
        let ranges = elf.function_ranges().iter().map(|range| range.start.0..range.end.0).collect();
        Self { elf, ranges, restartable: elf.restartable_sequences(), far_branches: OnceLock::new() }
    }

    /// The file's bytes from `address` to the end of its segment.
    pub fn bytes_from(&self, address: u64) -> &'a [u8] {
        self.elf.bytes_from(FileAddress(address)).unwrap_or_default()
    }

    /// The bytes that `instruction` was decoded from.
    pub fn bytes_of(&self, instruction: &Instruction) -> &'a [u8] {
        &self.bytes_from(instruction.ip())[..instruction.len()]
    }

    /// The address and bytes of each executable segment.
    pub fn segments(&self) -> impl Iterator<Item = (u64, &'a [u8])> {
        let executable = self.elf.segments().iter().filter(|segment| segment.executable);
        executable.map(|segment| (segment.address.0, self.bytes_from(segment.address.0)))
    }

    /// The index of the last range that starts at or before `address`.
    pub fn range_before(&self, address: u64) -> Option<usize> {
        self.ranges.partition_point(|range| range.start <= address).checked_sub(1)
    }

    /// The index of the range that holds `address`.
    pub fn range_of(&self, address: u64) -> Option<usize> {
        self.range_before(address).filter(|&index| address < self.ranges[index].end)
    }

    /// A range, with the gap that follows it.
    pub fn reach(&self, index: usize) -> Range<u64> {
        let range = &self.ranges[index];
        range.start..self.ranges.get(index + 1).map_or(range.end, |next| next.start)
    }

    /// The instructions of a range, then any that it runs on into (glibc ends the FDE of `clone` before its
    /// `syscall`), then the padding up to the next range.
    pub fn decode(&self, index: usize) -> Result<Vec<Instruction>, Reason> {
        let range = &self.ranges[index];
        if range.end > i32::MAX as u64 {
            return Err(Reason::TooFar);
        }
        let bytes = self.bytes_from(range.start);
        let bytes = &bytes[..bytes.len().min((self.reach(index).end - range.start) as usize)];
        let mut instructions = Vec::with_capacity((range.end - range.start).min(bytes.len() as u64) as usize / 3);
        let mut decoder = Decoder::with_ip(64, bytes, range.start, DecoderOptions::NONE);
        let runs_on = |before: &[Instruction]| {
            before.iter().rfind(|it| !is_padding(it)).is_some_and(|last| falls_through(last) && !is_call(last))
        };
        while decoder.can_decode() {
            // Decoding in place is much quicker than copying what has just been written field by field.
            instructions.push(Instruction::default());
            let (instruction, before) = instructions.split_last_mut().expect("one was pushed");
            decoder.decode_out(instruction);
            if instruction.ip() >= range.end && !is_padding(instruction) && !runs_on(before) {
                instructions.pop();
                break;
            }
            if instruction.is_invalid() {
                return Err(Reason::Undecodable);
            }
        }
        let arms_sequence = |records: &Range<FileAddress>| {
            let operands =
                instructions.iter().flat_map(|it| [it.memory_displacement64(), it.try_immediate(1).unwrap_or(0)]);
            operands.map(FileAddress).any(|operand| records.contains(&operand))
        };
        if self.restartable.as_ref().is_some_and(arms_sequence) { Err(Reason::Restartable) } else { Ok(instructions) }
    }

    /// Everything that looks like a branch or call with a 32-bit displacement to a `wanted` address, as the address
    /// of its opcode and its target. Nothing is decoded, so some are parts of other instructions.
    pub fn far_branches(&self, wanted: impl Fn(u64) -> bool) -> Vec<(u64, u64)> {
        let all = self.far_branches.get_or_init(|| self.scan_far_branches());
        all.iter().map(|&(from, to)| (from.into(), to.into())).filter(|&(_, to)| wanted(to)).collect()
    }

    /// No code above 4 GiB is changed, so branches there are left out.
    fn scan_far_branches(&self) -> Vec<(u32, u32)> {
        let mut found = Vec::new();
        for (base, bytes) in self.segments() {
            let is_branch = |opcode: u8, next: u8| (opcode & 0xfe == 0xe8) | ((opcode == 0x0f) & (next & 0xf0 == 0x80));
            super::scan::pairs(bytes, is_branch, |at| {
                let end = at + 5 + usize::from(bytes[at] == 0x0f);
                if let Some(&displacement) = bytes[end - 4..].first_chunk() {
                    let target = (base + end as u64).wrapping_add_signed(i32::from_le_bytes(displacement).into());
                    found.extend(u32::try_from(base + at as u64).ok().zip(u32::try_from(target).ok()));
                }
            });
        }
        found
    }

    /// The `wanted` targets of direct jumps in those neighbours of range `index` that may have a short one to such
    /// a target. The other neighbours are not decoded.
    pub fn targets_of_neighbours(&self, index: usize, wanted: impl Fn(u64) -> bool) -> Vec<u64> {
        let own = self.reach(index);
        let near = own.start.saturating_sub(SHORT_REACH)..own.end.saturating_add(SHORT_REACH);
        let before = (0..index).rev().take_while(|&other| self.reach(other).end > near.start);
        let after = (index + 1..self.ranges.len()).take_while(|&other| self.ranges[other].start < near.end);
        let may_jump = |&other: &usize| {
            let reach = self.reach(other);
            let (start, end) = (reach.start.max(near.start), reach.end.min(near.end));
            self.bytes_from(start).windows(2).zip(start..end).any(|(pair, at)| {
                matches!(pair[0], 0x70..=0x7f | 0xe0..=0xe3 | 0xeb)
                    && wanted(at.wrapping_add_signed(2 + i64::from(pair[1] as i8)))
            })
        };
        let decoded = before.chain(after).filter(may_jump).flat_map(|other| self.decode(other).unwrap_or_default());
        decoded.filter(|it| !is_call(it)).filter_map(|it| direct_target(&it)).filter(|&to| wanted(to)).collect()
    }
}

/// Builds the decoder's tables, which the first module would otherwise wait for.
pub fn warm_up() {
    let _ = Decoder::new(64, &[], DecoderOptions::NONE);
}

/// Whether linkers and assemblers fill gaps with this.
pub fn is_padding(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3)
}

/// Whether this pushes a return address.
pub fn is_call(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Call
}

/// Whether the next instruction may run after this one.
pub fn falls_through(instruction: &Instruction) -> bool {
    use FlowControl::{Exception, IndirectBranch, Return, UnconditionalBranch};
    !matches!(instruction.flow_control(), UnconditionalBranch | IndirectBranch | Return | Exception)
        && instruction.code() != Code::Hlt
}

/// Where a direct branch or call leads.
pub fn direct_target(instruction: &Instruction) -> Option<u64> {
    (instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch64())
}
