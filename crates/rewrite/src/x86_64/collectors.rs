//! Recognises a conservative garbage collector by how it brings the preserved registers onto the stack.

use super::text::{Text, direct_target, falls_through, is_call};
use binary::{CallFrames, Elf};
use iced_x86::{Code, Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, OpAccess, Register};
use layout::FileAddress;
use std::cell::LazyCell;

/// A place in `elf` that saves those registers and has no need to.
pub fn spills_registers(elf: &Elf) -> Option<FileAddress> {
    let text = Text::new(elf);
    // A landing pad, which may lie elsewhere, could be what uses them.
    let frames = LazyCell::new(|| CallFrames::new(elf));
    let mut ranges = text.ranges.iter().enumerate();
    let by_pushing = ranges.find(|&(index, range)| pushes_unused(&text, range) && !frames.has_lsda(index));
    let by_pushing = by_pushing.map(|(_, range)| range.start);
    by_pushing.or_else(|| context_never_resumed(&text)).map(FileAddress)
}

/// Whether the function pushes `r12` to `r15`, leaves them alone, and calls something. That is what
/// `__builtin_unwind_init` makes.
fn pushes_unused(text: &Text, range: &std::ops::Range<u64>) -> bool {
    const PROLOGUE_BYTES: usize = 40;
    let bytes = text.bytes_from(range.start);
    let bytes = &bytes[..bytes.len().min((range.end - range.start) as usize)];
    let pushed = bytes.windows(2).take(PROLOGUE_BYTES).filter(|pair| matches!(pair, [0x41, 0x54..=0x57]));
    if pushed.fold(0, |seen, pair| seen | 1 << (pair[1] & 3)) != 0b1111 {
        return false;
    }
    let (mut calls, mut has_purpose) = (false, false);
    for it in Decoder::with_ip(64, bytes, range.start, DecoderOptions::NONE) {
        let registers = [it.op0_register(), it.op1_register(), it.op2_register(), it.memory_base(), it.memory_index()];
        let uses = !matches!(it.code(), Code::Push_r64 | Code::Pop_r64)
            && registers.iter().any(|it| (Register::R12..=Register::R15).contains(&it.full_register()));
        // Coroutines and unwinders change stacks, and a function that holds `__builtin_setjmp` takes a label.
        let sets_stack = it.op0_register() == Register::RSP && it.code() == Code::Mov_r64_rm64;
        let takes_label = it.is_ip_rel_memory_operand() && range.contains(&it.ip_rel_memory_address());
        let may_leave = it.flow_control() == FlowControl::IndirectBranch
            || direct_target(&it).is_some_and(|to| !is_call(&it) && !range.contains(&to));
        if uses || sets_stack || takes_label || may_leave {
            return false;
        }
        calls |= is_call(&it);
        // Assembly that neither restores them nor hands their place on only wants a frame of that shape.
        has_purpose |=
            it.op0_register() == Register::R15 && it.code() == Code::Pop_r64 || it.op1_register() == Register::RSP;
    }
    calls && has_purpose
}

/// A call of `setjmp` or `getcontext` that fills a local variable, and whose result is ignored.
fn context_never_resumed(text: &Text) -> Option<u64> {
    let imports = text.elf.imports();
    let switches = imports.iter().any(|it| ["makecontext", "setcontext", "swapcontext"].contains(&it.name));
    let saves = |name: &str| ["setjmp", "sigsetjmp"].contains(&name) || (name == "getcontext" && !switches);
    let slots: Vec<u64> =
        imports.iter().filter(|it| saves(it.name.trim_start_matches('_'))).map(|it| it.slot.0).collect();
    if slots.is_empty() {
        return None;
    }
    let (mut calls, mut stubs) = (Vec::new(), Vec::new());
    for (base, bytes) in text.segments() {
        super::scan::pairs(
            bytes,
            |opcode, mode| (opcode == 0xff) & ((mode == 0x15) | (mode == 0x25)),
            |at| {
                let address = base + at as u64;
                let slot = |&bytes| (address + 6).wrapping_add_signed(i32::from_le_bytes(bytes).into());
                if bytes[at + 2..].first_chunk().is_some_and(|displacement| slots.contains(&slot(displacement))) {
                    if bytes[at + 1] == 0x15 { &mut calls } else { &mut stubs }.push(address);
                }
            },
        );
    }
    // A PLT entry may start with `endbr64` and `bnd`.
    let is_stub = |target: u64| stubs.iter().any(|jump| jump.wrapping_sub(target) <= 5);
    calls.extend(text.far_branches(is_stub).into_iter().map(|(from, _)| from));
    calls.into_iter().find(|&call| {
        let instructions = text.range_of(call).and_then(|range| text.decode(range).ok()).unwrap_or_default();
        let (before, rest) = instructions.split_at(instructions.partition_point(|it| it.ip() < call));
        matches!(rest, [it, after @ ..] if it.ip() == call && is_call(it) && passes_local(before) && ignores_result(after))
    })
}

/// Whether `code` ends with an address on the stack in `rdi`.
fn passes_local(code: &[Instruction]) -> bool {
    let mut register = Register::RDI;
    for instruction in code.iter().rev().take_while(|it| !is_call(it)) {
        match instruction.code() {
            _ if instruction.op0_register().full_register() != register => continue,
            Code::Mov_r64_rm64 | Code::Mov_rm64_r64 => register = instruction.op1_register(),
            Code::Lea_r64_m => register = instruction.memory_base(),
            _ => return false,
        }
        if matches!(register, Register::RSP | Register::RBP | Register::None) {
            break;
        }
    }
    matches!(register, Register::RSP | Register::RBP)
}

/// Whether `eax` is surely dead at the start of `code`.
fn ignores_result(code: &[Instruction]) -> bool {
    let mut factory = InstructionInfoFactory::new();
    let decides = |instruction: &Instruction| {
        let mut uses = factory
            .info(instruction)
            .used_registers()
            .iter()
            .filter(|it| it.register().full_register() == Register::RAX)
            .peekable();
        if uses.peek().is_some() {
            Some(uses.all(|it| it.access() == OpAccess::Write))
        } else if is_call(instruction) {
            Some(true)
        } else {
            (!falls_through(instruction)).then_some(false)
        }
    };
    code.iter().find_map(decides) == Some(true)
}
