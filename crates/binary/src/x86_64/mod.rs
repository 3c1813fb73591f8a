//! What is particular to x86-64.

mod plt;
mod rules;
mod table;

pub(crate) use plt::stub_target;
pub(crate) use table::unwind_table;

/// The `e_machine` of programs that can take the agent.
pub(crate) const MACHINE: object::elf::Machine = object::elf::EM_X86_64;
/// The `e_machine` of the 32-bit programs that the same kernel runs.
pub(crate) const MACHINE_32: object::elf::Machine = object::elf::EM_386;
/// The soname of glibc's loader.
pub(crate) const LOADER: &str = "ld-linux-x86-64.so.2";
