//! Finds a module's system calls, and offers them to the agent.

use super::assembler::{Assembler, JUMP_LENGTH};
use super::listing::Listing;
use super::probes::Probes;
use super::text::{Text, direct_target, is_padding};
use crate::{Reason, Skipped};
use iced_x86::{Code, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};
use layout::FileAddress;
use layout::island::Hook;

const SYSCALL: [u8; 2] = [0x0f, 0x05];
/// `clone`, `fork`, `vfork` and `clone3`.
const CLONING: [u32; 4] = [56, 57, 58, 435];
/// `mlockall` and `prlimit64`. The agent's memory outlasts the run, and must never be locked or count against a limit.
const LASTING: [u32; 2] = [151, 302];
const RT_SIGRETURN: u32 = 15;

/// How a system call is hooked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syscall {
    /// Offered to [`Hook::Syscall`].
    Plain,
    /// The same, even once the run is over.
    Lasting,
    /// As `Plain`, and followed by [`Hook::Cloned`].
    Cloning,
    /// A branch to `__syscall_cancel_arch`, which goes to [`Hook::CancellableSyscall`] instead.
    Cancellable,
}

/// Adds a probe for each system call that may be `wanted`.
pub fn hook(text: &Text, probes: &mut Probes, wanted: impl Fn(u32) -> bool) -> Vec<Skipped> {
    let mut skipped = Vec::new();
    let mut skip = |address, reason| skipped.push(Skipped { address: FileAddress(address), reason });
    let sites = sites(text, &mut skip);
    let mut ranges: Vec<usize> = sites.iter().map(|&(range, _)| range).collect();
    ranges.dedup();
    let listings = Listing::of_ranges(text, &ranges);
    for (sites, listing) in sites.chunk_by(|a, b| a.0 == b.0).zip(&listings) {
        let Ok(listing) = listing else { continue };
        if is_cancellation_point(&listing.instructions) {
            listing.instructions.iter().for_each(|instruction| probes.pin(instruction));
            divert_callers(text, probes, listing.instructions[0].ip(), &mut skip);
            continue;
        }
        for &(_, index) in sites {
            let syscall = match number(listing, index) {
                Some(number) if number == RT_SIGRETURN || !wanted(number) => continue,
                Some(number) if CLONING.contains(&number) => Syscall::Cloning,
                Some(number) if LASTING.contains(&number) => Syscall::Lasting,
                _ => Syscall::Plain,
            };
            match probes.displace(listing, index..=index) {
                Ok(additions) => additions.syscall = Some(syscall),
                Err(reason) => skip(listing.instructions[index].ip(), reason),
            }
        }
    }
    skipped
}

/// The range and instruction index of each `syscall`.
fn sites(text: &Text, skip: &mut impl FnMut(u64, Reason)) -> Vec<(usize, usize)> {
    let mut sites = Vec::new();
    let mut decoded = (None, Err(Reason::NoFunction));
    for (base, bytes) in text.segments() {
        for at in memchr::memmem::find_iter(bytes, &SYSCALL) {
            let address = base + at as u64;
            let number = match bytes[..at] {
                [.., 0xb8, low, high, 0, 0] | [.., 0x48, 0xc7, 0xc0, low, high, 0, 0] => {
                    Some(u32::from_le_bytes([low, high, 0, 0]))
                }
                _ => None,
            };
            // Unwinders know the return from a signal by its bytes, and its FDE starts inside an instruction.
            if number == Some(RT_SIGRETURN) {
                continue;
            }
            let range = text.range_before(address);
            if let Some(index) = range.filter(|_| decoded.0 != range) {
                decoded = (range, text.decode(index));
            }
            let found = decoded.1.as_deref().map_err(|&reason| reason).and_then(|instructions: &[Instruction]| {
                let index = instructions.partition_point(|instruction| instruction.next_ip() <= address);
                Ok((index, instructions.get(index).ok_or(Reason::NoFunction)?.code()))
            });
            match found {
                Ok((index, Code::Syscall)) => sites.extend(range.map(|range| (range, index))),
                // Where nothing decodes, these two bytes are most likely data unless a number is loaded before them.
                Err(reason) if number.is_some() => skip(address, reason),
                _ => {}
            }
        }
    }
    sites
}

/// The number of the system call that instruction `index` makes, if its own block settles that.
fn number(listing: &Listing, mut index: usize) -> Option<u32> {
    let mut factory = InstructionInfoFactory::new();
    let mut register = Register::RAX;
    while listing.continues_block(index) {
        index -= 1;
        let instruction = &listing.instructions[index];
        let mut uses = factory.info(instruction).used_registers().iter();
        if !uses.any(|it| it.register().full_register() == register && it.access() != OpAccess::Read) {
            continue;
        }
        let (to, from) = (instruction.op0_register(), instruction.op1_register());
        match (instruction.mnemonic(), instruction.op1_kind()) {
            _ if to.full_register() != register || to.size() < 4 => return None,
            (Mnemonic::Xor, OpKind::Register) if to == from => return Some(0),
            (Mnemonic::Mov, OpKind::Register) => register = from.full_register(),
            (Mnemonic::Mov, _) => return instruction.try_immediate(1).ok().map(|number| number as u32),
            _ => return None,
        }
    }
    None
}

/// Whether this is `__syscall_cancel_arch`: it tests the word at `rdi`, leaves if that is set, makes the system call
/// numbered `rsi`, and returns.
fn is_cancellation_point(instructions: &[Instruction]) -> bool {
    let body: Vec<&Instruction> = instructions.iter().filter(|instruction| !is_padding(instruction)).collect();
    let [before @ .., syscall, last] = &body[..] else { return false };
    let takes_number = |it: &&Instruction| (it.op0_register(), it.op1_register()) == (Register::RAX, Register::RSI);
    (syscall.code(), last.code()) == (Code::Syscall, Code::Retnq)
        && before.len() < 20
        && before.iter().take(2).any(|instruction| instruction.memory_base() == Register::RDI)
        && before.iter().any(|instruction| instruction.mnemonic() == Mnemonic::Jne)
        && before.iter().any(takes_number)
}

fn divert_callers(text: &Text, probes: &mut Probes, function: u64, skip: &mut impl FnMut(u64, Reason)) {
    for (source, _) in text.far_branches(|target| target == function) {
        let instructions = text.range_of(source).and_then(|range| text.decode(range).ok()).unwrap_or_default();
        let branch = instructions.iter().find(|instruction| instruction.next_ip() > source);
        if let Some(branch) = branch.filter(|it| direct_target(it) == Some(function) && it.len() >= JUMP_LENGTH)
            && let Err(reason) = probes.divert_cancellable(branch)
        {
            skip(source, reason);
        }
    }
}

/// Emits the hooked form of a `syscall` instruction. Nothing is on the stack while the kernel runs it.
pub fn emit(instruction: &Instruction, syscall: Syscall, code: &mut Assembler) {
    code.call_hook(Hook::Syscall);
    let skip = code.offset() + 2;
    code.emit(&[0xe3, 0]); // jrcxz past the rest
    code.emit(&SYSCALL);
    code.origin(instruction.next_ip(), 0);
    if syscall == Syscall::Cloning {
        code.call_hook(Hook::Cloned);
    }
    code.land_short_jump(skip);
}

/// Emits what stands in for `function`, which is `__syscall_cancel_arch`.
pub fn emit_cancellable(function: u64, code: &mut Assembler) {
    code.origin(function, 0);
    code.emit_to_module(&[0x4c, 0x8d, 0x1d], function, &[]); // lea r11, [function]
    code.jump_to_hook(Hook::CancellableSyscall);
}
