//! Path numbering, and the plan for counting paths. Nothing here knows an instruction set.

mod counted;
mod graph;
mod layout;
mod lead_in;
mod numbering;
mod plan;
#[cfg(test)]
mod tests;
mod weights;

pub(crate) use counted::counted_roots;
pub use counted::{CountedFunction, CountedModule, Counting, Pace, Selection};
pub(crate) use graph::{Block, Graph};
pub(crate) use layout::order_pieces;
pub(crate) use numbering::{Numbering, Step};
pub(crate) use plan::{BlockCopy, Count, Link, Plan, Target, Update};
pub(crate) use weights::Weights;
