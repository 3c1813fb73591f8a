//! The `repr(C)` records that `record` and the agent share. Nothing here allocates or depends on another crate.
#![no_std]

mod address;
pub mod island;
pub mod x86_64;

pub use address::FileAddress;
