//! ELF, DWARF, symbols and call frame information. Nothing here runs a program.

mod call_frames;
mod cfi;
mod dwarf;
mod dynamic;
mod elf;
mod fragile;
mod inspect;
mod linkage;
mod pointers;
mod sections;
mod spans;
mod symbols;
mod sys;
mod x86_64;

pub use call_frames::{CallFrames, CallSite};
pub use dwarf::Origin;
pub use elf::{Elf, Error, Segment};
pub use inspect::{Unfit, inspect, inspect_for};
pub use linkage::{Export, Import};
pub use pointers::{Pointer, Pointers};
pub use symbols::{Frame, Function, Line, LineMatch, LineSearch, Symbols, demangle};
pub use sys::map;
