//! Getting into a process, following its modules, and getting into the next.

pub(crate) mod confinement;
mod environment;
pub(crate) mod exec;
pub(crate) mod footprint;
mod island;
pub(crate) mod limits;
pub(crate) mod loader;
pub(crate) mod modules;
mod overlay;
mod replacement;
pub(crate) mod retirement;
pub mod start;
pub mod unwinders;
pub(crate) mod withdrawal;
