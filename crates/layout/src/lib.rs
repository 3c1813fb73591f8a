//! The `repr(C)` records that `record` and the agent share. Nothing here allocates or depends on another crate.
//!
//! There are two segments of System V shared memory. `record` writes [`Published`], which the agent maps read-only.
//! Both sides write [`Shared`], so `record` trusts nothing in it. Zeroes are a valid first state of both.
#![no_std]

mod address;
pub mod bursts;
pub mod calls;
pub mod channel;
pub mod crossing;
pub mod delays;
pub mod heap;
pub mod histogram;
pub mod island;
pub mod latency;
pub mod pacing;
pub mod paths;
pub mod ports;
mod real;
pub mod samples;
mod segments;
pub mod stopwatch;
pub mod targets;
pub mod work;
pub mod x86_64;

pub use address::{FileAddress, Location};
pub use real::Real;
pub use segments::{AGENT_VARIABLE, COUNTERS, Counter, Published, SCOUTS, Shared, Stage, Visits};
