//! The instructions that clones need to count only some of their paths. [`layout::pacing`] says what they work on.

use super::super::assembler::Assembler;
use super::super::text::is_call;
use super::counting::{GS, RCX, Slot};
use super::function::Function;
use crate::paths::Count;
use iced_x86::{Instruction, Register};
use layout::island::Hook;
use layout::pacing::{self, GATE};

fn emit_at_base(code: &mut Assembler, head: &[u8], offset: i32) {
    code.emit(&[&[GS], head, &[0x25], &offset.to_le_bytes()].concat());
}

/// Takes a path off a lane of the countdown, and sets the sign flag if it is to be looked at.
pub fn count_down(code: &mut Assembler, lane: usize) {
    emit_at_base(code, &[0x48, 0xff, 0x0c], pacing::lane(lane)); // dec qword gs:[…]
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
pub fn count_keeping_flags(code: &mut Assembler, lane: usize, count: Count, slot: Option<Slot>) -> u32 {
    let mut reference = 0;
    code.preserving(true, |code, pushed| {
        count_down(code, lane);
        code.emit(&[0x79, 0]); // jns
        let end = code.offset();
        reference = offer(code, count, slot, pushed);
        code.land_short_jump(end);
    });
    reference
}

/// A path's end under counted bursts, once it is known to be looked at. Returns where the counter's offset is.
pub fn offer_path(code: &mut Assembler, count: Count, slot: Option<Slot>) -> u32 {
    let mut reference = 0;
    code.preserving(false, |code, pushed| reference = offer(code, count, slot, pushed));
    reference
}

/// Asks the agent whether a timed burst goes on, and leaves for `address` in the module if not.
pub fn check_burst(code: &mut Assembler, address: u64, has_red_zone: bool) {
    if has_red_zone {
        code.call_hook(Hook::CheckBurst)
    } else {
        code.call_hook_in_place(Hook::CheckBurst)
    }
    code.emit_to_module(&[0x0f, 0x84], address, &[]); // je
}

/// Leaves for `address` in the module, unless a timed burst is on. It keeps the flags, and cannot end the burst.
pub fn gate_keeping_flags(code: &mut Assembler, address: u64) {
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
