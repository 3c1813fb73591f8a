//! Runs programs and measures them, with a module per mode. Nothing here prints.

pub mod calls;
pub mod causal;
pub mod command;
pub mod compare;
pub mod doctor;
mod input;
pub mod interrupt;
pub mod limits;
pub mod paths;
pub mod run;
mod sampling;
pub mod session;
mod stopwatch;
mod sys;
mod thread_names;
pub mod work;

pub use sys::terminal::terminal_is_free;
