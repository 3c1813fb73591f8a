//! What clones do at calls and jumps through pointers.

use super::super::assembler::Assembler;
use super::counting::GS;
use iced_x86::{Code, Decoder, DecoderOptions, Instruction};
use layout::island::Hook;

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

/// Takes a call off the countdown of the function's [site](layout::targets) number `site`, and sets the sign flag if it
/// is to be looked at. Returns where the site's offset is.
pub fn count_call(code: &mut Assembler, site: usize) -> u32 {
    code.emit(&[GS, 0xff, 0x0c, 0x25]); // dec dword gs:[…]
    code.emit(&(8 * site as u32).to_le_bytes());
    code.offset() - 4
}

/// Shows the agent the target that was just pushed, and pops it. Returns where the site's offset is.
pub fn show_target(code: &mut Assembler, site: usize) -> u32 {
    code.emit_pushing(&[], 8);
    let reference = code.offset() + 1;
    code.emit_pushing(&[&[0x68], &(8 * site as u32).to_le_bytes()[..]].concat(), 8); // push …
    code.call_hook_in_place(Hook::RecordTarget);
    code.emit_pushing(&[0x48, 0x83, 0xc4, 16], -16); // add rsp, 16
    reference
}
