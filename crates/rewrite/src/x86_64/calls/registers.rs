//! Follows a function's address from its slot through the registers. LLVM loads it once and calls it in a loop.

use crate::x86_64::text::{direct_target, falls_through, is_call};
use iced_x86::{Code, FlowControl, Instruction, InstructionInfoFactory, OpAccess, OpKind, Register};
use std::collections::HashSet;

/// Sets of registers, by their numbers.
const ARGUMENTS: u16 = 1 << 7 | 1 << 6 | 1 << 2 | 1 << 1 | 1 << 8 | 1 << 9;
const RESULTS: u16 = 1 | 1 << 2;
const PRESERVED: u16 = 1 << 3 | 1 << 5 | 0xf000;
/// Beyond this many steps, the address is taken to escape.
const PATIENCE: usize = 20_000;

fn bit(register: Register) -> u16 {
    if register.is_gpr() { 1 << register.full_register().number() } else { 0 }
}

/// Whether all that becomes of the address that instruction `load` loads is that it is called.
pub fn is_only_called(instructions: &[Instruction], load: usize) -> bool {
    let mut factory = InstructionInfoFactory::new();
    let mut pending = vec![(load + 1, bit(instructions[load].op0_register()))];
    let (mut seen, mut is_called) = (HashSet::new(), false);
    while let Some((index, mut holders)) = pending.pop() {
        let Some(instruction) = instructions.get(index).filter(|_| holders != 0 && seen.insert((index, holders)))
        else {
            continue;
        };
        let (first, second) = (bit(instruction.op0_register()), bit(instruction.op1_register()));
        let is_branch = matches!(instruction.code(), Code::Call_rm64 | Code::Jmp_rm64);
        let called = if is_branch { holders & first } else { 0 };
        let is_copy = matches!(instruction.code(), Code::Mov_r64_rm64 | Code::Mov_rm64_r64) && first != 0;
        is_called |= called != 0;
        if is_copy && holders & second != 0 {
            holders |= first;
        } else if called == 0 {
            let used = factory.info(instruction).used_registers();
            let overwrites = |it: &iced_x86::UsedRegister| it.access() == OpAccess::Write && it.register().size() >= 4;
            if used.iter().any(|it| holders & bit(it.register()) != 0 && !overwrites(it)) {
                return false;
            }
            holders &= !used.iter().fold(0, |set, it| set | bit(it.register()));
        }
        let inside = direct_target(instruction).map(|to| instructions.binary_search_by_key(&to, Instruction::ip).ok());
        let is_table = instruction.code() == Code::Jmp_rm64 && called == 0 && !instruction.is_ip_rel_memory_operand();
        let exposed = match instruction.flow_control() {
            FlowControl::Return => RESULTS,
            FlowControl::Call | FlowControl::IndirectCall | FlowControl::IndirectBranch => ARGUMENTS & !called,
            _ if inside == Some(None) => u16::MAX,
            _ => 0,
        };
        if holders & exposed != 0 || seen.len() > PATIENCE {
            return false;
        }
        if is_call(instruction) {
            holders &= PRESERVED;
        } else if instruction.op0_kind() == OpKind::NearBranch64 {
            pending.extend(inside.flatten().map(|target| (target, holders)));
        } else if is_table {
            let starts = (1..instructions.len()).filter(|&at| !falls_through(&instructions[at - 1]));
            pending.extend(starts.map(|start| (start, holders)));
        }
        pending.extend(falls_through(instruction).then_some((index + 1, holders)));
    }
    is_called
}
