//! What is particular to x86-64.

mod plt;
mod resolvers;
mod rules;
mod table;

pub(crate) use plt::{SECTIONS as PLT_SECTIONS, called_slot, stub_target};
pub(crate) use resolvers::implementations;
pub(crate) use rules::Machine;
pub(crate) use table::unwind_table;

/// The `e_machine` of programs that can take the agent.
pub(crate) const MACHINE: object::elf::Machine = object::elf::EM_X86_64;
/// The `e_machine` of the 32-bit programs that the same kernel runs.
pub(crate) const MACHINE_32: object::elf::Machine = object::elf::EM_386;
/// The relocation that adds the load bias to its addend.
pub(crate) const RELATIVE: object::elf::RelocationType = object::elf::R_X86_64_RELATIVE;
/// The soname of glibc's loader.
pub(crate) const LOADER: &str = "ld-linux-x86-64.so.2";
/// The relocations that fill a slot of the global offset table with a symbol's address.
pub(crate) const RELOCATION_SLOTS: [object::elf::RelocationType; 2] =
    [object::elf::R_X86_64_GLOB_DAT, object::elf::R_X86_64_JUMP_SLOT];
/// The relocation that puts a symbol's address into data.
pub(crate) const RELOCATION_ADDRESS: object::elf::RelocationType = object::elf::R_X86_64_64;

/// The first byte of an instruction's opcode, which its copies share whichever registers they use.
pub(crate) fn operation(code: &[u8]) -> Option<u8> {
    code.iter().copied().find(|byte| !(0x40..0x50).contains(byte))
}
