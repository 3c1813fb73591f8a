//! Turns a plan into pieces of straight code with jumps between them, and puts those in order.

use super::super::assembler::condition;
use super::super::text::{direct_target, falls_through};
use super::flow::Flow;
use super::function::Function;
use crate::paths::{Count, Link, Numbering, Pace, Plan, Target, counted_roots, order_pieces};
use profile::paths::{End, Start};

/// By how much an edge that falls through in the original is preferred, when the weights are guesses.
const AS_COMPILED: f32 = 4.0;

/// What a piece holds.
#[derive(Clone, Copy)]
pub enum Content {
    /// A copy of this block, less its last jump. If it always leaves the graph, the count for that.
    Block(u32, Option<Count>),
    /// The code of a link, run in the state that the instruction with this index expects.
    Link(Link, usize),
    /// The same for a link that leaves the function for this address, from the instruction with this index.
    Exit(Link, usize, u64),
    /// Leaves for the original of the instruction with this index, unless a timed burst is on.
    Gate(usize),
}

/// Where control goes after a piece. The numbers are of pieces.
#[derive(Clone)]
pub enum Next {
    Nowhere,
    Goto(usize),
    Branch {
        condition: u8,
        taken: usize,
        otherwise: usize,
    },
    /// For each entry of the block's table, the piece, or `None` to keep the entry.
    Table(Vec<Option<usize>>),
}

pub struct Piece {
    pub content: Content,
    pub next: Next,
    pub weight: f32,
}

/// The pieces of one clone: first the plan's copies, and then others.
pub struct Pieces {
    pub pieces: Vec<Piece>,
    /// For each root of the graph, where it is entered.
    pub roots: Vec<usize>,
    /// The order to emit them in.
    pub order: Vec<usize>,
}

struct Maker<'a> {
    function: &'a Function,
    plan: &'a Plan,
    pieces: Vec<Piece>,
    /// For each of the numbering's beginnings, its first piece.
    beginnings: Vec<usize>,
    /// Weight, from, to.
    edges: Vec<(f32, usize, usize)>,
    bias: f32,
}

impl Pieces {
    pub fn new(function: &Function, numbering: &Numbering, plan: &Plan, measured: bool, pace: Pace) -> Self {
        let copy = |copy: &crate::paths::BlockCopy| {
            let weight = plan.links[copy.links.clone()].iter().map(|link| link.weight).sum();
            Piece { content: Content::Block(copy.block, None), next: Next::Nowhere, weight }
        };
        let (pieces, bias) = (plan.copies.iter().map(copy).collect(), if measured { 1.01 } else { AS_COMPILED });
        let mut maker = Maker { function, plan, pieces, beginnings: Vec::new(), edges: Vec::new(), bias };
        let counted = counted_roots(&function.graph, numbering);
        for (index, (beginning, link)) in numbering.beginnings.iter().zip(&plan.links).enumerate() {
            let at = function.spans[beginning.block as usize].start;
            let mut first = maker.follow(link, at, 1.0);
            if pace == Pace::Timed {
                first = maker.add(Content::Gate(at), Next::Goto(first), link.weight, AS_COMPILED);
            } else if pace == Pace::Every && counted.get(index) == Some(&true) {
                let arrival = Link { count: Some(Count::Known(numbering.count + index as u32)), update: None, ..*link };
                first = maker.add(Content::Link(arrival, at), Next::Goto(first), link.weight, AS_COMPILED);
            }
            maker.beginnings.push(first);
        }
        (0..plan.copies.len()).for_each(|copy| maker.finish_copy(copy));

        let rank = |piece: &Piece| {
            let (at, is_cold) = match piece.content {
                Content::Block(block, _) => {
                    (function.spans[block as usize].start, function.graph.blocks[block as usize].cold)
                }
                Content::Link(_, at) | Content::Exit(_, at, _) | Content::Gate(at) => (at, false),
            };
            Some((piece.weight < if measured { 0.5 } else { 0.004 }, is_cold, at))
        };
        let order = order_pieces(&maker.pieces.iter().map(rank).collect::<Vec<_>>(), maker.edges);
        maker.beginnings.truncate(function.graph.roots.len());
        Self { pieces: maker.pieces, roots: maker.beginnings, order }
    }
}

impl Maker<'_> {
    fn add(&mut self, content: Content, next: Next, weight: f32, bias: f32) -> usize {
        if let Next::Goto(to) = next {
            // Falling through saves a whole instruction here, and not only a taken branch.
            self.edges.push((weight * bias * 1.1, self.pieces.len(), to));
        }
        self.pieces.push(Piece { content, next, weight });
        self.pieces.len() - 1
    }

    /// The piece that does what `link` does on the way to instruction `at`.
    fn follow(&mut self, link: &Link, at: usize, bias: f32) -> usize {
        let target = match link.to {
            Target::Copy(copy) => copy,
            Target::Beginning(beginning) => self.beginnings[beginning],
            Target::Out => unreachable!("it leads to an instruction"),
        };
        if link.count.is_none() && link.update.is_none() {
            return target;
        }
        self.add(Content::Link(*link, at), Next::Goto(target), link.weight, bias)
    }

    fn root(&self, start: Start, index: usize) -> Option<usize> {
        let root = (start, self.function.blocks[index]?);
        self.function.graph.roots.iter().position(|&it| it == root).map(|position| self.beginnings[position])
    }

    /// The piece for leaving `copy` for `address`, and the weight of doing so.
    fn way(&mut self, copy: usize, address: u64, bias: f32) -> (usize, f32) {
        let (function, plan) = (self.function, self.plan);
        let (block, links) = (plan.copies[copy].block as usize, &plan.links[plan.copies[copy].links.clone()]);
        let last = function.spans[block].end - 1;
        let Some(at) = function.body.index_of(address) else {
            let link = links[links.len() - 1];
            return (
                self.add(Content::Exit(link, last, address), Next::Nowhere, link.weight, bias),
                link.weight * bias,
            );
        };
        let position = function.graph.blocks[block].successors.iter().position(|&it| it == function.block_of(at));
        let link = &links[position.expect("it is a successor")];
        (self.follow(link, at, bias), link.weight * bias)
    }

    fn edge(&mut self, copy: usize, address: u64, bias: f32) -> usize {
        let (piece, weight) = self.way(copy, address, bias);
        self.edges.push((weight, copy, piece));
        piece
    }

    fn finish_copy(&mut self, copy: usize) {
        let (function, block) = (self.function, self.plan.copies[copy].block);
        let (body, last) = (&function.body, function.spans[block as usize].end - 1);
        let instruction = &body.instructions[last];
        let target = direct_target(instruction).unwrap_or_default();
        self.pieces[copy].next = match body.flows[last] {
            Flow::Next => Next::Goto(self.edge(copy, instruction.next_ip(), self.bias)),
            Flow::Jump if !falls_through(instruction) => Next::Goto(self.edge(copy, target, 1.2)),
            Flow::Jump => {
                let otherwise = self.edge(copy, instruction.next_ip(), self.bias);
                Next::Branch { condition: condition(instruction), taken: self.edge(copy, target, 1.0), otherwise }
            }
            Flow::Switch => {
                let table = &body.tables[&last];
                let mut made = std::collections::HashMap::new();
                let mut entry = |target: u64| *made.entry(target).or_insert_with(|| self.way(copy, target, 1.0).0);
                let entries = table.targets.iter().enumerate();
                Next::Table(entries.map(|(index, &target)| (index < table.own).then(|| entry(target))).collect())
            }
            Flow::Leaves(end) => {
                self.pieces[copy].content =
                    Content::Block(block, self.plan.links[self.plan.copies[copy].links.start].count);
                match (end, body.tables.get(&last)) {
                    (End::Suspend, _) if !body.calls_from_module.contains(&last) => {
                        let resumed = self.root(Start::Resumed, last + 1).expect("it is a root");
                        self.edges.push((f32::MAX, copy, resumed));
                        Next::Goto(resumed)
                    }
                    (_, Some(table)) => {
                        // Labels are the roots that follow the entries, in order.
                        let labels = &function.graph.roots[body.entries.len()..][..body.labels.len()];
                        let label = |&target| {
                            let at = body.index_of(target).filter(|at| body.labels.contains_key(at))?;
                            let position = labels.partition_point(|root| root.1 < function.block_of(at));
                            Some(self.beginnings[body.entries.len() + position])
                        };
                        Next::Table(table.targets.iter().map(label).collect())
                    }
                    _ => Next::Nowhere,
                }
            }
        };
    }
}
