//! ELF, DWARF, symbols and call frame information. Nothing here runs a program.

mod cfi;
mod elf;
mod inspect;
mod sections;
mod sys;
mod x86_64;

pub use elf::{Elf, Error, Segment};
pub use inspect::{Unfit, inspect};
