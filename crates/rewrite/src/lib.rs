//! Turns machine code into instrumented machine code. Nothing here touches a process.
//!
//! A [`Builder`] collects what is wanted of one ELF file and makes one [`Island`] of it: see [`layout::island`].

mod forest;
mod island;
mod packed;
mod paths;
mod skipped;
mod x86_64;

pub use island::Island;
pub use packed::{Contents, pack};
pub use paths::{CountedFunction, CountedModule, Counting, Pace, Selection};
pub use skipped::{Reason, Skipped};
pub use x86_64::calls::{Callees, Reach, Stub};
pub use x86_64::work::Arrival;
pub use x86_64::{Builder, spills_registers, warm_up};
