//! Numbers the paths of a graph `0..count` (Ball and Larus, 1996).
//!
//! A back edge ends one path and starts another. So does every edge into a merge point from which more than a limit
//! of paths lead on, which keeps the number of paths linear in the number of edges. What is left is acyclic, and a
//! path's id is the first id of its start plus the values of its arcs.

use super::Graph;
use profile::paths::{End, Start};
use std::ops::Range;

/// No function has more paths, whatever the limit.
const MOST_PATHS: u64 = 1 << 24;

/// Where an arc leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Block(u32),
    End(End),
}

/// One way on from a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arc {
    pub to: Step,
    /// What taking it adds to the id.
    pub value: u32,
}

/// The paths that begin in one way at one block. Their ids are consecutive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Beginning {
    pub start: Start,
    pub block: u32,
    pub first: u32,
}

/// The numbering of one graph.
#[derive(Clone, Debug)]
pub struct Numbering {
    arcs: Vec<Arc>,
    /// Where each block's arcs start, and where the last block's end.
    first_arcs: Vec<u32>,
    /// How many paths lead on from each block.
    pub onward: Vec<u32>,
    /// The graph's roots, and then the continuations in order of block.
    pub beginnings: Vec<Beginning>,
    /// The blocks, each before all that it leads to other than by a back edge.
    pub order: Vec<u32>,
    /// How many paths there are.
    pub count: u32,
}

impl Numbering {
    /// Numbers `graph`, with at most `limit` paths leading on from any merge point that a path passes.
    pub fn new(graph: &Graph, limit: u32) -> Self {
        let order = reverse_postorder(graph);
        let mut limits = std::iter::successors(Some(limit), |&limit| (limit > 0).then_some(limit / 4));
        limits.find_map(|limit| Self::with_limit(graph, &order, limit)).expect("with no merges, paths are few")
    }

    fn with_limit(graph: &Graph, order: &[u32], limit: u32) -> Option<Self> {
        let blocks = graph.blocks.len();
        let mut position = vec![0; blocks];
        order.iter().enumerate().for_each(|(at, &block)| position[block as usize] = at);
        let mut ways_in = vec![0u32; blocks];
        let targets = graph.blocks.iter().flat_map(|block| &block.successors);
        targets.chain(graph.roots.iter().map(|root| &root.1)).for_each(|&block| ways_in[block as usize] += 1);

        let mut first_arcs = vec![0];
        for block in &graph.blocks {
            first_arcs.push(first_arcs.last()? + block.successors.len() as u32 + u32::from(block.exit.is_some()));
        }
        let mut arcs = vec![Arc { to: Step::Block(0), value: 0 }; first_arcs[blocks] as usize];
        let (mut onward, mut continues) = (vec![0u32; blocks], vec![false; blocks]);
        let fits = |paths: u64| (paths <= MOST_PATHS || limit == 0).then_some(paths as u32);
        for &index in order.iter().rev() {
            let (index, block) = (index as usize, &graph.blocks[index as usize]);
            let step = |&next: &u32| match next as usize {
                to if position[to] <= position[index] => Step::End(End::Loop(next)),
                to if onward[to] > limit && ways_in[to] > 1 => Step::End(End::Cut(next)),
                _ => Step::Block(next),
            };
            let mut paths = 0;
            let steps = block.successors.iter().map(step).chain(block.exit.map(Step::End));
            for (arc, to) in arcs[first_arcs[index] as usize..].iter_mut().zip(steps) {
                *arc = Arc { to, value: paths };
                let added = match to {
                    Step::Block(next) => onward[next as usize],
                    Step::End(end) => {
                        end.next().into_iter().for_each(|next| continues[next as usize] = true);
                        1
                    }
                };
                paths = fits(u64::from(paths) + u64::from(added))?;
            }
            onward[index] = paths;
        }

        let continued = (0..blocks).filter(|&block| continues[block]).map(|block| (Start::Continued, block as u32));
        let (mut beginnings, mut count) = (Vec::new(), 0);
        for (start, block) in graph.roots.iter().copied().chain(continued) {
            beginnings.push(Beginning { start, block, first: count });
            count = fits(u64::from(count) + u64::from(onward[block as usize]))?;
        }
        Some(Self { arcs, first_arcs, onward, beginnings, order: order.to_vec(), count })
    }

    /// The indices, among all arcs, of those from `block`.
    pub fn arc_indices(&self, block: u32) -> Range<usize> {
        self.first_arcs[block as usize] as usize..self.first_arcs[block as usize + 1] as usize
    }

    /// The ways on from `block`: one for each successor, in order, and then one for its exit.
    pub fn arcs(&self, block: u32) -> &[Arc] {
        &self.arcs[self.arc_indices(block)]
    }

    /// How many arcs there are.
    pub fn arc_count(&self) -> usize {
        self.arcs.len()
    }

    /// How many paths lead on once `arc` is taken.
    pub fn paths_after(&self, arc: &Arc) -> u32 {
        match arc.to {
            Step::Block(next) => self.onward[next as usize],
            Step::End(_) => 1,
        }
    }

    /// The index of the beginning that follows a back edge or cut to `block`.
    pub fn continuation(&self, block: u32) -> usize {
        self.beginnings.partition_point(|it| it.start != Start::Continued || it.block < block)
    }

    /// The index of the beginning of path `id`.
    pub fn beginning_of(&self, id: u32) -> usize {
        self.beginnings.partition_point(|beginning| beginning.first <= id) - 1
    }

    /// Calls `visit` with each block of path `id` and the index of the arc that leaves it. Returns the path's end.
    pub fn walk(&self, id: u32, mut visit: impl FnMut(u32, usize)) -> End {
        let Beginning { mut block, first, .. } = self.beginnings[self.beginning_of(id)];
        let mut rest = id - first;
        loop {
            let arc = self.arc_indices(block).start + self.arcs(block).partition_point(|arc| arc.value <= rest) - 1;
            visit(block, arc);
            rest -= self.arcs[arc].value;
            match self.arcs[arc].to {
                Step::Block(next) => block = next,
                Step::End(end) => return end,
            }
        }
    }
}

/// An edge that does not lead forward in this order closes a cycle, whether or not the graph is reducible.
fn reverse_postorder(graph: &Graph) -> Vec<u32> {
    let mut seen = vec![false; graph.blocks.len()];
    let (mut order, mut stack) = (Vec::with_capacity(seen.len()), Vec::new());
    for &(_, root) in &graph.roots {
        if !std::mem::replace(&mut seen[root as usize], true) {
            stack.push((root, graph.blocks[root as usize].successors.iter()));
        }
        while let Some((block, successors)) = stack.last_mut() {
            match successors.find(|&&next| !std::mem::replace(&mut seen[next as usize], true)) {
                Some(&next) => stack.push((next, graph.blocks[next as usize].successors.iter())),
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
    }
    order.reverse();
    order
}
