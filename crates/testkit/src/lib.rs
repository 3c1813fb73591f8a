//! What whyprof's tests and benchmarks share: system packages, compilers and test programs.
//! Whatever cannot be provided is a panic, never a skipped test.

mod browser;
mod desk;
mod fuzz;
mod packages;
mod programs;
#[cfg(feature = "ratios")]
pub mod ratios;

pub use browser::Page;
pub use desk::{Condition, Desk, Said, marked_line};
pub use fuzz::fuzz;
pub use packages::{is_root, require, unpack};
pub use programs::{Folder, awkward, awkward_rounds, build_member, repository, succeed};
