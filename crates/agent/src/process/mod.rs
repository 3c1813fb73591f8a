//! Getting into a process, following its modules, and getting into the next.

mod environment;
pub(crate) mod exec;
mod island;
pub(crate) mod loader;
pub(crate) mod modules;
pub mod start;
pub mod unwinders;
pub(crate) mod withdrawal;
