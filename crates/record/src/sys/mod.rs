//! The system calls that no safe library offers. All of this crate's `unsafe` is here.
#![allow(unsafe_code)]

pub mod counting;
pub mod exec;
pub mod launcher;
pub mod memory;
pub mod sampling;
pub mod scheduling;
pub mod segment;
pub mod signals;
pub mod terminal;
