//! The shared records that are particular to x86-64.

pub mod syscalls;
pub mod unwind;

/// The size of a page.
pub const PAGE: u64 = 4096;
