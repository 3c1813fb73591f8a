//! A tiny program that starts commands and waits for them.
//!
//! At `exec`, Linux takes the peak memory of the address space that is being left as the first peak of the new
//! program. A command that whyprof started itself would seem at least as large as whyprof, and one that a fork of it
//! started, still larger than `true`. The launcher is smaller than any program. It also adopts the orphans of its
//! commands, so all that a command started can be found below it, whatever session or process group it moved to.

#[allow(unsafe_code)]
#[expect(dead_code, reason = "the program is here for its protocol, and so that it is linted and formatted")]
mod sys;

pub use sys::protocol::{Reply, Request};

/// The executable.
pub static PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/launcher"));
