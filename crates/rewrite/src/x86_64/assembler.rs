//! Writes an island's code, and notes how each piece is tied to the module.

use super::text::{direct_target, is_call};
use super::unwind;
use crate::Island;
use iced_x86::{Code, ConditionCode, Decoder, DecoderOptions, Instruction, Register};
use layout::crossing::{Arrival, Crossing};
use layout::island::{Exit, Fixup, FixupKind, Hook, Origin, Patch};
use std::collections::HashMap;

/// The bytes below the stack pointer that a function may use without moving it.
pub const RED_ZONE: u32 = 128;
/// The length of a `jmp` with a 32-bit displacement.
pub const JUMP_LENGTH: usize = 5;
pub const JUMP: u8 = 0xe9;
pub const SHORT_JUMP: u8 = 0xeb;
pub const CALL: u8 = 0xe8;
pub const TRAP: u8 = 0xcc;
/// `lea rsp, [rsp+128]`
const ABOVE_RED_ZONE: [u8; 8] = [0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0];

/// A 64-bit constant that is known only once the island is loaded.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Literal {
    Hook(u8),
    Module(u64),
}

/// An island in the making.
#[derive(Default)]
pub struct Assembler {
    island: Island,
    /// The displacements that are still to be pointed at a literal.
    literals: Vec<(u32, Literal)>,
    /// The displacements of branches that are still to be pointed at the module, or at a clone.
    branches: Vec<(u32, u64)>,
    /// Where the clones are, by the address of the original.
    clones: HashMap<u64, u32>,
}

impl Assembler {
    /// Where the next byte goes.
    pub fn offset(&self) -> u32 {
        self.island.bytes.len() as u32
    }

    pub fn emit(&mut self, bytes: &[u8]) {
        self.island.bytes.extend_from_slice(bytes);
    }

    /// What follows stands for the module's instruction at `address`, with `pushed` more bytes on the stack.
    pub fn origin(&mut self, address: u64, pushed: u32) {
        let origin = Origin { start: self.offset(), address: address as u32, pushed };
        self.island.origins.pop_if(|last| last.start == origin.start);
        if self.island.origins.last().is_none_or(|last| (last.address, last.pushed) != (origin.address, pushed)) {
            self.island.origins.push(origin);
        }
    }

    /// Emits `instruction`, which lowers the stack pointer by `bytes` (or raises it, if they are negative).
    pub fn emit_pushing(&mut self, instruction: &[u8], bytes: i32) {
        self.emit(instruction);
        self.note_pushed(bytes);
    }

    fn note_pushed(&mut self, bytes: i32) {
        let last = *self.island.origins.last().expect("code follows an origin");
        self.origin(last.address.into(), last.pushed.strict_add_signed(bytes));
    }

    /// Emits `body` with the stack pointer moved past the red zone. The flags are not touched.
    pub fn below_red_zone(&mut self, body: impl FnOnce(&mut Self)) {
        self.emit_pushing(&[0x48, 0x8d, 0x64, 0x24, 0x80], RED_ZONE as i32); // lea rsp, [rsp-128]
        body(self);
        self.emit_pushing(&ABOVE_RED_ZONE, -(RED_ZONE as i32));
    }

    /// Emits `body`, which may change `rcx` and, if `save_flags` is set, the flags. Afterwards all is as before.
    /// It is told how far the stack pointer was lowered.
    pub fn preserving(&mut self, save_flags: bool, body: impl FnOnce(&mut Self, u32)) {
        self.below_red_zone(|code| {
            code.emit_pushing(&[0x51], 8); // push rcx
            if save_flags {
                code.emit_pushing(&[0x50], 8); // push rax
                code.emit(&[0x9f, 0x0f, 0x90, 0xc0]); // lahf; seto al
                body(code, RED_ZONE + 16);
                code.emit(&[0x04, 0x7f, 0x9e]); // add al, 127; sahf
                code.emit_pushing(&[0x58], -8); // pop rax
            } else {
                body(code, RED_ZONE + 8);
            }
            code.emit_pushing(&[0x59], -8); // pop rcx
        });
    }

    /// Emits a second way out of the last [`preserving`](Self::preserving), which did not save the flags.
    pub fn stop_preserving_again(&mut self) {
        self.note_pushed(RED_ZONE as i32 + 8);
        self.emit_pushing(&[0x59], -8); // pop rcx
        self.emit_pushing(&ABOVE_RED_ZONE, -(RED_ZONE as i32));
    }

    /// Notes that a thread may come to the next byte in place of the `length` bytes at `address` in the module.
    pub fn note_crossing(&mut self, arrival: Arrival, address: u64, length: u16) {
        let new = Crossing { address: address as u32, offset: self.offset(), length, arrival: arrival as u16 };
        let runs_on = |last: &&mut Crossing| {
            let so_far = u32::from(last.length);
            (last.arrival, last.address + so_far, last.offset + so_far) == (new.arrival, new.address, new.offset)
                && last.length.checked_add(length).is_some()
        };
        match self.island.crossings.last_mut().filter(runs_on) {
            Some(last) => last.length += length,
            None => self.island.crossings.push(new),
        }
    }

    /// Jumps to `offset`, which has been emitted.
    pub fn jump_back(&mut self, offset: u32) {
        self.emit(&[JUMP]);
        self.emit(&offset.wrapping_sub(self.offset() + 4).to_le_bytes());
    }

    /// Adds `value` to the 32 bits at `offset`.
    pub fn add_at(&mut self, offset: u32, value: u32) {
        let bytes = self.island.bytes[offset as usize..].first_chunk_mut().expect("it was emitted");
        *bytes = u32::from_le_bytes(*bytes).wrapping_add(value).to_le_bytes();
    }

    /// Emits `bytes`, to which the agent will add what `kind` says.
    pub fn emit_fixed_up(&mut self, bytes: &[u8], kind: FixupKind, argument: u16) {
        self.island.fixups.push(Fixup { offset: self.offset(), argument, kind, reserved: 0 });
        self.emit(bytes);
    }

    /// Emits an instruction made of `head`, the displacement to `target` in the module, and `tail`.
    pub fn emit_to_module(&mut self, head: &[u8], target: u64, tail: &[u8]) {
        self.emit(head);
        let end = self.offset() + 4 + tail.len() as u32;
        self.emit_fixed_up(&(target as u32).wrapping_sub(end).to_le_bytes(), FixupKind::ToModule32, 0);
        self.emit(tail);
    }

    /// Emits an instruction made of `head` and the displacement to `literal`.
    fn emit_with_literal(&mut self, head: &[u8], literal: Literal) {
        self.emit(head);
        self.literals.push((self.offset(), literal));
        self.emit(&[0; 4]);
    }

    pub fn call_hook(&mut self, hook: Hook) {
        self.below_red_zone(|code| code.call_hook_in_place(hook));
    }

    /// As [`call_hook`](Self::call_hook), where nothing is kept below the stack pointer.
    pub fn call_hook_in_place(&mut self, hook: Hook) {
        self.emit_with_literal(&[0xff, 0x15], Literal::Hook(hook as u8));
    }

    pub fn jump_to_hook(&mut self, hook: Hook) {
        self.emit_with_literal(&[0xff, 0x25], Literal::Hook(hook as u8));
    }

    /// Points the short jump that ends at `end` at the next byte.
    pub fn land_short_jump(&mut self, end: u32) {
        self.aim_short_jump(end, self.offset());
    }

    /// Points the short jump that ends at `end` at `target`.
    pub fn aim_short_jump(&mut self, end: u32, target: u32) {
        let distance = i8::try_from(i64::from(target) - i64::from(end)).expect("the jump is short");
        self.island.bytes[end as usize - 1] = distance as u8;
    }

    /// Emits a branch to `target` in the module or, if that is a function with a clone, to the clone.
    pub fn branch(&mut self, opcode: &[u8], target: u64) {
        self.emit(opcode);
        self.branches.push((self.offset(), target));
        self.emit(&[0; 4]);
    }

    /// Notes that the clone of the function at `address` starts at `offset`.
    pub fn note_clone(&mut self, address: u64, offset: u32) {
        self.clones.insert(address, offset);
    }

    pub fn jump_to_module(&mut self, target: u64) {
        self.branch(&[JUMP], target);
    }

    /// Emits what does here as `instruction`, made of `bytes`, does in the module. It must be [`movable`].
    pub fn copy(&mut self, instruction: &Instruction, bytes: &[u8]) {
        match direct_target(instruction) {
            Some(target) if is_call(instruction) => self.branch(&[CALL], target),
            Some(target) if instruction.is_jcc_short_or_near() => {
                self.branch(&[0x0f, 0x80 | condition(instruction)], target);
            }
            Some(target) => self.jump_to_module(target),
            None if instruction.is_ip_rel_memory_operand() => {
                let at = displacement_offset(bytes);
                self.emit_to_module(&bytes[..at], instruction.ip_rel_memory_address(), &bytes[at + 4..]);
            }
            None => self.emit(bytes),
        }
    }

    /// Pushes what `call` would push in the module.
    pub fn push_return_address(&mut self, call: &Instruction) {
        self.emit_with_literal(&[0xff, 0x35], Literal::Module(call.next_ip())); // push [literal]
        self.note_pushed(8);
    }

    /// Compares `r11` with where the module's `address` is loaded.
    pub fn compare_r11_with_module(&mut self, address: u64) {
        self.emit_with_literal(&[0x4c, 0x3b, 0x1d], Literal::Module(address));
    }

    /// Points the 32-bit displacement `at`, which ends its instruction, at the next byte.
    pub fn land_displacement(&mut self, at: u32) {
        let displacement = self.offset() - (at + 4);
        self.island.bytes[at as usize..][..4].copy_from_slice(&displacement.to_le_bytes());
    }

    /// As [`Assembler::copy`] for a call, but the callee returns to the module. Its operand must not use `rsp`.
    pub fn copy_call_returning_to_module(&mut self, call: &Instruction, bytes: &[u8]) {
        self.push_return_address(call);
        if let Some(target) = direct_target(call) {
            return self.jump_to_module(target);
        }
        // No prefix is 0xff. The byte after that opcode tells a call (2) from a jump (4).
        let mut jump = bytes.to_vec();
        jump[bytes.iter().take_while(|&&byte| byte != 0xff).count() + 1] ^= (2 ^ 4) << 3;
        self.copy(call, &jump);
    }

    /// Has `old`, at `address` in the module, replaced by `opcode` with a displacement that leads to `offset`.
    pub fn patch(&mut self, address: u64, old: &[u8], opcode: &[u8], offset: u32) {
        let displacement = offset.wrapping_sub(address as u32 + opcode.len() as u32 + 4);
        self.push_patch(address, old, &[opcode, &displacement.to_le_bytes()].concat(), opcode.len());
    }

    /// Has `old`, at `address` in the module, replaced by a short jump to `target` there.
    pub fn patch_short(&mut self, address: u64, old: &[u8], target: u64) {
        self.push_patch(address, old, &[SHORT_JUMP, target.wrapping_sub(address + 2) as u8], 2);
    }

    /// Notes that the instruction at `offset`, which has room for a jump, finds all as that at `address` would.
    pub fn note_exit(&mut self, offset: u32, address: u64) {
        let length = || Decoder::new(64, &self.island.bytes[offset as usize..], DecoderOptions::NONE).decode().len();
        debug_assert!(length() >= JUMP_LENGTH);
        self.island.exits.push(Exit { offset, address: address as u32 });
    }

    /// Has the last patch stay for good.
    pub fn keep_last_patch(&mut self) {
        self.island.patches.last_mut().into_iter().for_each(|patch| patch.stays = 1);
    }

    /// Has the patches so far stay for good, and so drops the exits.
    pub fn keep_patches(&mut self) {
        self.island.patches.iter_mut().for_each(|patch| patch.stays = 1);
        self.island.exits.clear();
    }

    fn push_patch(&mut self, address: u64, old: &[u8], new: &[u8], displacement_at: usize) {
        let (length, displacement_at) = (new.len() as u16, displacement_at as u8);
        let mut patch =
            Patch { address: address as u32, length, displacement_at, stays: 0, new: [0; 12], old: [0; 12] };
        patch.old[..new.len()].copy_from_slice(&old[..new.len()]);
        patch.new[..new.len()].copy_from_slice(new);
        self.island.patches.push(patch);
    }

    /// Appends `other`, which was assembled from zero, at a multiple of 16. Returns where.
    pub fn append(&mut self, other: Assembler) -> u32 {
        let base = self.offset().next_multiple_of(16);
        self.island.bytes.resize(base as usize, TRAP);
        self.emit(&other.island.bytes);
        for fixup in other.island.fixups {
            let offset = fixup.offset + base;
            match fixup.kind {
                FixupKind::ToModule32 => self.add_at(offset, base.wrapping_neg()),
                FixupKind::FromModule32 | FixupKind::Island64 => self.add_at(offset, base),
                _ => {}
            }
            self.island.fixups.push(Fixup { offset, ..fixup });
        }
        for mut patch in other.island.patches {
            let displacement = patch.new[patch.displacement_at.into()..].first_chunk_mut().expect("it has room");
            *displacement = u32::from_le_bytes(*displacement).wrapping_add(base).to_le_bytes();
            self.island.patches.push(patch);
        }
        self.island.origins.extend(other.island.origins.into_iter().map(|it| Origin { start: it.start + base, ..it }));
        self.island
            .crossings
            .extend(other.island.crossings.into_iter().map(|it| Crossing { offset: it.offset + base, ..it }));
        self.island.exits.extend(other.island.exits.into_iter().map(|it| Exit { offset: it.offset + base, ..it }));
        self.literals.extend(other.literals.into_iter().map(|(at, literal)| (at + base, literal)));
        self.branches.extend(other.branches.into_iter().map(|(at, target)| (at + base, target)));
        self.clones.extend(other.clones.into_iter().map(|(address, at)| (address, at + base)));
        base
    }

    /// Appends the literals and the call frame information.
    pub fn finish(mut self) -> Island {
        if self.island.is_unused() {
            return Island::default();
        }
        for (offset, target) in std::mem::take(&mut self.branches) {
            let clone = self.clones.get(&target).copied();
            if clone.is_none() {
                self.island.fixups.push(Fixup { offset, argument: 0, kind: FixupKind::ToModule32, reserved: 0 });
            }
            self.add_at(offset, clone.unwrap_or(target as u32).wrapping_sub(offset + 4));
        }
        let code_end = self.offset();
        self.island.bytes.resize(code_end.next_multiple_of(8) as usize, TRAP);
        let mut placed = HashMap::new();
        for (at, literal) in std::mem::take(&mut self.literals) {
            let offset = *placed.entry(literal).or_insert_with(|| {
                match literal {
                    Literal::Hook(hook) => self.emit_fixed_up(&[0; 8], FixupKind::Hook64, hook.into()),
                    Literal::Module(address) => self.emit_fixed_up(&address.to_le_bytes(), FixupKind::Module64, 0),
                }
                self.offset() - 8
            });
            self.add_at(at, offset - (at + 4));
        }
        self.island.patches.sort_by_key(|patch| patch.address);
        self.island.crossings.sort_by_key(Crossing::key);
        self.island.crossings.dedup_by_key(|crossing| crossing.key());
        unwind::append(&mut self.island, code_end);
        self.island
    }
}

/// Whether [`Assembler::copy`] can move `instruction`. `loop`, `jrcxz` and `xbegin` have no form that it could use.
pub fn movable(instruction: &Instruction) -> bool {
    let plain = instruction.is_jcc_short_or_near() || instruction.is_jmp_short_or_near() || is_call(instruction);
    (direct_target(instruction).is_none() || plain)
        && instruction.memory_base() != Register::EIP
        && (!is_call(instruction) || matches!(instruction.code(), Code::Call_rel32_64 | Code::Call_rm64))
}

/// The low four bits of a conditional jump's opcode.
pub fn condition(jump: &Instruction) -> u8 {
    jump.condition_code() as u8 - ConditionCode::o as u8
}

/// Where the memory operand's displacement is in an instruction's `bytes`.
pub fn displacement_offset(bytes: &[u8]) -> usize {
    let mut decoder = Decoder::new(64, bytes, DecoderOptions::NONE);
    let instruction = decoder.decode();
    decoder.get_constant_offsets(&instruction).displacement_offset()
}
