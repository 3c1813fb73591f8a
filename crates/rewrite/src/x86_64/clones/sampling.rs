//! The instructions that clones need to count only some of their paths. [`layout::pacing`] says what they work on.

use super::super::assembler::Assembler;
use super::super::text::is_call;
use super::counting::{GS, RCX, Slot};
use super::function::Function;
use super::liveness::Live;
use crate::paths::Count;
use iced_x86::{Code, Decoder, DecoderOptions, Instruction, Register};
use layout::island::Hook;
use layout::pacing::{COUNTDOWN, GATE};

fn emit_at_base(code: &mut Assembler, head: &[u8], offset: i32) {
    code.emit(&[&[GS], head, &[0x25], &offset.to_le_bytes()].concat());
}

/// Takes a path off the countdown, and sets the sign flag if it is to be looked at.
fn count_down(code: &mut Assembler) {
    emit_at_base(code, &[0x48, 0xff, 0x0c], COUNTDOWN); // dec qword gs:[…]
}

/// Offers the agent a path, with `rcx` saved. Returns where the counter's offset is.
fn offer(code: &mut Assembler, count: Count, slot: Option<Slot>, pushed: u32) -> u32 {
    let index = match count {
        Count::Stored(offset) => {
            slot.expect("a stored sum has a slot").emit(code, 0x8b, RCX, pushed); // mov ecx, [slot]
            code.emit(&[0x48, 0x81, 0xc1]); // add rcx, …
            offset
        }
        Count::Known(id) => {
            code.emit(&[0x48, 0xc7, 0xc1]); // mov rcx, …
            id.into()
        }
    };
    let reference = code.offset();
    code.emit(&((8 * index) as i32).to_le_bytes());
    code.call_hook_in_place(Hook::RecordPath);
    reference
}

/// A path's end under counted bursts, where the flags are live. Returns where the counter's offset is.
pub fn count_keeping_flags(code: &mut Assembler, count: Count, slot: Option<Slot>) -> u32 {
    let mut reference = 0;
    code.preserving(true, |code, pushed| {
        count_down(code);
        code.emit(&[0x79, 0]); // jns
        let end = code.offset();
        reference = offer(code, count, slot, pushed);
        code.land_short_jump(end);
    });
    reference
}

/// The rare half of a path's end under counted bursts, which is kept out of the way.
pub struct Aside {
    /// The end of the branch that leads to it.
    back: u32,
    count: Count,
    slot: Option<Slot>,
}

impl Aside {
    /// Emits the common half.
    pub fn branch(code: &mut Assembler, count: Count, slot: Option<Slot>) -> Self {
        count_down(code);
        code.emit(&[0x0f, 0x88, 0, 0, 0, 0]); // js
        Self { back: code.offset(), count, slot }
    }

    /// Returns where the counter's offset is.
    pub fn emit(self, code: &mut Assembler) -> u32 {
        let mut reference = 0;
        code.land_displacement(self.back - 4);
        code.preserving(false, |code, pushed| reference = offer(code, self.count, self.slot, pushed));
        code.jump_back(self.back);
        reference
    }
}

/// Leaves for `address` in the module, unless a timed burst is on.
pub fn gate(code: &mut Assembler, address: u64, live: Live) {
    if !live.has_flags() {
        emit_at_base(code, &[0x80, 0x3c], GATE); // cmp byte gs:[…], 0
        code.emit(&[0]);
        return code.emit_to_module(&[0x0f, 0x84], address, &[]); // je
    }
    let mut shut = 0;
    code.preserving(false, |code, _| {
        emit_at_base(code, &[0x8b, 0x0c], GATE); // mov ecx, gs:[…]
        code.emit(&[0xe3, 0]); // jrcxz
        shut = code.offset();
    });
    code.emit(&[0xeb, 0]); // jmp
    let open = code.offset();
    code.land_short_jump(shut);
    code.stop_preserving_again();
    code.emit_to_module(&[0xe9], address, &[]);
    code.land_short_jump(open);
}

/// Whether `function` may keep values below its stack pointer. One that makes calls does not.
pub fn may_use_red_zone(function: &Function) -> bool {
    let instructions = &function.body.instructions;
    let is_below = |it: &Instruction| {
        matches!(it.memory_base(), Register::RSP | Register::RBP) && (it.memory_displacement64() as i64) < 0
    };
    !instructions.iter().any(is_call) && instructions.iter().any(is_below)
}

/// Whether `instruction` calls or jumps through a pointer.
pub fn is_indirect(instruction: &Instruction) -> bool {
    matches!(instruction.code(), Code::Call_rm64 | Code::Jmp_rm64)
}

/// Pushes the pointer that `branch`, made of `bytes`, goes through.
pub fn push_target(code: &mut Assembler, branch: &Instruction, bytes: &[u8]) {
    // No prefix is 0xff. The byte after that opcode tells a call (2) and a jump (4) from a push (6).
    let (prefixes, rest) = bytes.split_at(bytes.iter().take_while(|&&byte| byte != 0xff).count());
    let kept = prefixes.iter().filter(|prefix| !matches!(prefix, 0x3e | 0x66 | 0xf2));
    let push: Vec<u8> = kept.copied().chain([0xff, rest[1] | 6 << 3]).chain(rest[2..].iter().copied()).collect();
    let address = branch.next_ip() - push.len() as u64;
    code.copy(&Decoder::with_ip(64, &push, address, DecoderOptions::NONE).decode(), &push);
}

/// Pushes the pointer in the GOT entry at `slot`.
pub fn push_slot(code: &mut Assembler, slot: u64) {
    code.emit_to_module(&[0xff, 0x35], slot, &[]);
}

/// Pops the pointer that was just pushed, and calls or jumps to it or to its clone. Signals spare the red zone.
pub fn redirect(code: &mut Assembler, is_call: bool) {
    code.emit_pushing(&[], 8);
    code.call_hook_in_place(Hook::Redirect);
    code.emit_pushing(&[0x48, 0x83, 0xc4, 8], -8); // add rsp, 8
    code.emit(&[0xff, if is_call { 0x54 } else { 0x64 }, 0x24, 0xf8]); // call or jmp [rsp-8]
}
