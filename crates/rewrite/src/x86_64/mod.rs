//! All that knows x86-64 machine code.

mod assembler;
mod builder;
pub mod calls;
mod clones;
mod collectors;
mod listing;
mod probes;
mod scan;
mod synchronising;
mod syscalls;
mod text;
mod unwind;
pub mod work;

pub use builder::Builder;
pub use collectors::spills_registers;
pub use text::warm_up;
