//! What whyprof's tests and benchmarks share: system packages, compilers and test programs.
//! Whatever cannot be provided is a panic, never a skipped test.

mod packages;
mod programs;
#[cfg(feature = "ratios")]
pub mod ratios;

pub use packages::require;
pub use programs::{Folder, awkward, repository, succeed};
