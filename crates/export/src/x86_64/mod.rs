//! What the exports need to know of x86-64 instructions.

use binary::Elf;
use iced_x86::{Decoder, DecoderOptions, FlowControl, Mnemonic};
use layout::FileAddress;

/// One instruction.
#[derive(Clone, Copy)]
pub struct Instruction {
    pub address: FileAddress,
    pub kind: Kind,
}

/// What an instruction does to the flow of control. Targets are those that the instruction itself states.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Padding,
    Plain,
    Call(FileAddress),
    Jump(FileAddress),
    ConditionalJump(FileAddress),
    /// An indirect jump, a return or a trap.
    Leaves,
}

impl Kind {
    /// Where it may call or jump to.
    pub fn target(self) -> Option<FileAddress> {
        match self {
            Kind::Call(target) | Kind::Jump(target) | Kind::ConditionalJump(target) => Some(target),
            _ => None,
        }
    }
}

/// The instructions from `start` on, for as long as they are valid.
pub fn decode(elf: &Elf, start: FileAddress) -> impl Iterator<Item = Instruction> {
    let decoder = Decoder::with_ip(64, elf.bytes_from(start).unwrap_or_default(), start.0, DecoderOptions::NONE);
    decoder.into_iter().take_while(|it| !it.is_invalid()).map(|it| {
        let target = Some(FileAddress(it.near_branch_target())).filter(|target| target.0 != 0);
        let kind = match (it.flow_control(), target) {
            _ if matches!(it.mnemonic(), Mnemonic::Nop | Mnemonic::Int3) => Kind::Padding,
            (FlowControl::Call, Some(target)) => Kind::Call(target),
            (FlowControl::UnconditionalBranch, Some(target)) => Kind::Jump(target),
            (FlowControl::ConditionalBranch, Some(target)) => Kind::ConditionalJump(target),
            (FlowControl::IndirectBranch | FlowControl::Return | FlowControl::Exception, _) => Kind::Leaves,
            _ => Kind::Plain,
        };
        Instruction { address: FileAddress(it.ip()), kind }
    })
}
