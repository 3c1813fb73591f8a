//! Which registers and flags hold a value that may still be read.
//!
//! Nothing is assumed of registers at a call or a return: gcc's `-fipa-ra` keeps values in ones that the ABI lets a
//! callee change, and hand-written code has conventions of its own. Only the flags die there.

use super::super::text::is_call;
use super::function::Function;
use iced_x86::{
    Code, FlowControl, Instruction, InstructionInfoFactory, InstructionInfoOptions, Mnemonic, OpAccess, OpKind,
    Register,
};

/// A bit for each general register by its number, and then the six arithmetic flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Live(u32);

const REGISTERS: u32 = 0xffff;
const FLAGS: u32 = 0x3f << 16;
/// Unwinders may read these at any moment.
const STACK_AND_FRAME_POINTERS: u32 = 0x30;

impl Live {
    /// On leaving the function.
    pub const AT_EXIT: Live = Live(REGISTERS);

    pub fn has_flags(self) -> bool {
        self.0 & FLAGS != 0
    }

    /// The number of a register that may be overwritten.
    pub fn free_register(self) -> Option<u8> {
        let free = !self.0 & REGISTERS & !STACK_AND_FRAME_POINTERS;
        (free != 0).then(|| free.trailing_zeros() as u8)
    }
}

/// What is live before each instruction. Unless `of_registers` is set, every register is taken to be.
pub fn before_each(function: &Function, order: &[u32], of_registers: bool) -> Vec<Live> {
    let mut factory = InstructionInfoFactory::new();
    let effect = |instruction| effect(&mut factory, instruction, of_registers);
    let effects: Vec<(u32, u32)> = function.body.instructions.iter().map(effect).collect();
    let mut live = vec![Live(0); effects.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &index in order.iter().rev() {
            let (block, span) = (&function.graph.blocks[index as usize], &function.spans[index as usize]);
            let at_exit = if block.exit.is_some() { Live::AT_EXIT.0 } else { 0 };
            let mut bits =
                block.successors.iter().fold(at_exit, |bits, &next| bits | live[function.spans[next as usize].start].0);
            for at in span.clone().rev() {
                bits = bits & !effects[at].1 | effects[at].0;
                changed |= std::mem::replace(&mut live[at].0, bits) != bits;
            }
        }
    }
    live
}

/// What `instruction` reads, and what it surely overwrites in full.
fn effect(factory: &mut InstructionInfoFactory, instruction: &Instruction, of_registers: bool) -> (u32, u32) {
    use Mnemonic::{Rcl, Rcr, Rol, Ror, Sal, Sar, Shl, Shld, Shr, Shrd};
    if is_call(instruction) {
        return (REGISTERS, FLAGS);
    }
    if instruction.code() == Code::Syscall || instruction.flow_control() == FlowControl::Interrupt {
        return (REGISTERS | FLAGS, 0);
    }
    // With a count of zero, shifts and repeats leave the flags alone.
    let shifts = matches!(instruction.mnemonic(), Rcl | Rcr | Rol | Ror | Sal | Sar | Shl | Shld | Shr | Shrd);
    let may_do_nothing = (shifts && instruction.op_kind(instruction.op_count() - 1) == OpKind::Register)
        || instruction.is_string_instruction();
    let mut reads = instruction.rflags_read() << 16 & FLAGS;
    let mut kills = if may_do_nothing { 0 } else { instruction.rflags_modified() << 16 & FLAGS };
    if !of_registers {
        return (reads | REGISTERS, kills);
    }
    for used in factory.info_options(instruction, InstructionInfoOptions::NO_MEMORY_USAGE).used_registers() {
        if used.register().is_gpr() {
            let bit = 1 << used.register().full_register().number();
            // A search for a set bit that finds none leaves its result as it was, and some code relies on that.
            let whole = used.register().size() >= 4
                && !matches!(instruction.mnemonic(), Mnemonic::Bsf | Mnemonic::Bsr | Mnemonic::Tzcnt);
            if used.access() == OpAccess::Write && whole { kills |= bit } else { reads |= bit }
        }
    }
    (reads, kills)
}

/// Whether `instruction` may change any part of `register`.
pub fn writes(factory: &mut InstructionInfoFactory, instruction: &Instruction, register: Register) -> bool {
    factory.info_options(instruction, InstructionInfoOptions::NO_MEMORY_USAGE).used_registers().iter().any(|used| {
        used.register().full_register() == register && !matches!(used.access(), OpAccess::Read | OpAccess::CondRead)
    })
}
