//! What must be known of a function before calls to it are timed or probed.

use crate::x86_64::text::{Text, direct_target, falls_through, is_call};
use binary::Elf;
use iced_x86::{Code, Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};
use layout::FileAddress;
use std::collections::HashSet;

/// A function is followed for this many instructions.
const PATIENCE: usize = 2000;

/// Answers questions about the functions of one file.
pub struct Callees<'a>(Text<'a>);

/// How far below the return address `rsp` and `rbp` point, where that is known.
#[derive(Clone, Copy)]
struct Depths {
    rsp: Option<i64>,
    rbp: Option<i64>,
}

impl Depths {
    fn of(self, register: Register) -> Option<i64> {
        match register {
            Register::RSP => self.rsp,
            Register::RBP => self.rbp,
            _ => None,
        }
    }

    /// The depth of the memory operand.
    fn of_operand(self, instruction: &Instruction) -> Option<i64> {
        let base = self.of(instruction.memory_base()).filter(|_| instruction.memory_index() == Register::None)?;
        Some(base.wrapping_sub(instruction.memory_displacement64() as i64))
    }

    fn after(self, instruction: &Instruction) -> Self {
        let pushed = if is_call(instruction) { 0 } else { -i64::from(instruction.stack_pointer_increment()) };
        let rsp = self.rsp.map(|depth| depth.wrapping_add(pushed));
        let own = self.of(instruction.op0_register());
        let constant = instruction.try_immediate(1).ok().map(|number| number as i64);
        let written = match instruction.mnemonic() {
            Mnemonic::Leave => return Self { rsp: self.rbp.map(|depth| depth.wrapping_sub(8)), rbp: None },
            Mnemonic::Push | Mnemonic::Cmp | Mnemonic::Test | Mnemonic::Call => return Self { rsp, ..self },
            Mnemonic::Mov => self.of(instruction.op1_register()),
            Mnemonic::Lea => self.of_operand(instruction),
            Mnemonic::Sub => own.zip(constant).map(|(depth, bytes)| depth.wrapping_add(bytes)),
            Mnemonic::Add => own.zip(constant).map(|(depth, bytes)| depth.wrapping_sub(bytes)),
            _ => None,
        };
        match instruction.op0_register().full_register() {
            Register::RSP => Self { rsp: written, ..self },
            Register::RBP => Self { rsp, rbp: written },
            _ => Self { rsp, ..self },
        }
    }
}

impl<'a> Callees<'a> {
    /// Reads where the file's functions are.
    pub fn new(elf: &'a Elf) -> Self {
        Self(Text::new(elf))
    }

    /// Whether the function at `entry`, or one that it ends in, reads its return address. If it ends in a jump
    /// through a slot, `slot_does` is asked.
    pub fn reads_return_address(&self, entry: FileAddress, slot_does: impl Fn(FileAddress) -> bool) -> bool {
        let mut pending = vec![(entry.0, Depths { rsp: Some(0), rbp: None })];
        let (mut seen, mut steps) = (HashSet::new(), 0);
        while let Some((start, mut depths)) = pending.pop().filter(|_| steps < PATIENCE) {
            if !seen.insert(start) {
                continue;
            }
            let range = self.0.range_of(start);
            let bytes = self.0.bytes_from(start);
            let length = range.map_or(256, |range| (self.0.ranges[range].end - start) as usize).min(bytes.len());
            for instruction in Decoder::with_ip(64, &bytes[..length], start, DecoderOptions::NONE) {
                steps += 1;
                let loads =
                    matches!(instruction.mnemonic(), Mnemonic::Mov | Mnemonic::Push | Mnemonic::Movq | Mnemonic::Cmp)
                        && instruction.op_kinds().any(|kind| kind == OpKind::Memory);
                let pops = instruction.mnemonic() == Mnemonic::Pop && depths.rsp == Some(0);
                if pops || (loads && depths.of_operand(&instruction) == Some(0)) {
                    return true;
                }
                depths = depths.after(&instruction);
                pending.extend(direct_target(&instruction).filter(|_| !is_call(&instruction)).map(|to| (to, depths)));
                if instruction.flow_control() == FlowControl::IndirectBranch {
                    if instruction.is_ip_rel_memory_operand()
                        && slot_does(FileAddress(instruction.ip_rel_memory_address()))
                    {
                        return true;
                    }
                    // The cases of a jump table are tried last, so that code with a known depth keeps it.
                    let all = range.filter(|_| !instruction.is_ip_rel_memory_operand() && depths.rsp != Some(0));
                    let all = all.and_then(|range| self.0.decode(range).ok()).unwrap_or_default();
                    steps += all.len() / 8;
                    pending.splice(
                        0..0,
                        all.iter()
                            .filter(|it| !falls_through(it))
                            .map(|it| (it.next_ip(), Depths { rsp: None, ..depths })),
                    );
                }
                if !falls_through(&instruction)
                    || (instruction.is_jcc_short_or_near() && !seen.insert(instruction.next_ip()))
                {
                    break;
                }
            }
        }
        false
    }

    /// The functions that the IFUNC resolver at `resolver` chooses between.
    pub fn implementations(&self, resolver: FileAddress) -> Vec<FileAddress> {
        let instructions = self.0.range_of(resolver.0).and_then(|range| self.0.decode(range).ok()).unwrap_or_default();
        let loads = instructions.iter().filter(|it| it.code() == Code::Lea_r64_m && it.is_ip_rel_memory_operand());
        let is_entry = |&to: &u64| self.0.range_of(to).is_some_and(|range| self.0.ranges[range].start == to);
        loads.map(Instruction::ip_rel_memory_address).filter(is_entry).map(FileAddress).collect()
    }

    /// The bytes from each place whose address the code may pass as a second argument.
    pub fn second_arguments(&self) -> impl Iterator<Item = &'a [u8]> {
        const LEA_RSI: [u8; 3] = [0x48, 0x8d, 0x35];
        self.0.segments().flat_map(move |(base, bytes)| {
            memchr::memmem::find_iter(bytes, &LEA_RSI).filter_map(move |at| {
                let displacement = i32::from_le_bytes(*bytes[at + 3..].first_chunk()?);
                Some(self.0.bytes_from((base + at as u64 + 7).wrapping_add_signed(displacement.into())))
            })
        })
    }
}
