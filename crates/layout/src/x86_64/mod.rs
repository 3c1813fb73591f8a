//! The shared records that are particular to x86-64.

pub mod unwind;
