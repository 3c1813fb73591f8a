//! A function's control-flow graph.

use profile::paths::{End, Start, Successors};
use serde::{Deserialize, Serialize};

/// Every block is reachable from a root.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Graph {
    /// In order of address.
    pub blocks: Vec<Block>,
    /// Where control arrives other than along an edge, and how.
    pub roots: Vec<(Start, u32)>,
    /// The addresses of its calls and tail calls through pointers, in order.
    pub sites: Vec<u32>,
}

/// A basic block. It has successors, an exit, or both.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub address: u32,
    /// From `address` to its last instruction.
    pub last_offset: u32,
    pub instructions: u32,
    /// What a copy of it takes.
    pub bytes: u32,
    /// No two are the same. Of a conditional jump's two, the first is for not jumping.
    pub successors: Successors,
    /// How control may leave the graph from here.
    pub exit: Option<End>,
    /// Whether it may be left in the middle, by a call that does not return.
    pub calls: bool,
    /// Whether the compiler expected it to be rare.
    pub cold: bool,
}
