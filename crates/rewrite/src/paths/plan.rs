//! Decides which copies of each block a clone has, and what each edge between them does to the path's sum.
//!
//! A copy is one of three kinds. In a *known* copy the sum so far is a constant, so the program counter stands for
//! it and nothing is stored. In a *stored* copy it is the frame's stored sum plus a constant of the copy; those
//! constants are chosen so that only the chords of a maximum spanning forest add anything. In a *counted* copy one
//! way is left, with no call on it, and the path has been counted already.

use super::{Graph, Numbering, Step, Weights};
use crate::forest::Forest;

/// Known copies may add this many times a function's size, and a little more.
const GROWTH: f32 = 1.5;
/// A known sum gets a copy of a merge point if this share of its beginning's paths is guessed to come that way.
const LIKELY: f32 = 0.2;
/// The same, if the share was measured, or if copying all that follows takes no more than `SHORT_TAIL` bytes.
const NOT_RARE: f32 = 0.01;
const SHORT_TAIL: u32 = 160;

/// Adds one to a path's counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    /// The path with this id.
    Known(u32),
    /// The path whose id is the stored sum plus this. The stored sum is never negative.
    Stored(i64),
}

/// Changes the stored sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Set(i64),
    Add(i64),
}

/// Where a [`Link`] leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// To an index into [`Plan::copies`].
    Copy(usize),
    /// To the link of this beginning.
    Beginning(usize),
    /// Out of the graph.
    Out,
}

/// An edge of the clone.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    pub count: Option<Count>,
    pub update: Option<Update>,
    pub to: Target,
    pub weight: f32,
}

/// A copy of a block.
#[derive(Clone, Debug)]
pub struct BlockCopy {
    pub block: u32,
    /// Where its links are in [`Plan::links`]: one for each of the block's arcs.
    pub links: std::ops::Range<usize>,
}

/// The clone of one function.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub copies: Vec<BlockCopy>,
    /// One for each of the numbering's beginnings, and then those of the copies.
    pub links: Vec<Link>,
}

/// What a copy knows of the sum.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Known(u32),
    Stored,
    Counted,
}

/// A link whose target is still to be chosen.
#[derive(Clone, Copy)]
struct Arrival {
    link: usize,
    /// With the arc's value added, if it is known.
    form: Form,
    /// The weight of the beginning that a known sum stems from.
    scale: f32,
}

struct Planner<'a> {
    numbering: &'a Numbering,
    weights: &'a Weights,
    plan: Plan,
    arrivals: Vec<Vec<Arrival>>,
    /// For each link from a stored copy: that copy, and the arc's value.
    stored_sources: Vec<Option<(usize, u32)>>,
}

impl Plan {
    /// Plans the clone of `graph`.
    pub fn new(graph: &Graph, numbering: &Numbering, weights: &Weights) -> Self {
        let arrivals = vec![Vec::new(); graph.blocks.len()];
        let mut planner = Planner { numbering, weights, plan: Self::default(), arrivals, stored_sources: Vec::new() };
        for (beginning, &weight) in numbering.beginnings.iter().zip(&weights.beginnings) {
            planner.link(Form::Known(beginning.first), Step::Block(beginning.block), weight, weight);
            planner.stored_sources.push(None);
        }
        let tails = tail_bytes(graph, numbering);
        let bytes: u32 = graph.blocks.iter().map(|block| block.bytes).sum();
        let mut budget = (bytes as f32 * GROWTH) as u32 + 256;
        let hottest = weights.beginnings.iter().copied().fold(0.0, f32::max);
        for &block in &numbering.order {
            let mut arrivals = std::mem::take(&mut planner.arrivals[block as usize]);
            let (bytes, tail) = (graph.blocks[block as usize].bytes, tails[block as usize]);
            if tail == 0 {
                planner.add_copy(block, Form::Counted, &arrivals);
                continue;
            }
            let weight = |arrival: &Arrival| planner.plan.links[arrival.link].weight;
            arrivals.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
            let alone = arrivals.len() == 1;
            let earns_copy = |arrival: &mut Arrival| {
                let likely = match weights.are_measured() {
                    true => weight(arrival) >= (arrival.scale * NOT_RARE).max(hottest * 1e-4),
                    false => {
                        weight(arrival) >= arrival.scale * LIKELY
                            || (tail <= SHORT_TAIL && weight(arrival) >= arrival.scale * NOT_RARE)
                    }
                };
                let earned = arrival.form != Form::Stored && (alone || (likely && bytes <= budget));
                budget -= if earned && !alone { bytes } else { 0 };
                earned
            };
            for known in arrivals.extract_if(.., earns_copy).collect::<Vec<_>>() {
                planner.add_copy(block, known.form, &[known]);
            }
            if !arrivals.is_empty() {
                planner.add_copy(block, Form::Stored, &arrivals);
            }
        }
        planner.place_increments();
        planner.plan
    }
}

/// For each block, the size of the tree that copying all that follows it would make, up to where paths are counted.
fn tail_bytes(graph: &Graph, numbering: &Numbering) -> Vec<u32> {
    let mut tails = vec![0u32; graph.blocks.len()];
    for &index in numbering.order.iter().rev() {
        let block = &graph.blocks[index as usize];
        let rest = numbering.arcs(index).iter().fold(0u32, |sum, arc| match arc.to {
            Step::Block(next) => sum.saturating_add(tails[next as usize]),
            Step::End(_) => sum,
        });
        let settled = numbering.onward[index as usize] == 1 && !block.calls && rest == 0;
        tails[index as usize] = if settled { 0 } else { rest.saturating_add(block.bytes.max(1)) };
    }
    tails
}

impl Planner<'_> {
    /// Adds a link that leaves in `form`. Sums that involve a stored copy lack its constant until that is chosen.
    fn link(&mut self, form: Form, step: Step, weight: f32, scale: f32) {
        let mut link = Link { count: None, update: None, to: Target::Out, weight };
        match step {
            Step::Block(next) => {
                self.arrivals[next as usize].push(Arrival { link: self.plan.links.len(), form, scale })
            }
            Step::End(end) => {
                link.count = count(form);
                link.to = end.next().map_or(Target::Out, |next| Target::Beginning(self.numbering.continuation(next)));
            }
        }
        self.plan.links.push(link);
    }

    fn add_copy(&mut self, block: u32, form: Form, arrivals: &[Arrival]) {
        let copy = self.plan.copies.len();
        let mut weight = 0.0;
        for arrival in arrivals {
            let link = &mut self.plan.links[arrival.link];
            link.to = Target::Copy(copy);
            weight += link.weight;
            match (arrival.form, form) {
                (from, Form::Counted) => link.count = count(from),
                (Form::Known(sum), Form::Stored) => link.update = Some(Update::Set(sum.into())),
                (_, Form::Stored) => link.update = Some(Update::Add(0)),
                (_, Form::Known(_)) => {}
            }
        }
        let first = self.plan.links.len();
        for (position, arc) in self.numbering.arcs(block).iter().enumerate() {
            let sum = if let Form::Known(sum) = form { Some(sum) } else { None };
            let share = self.weights.share(self.numbering, block, position, sum);
            self.link(sum.map_or(form, |sum| Form::Known(sum + arc.value)), arc.to, weight * share, arrivals[0].scale);
            self.stored_sources.push((form == Form::Stored).then_some((copy, arc.value)));
        }
        self.plan.copies.push(BlockCopy { block, links: first..self.plan.links.len() });
    }

    /// Chooses each stored copy's constant, so that the true sum is the stored sum plus that constant.
    fn place_increments(&mut self) {
        let links = &mut self.plan.links;
        let mut between: Vec<(f32, usize, usize, u32)> = (links.iter().zip(&self.stored_sources))
            .filter_map(|(link, &source)| match (source, link.update, link.to) {
                (Some((from, value)), Some(_), Target::Copy(to)) => Some((link.weight, from, to, value)),
                _ => None,
            })
            .collect();
        between.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut forest = Forest::new(self.plan.copies.len());
        between.into_iter().for_each(|(_, from, to, value)| forest.join(from, to, value.into()));
        let mut constants: Vec<i64> = (0..self.plan.copies.len()).map(|copy| forest.root(copy).1).collect();
        let highest = constants.iter().copied().max().unwrap_or(0);
        constants.iter_mut().for_each(|constant| *constant -= highest);

        for (link, source) in links.iter_mut().zip(&self.stored_sources) {
            let leaving = source.map_or(0, |(from, value)| constants[from] + i64::from(value));
            if let Some(Count::Stored(offset)) = &mut link.count {
                *offset = leaving;
            }
            if let (Some(update), Target::Copy(to)) = (link.update, link.to) {
                link.update = match update {
                    Update::Set(sum) => Some(Update::Set(sum - constants[to])),
                    Update::Add(_) => (leaving != constants[to]).then_some(Update::Add(leaving - constants[to])),
                };
            }
        }
    }
}

fn count(form: Form) -> Option<Count> {
    match form {
        Form::Known(id) => Some(Count::Known(id)),
        Form::Stored => Some(Count::Stored(0)),
        Form::Counted => None,
    }
}
