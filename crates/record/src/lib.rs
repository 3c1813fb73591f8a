//! Runs programs and measures them, with a module per mode. Nothing here prints.

pub mod command;
pub mod compare;
pub mod interrupt;
mod sys;
