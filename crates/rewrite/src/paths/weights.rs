//! How often each part of a function is likely to run: from an earlier profile, or else by rules of thumb.
//! Weights steer only the shape of the code, never a count or an id.

use super::{Graph, Numbering, Step};
use profile::paths::{End, Start};

/// A guess at how often a loop goes round.
const TRIPS: f32 = 8.0;
/// How much less likely than its siblings an arc to cold code is.
const COLD: f32 = 0.002;

/// The weights of one function, on a scale of its own.
pub struct Weights {
    /// For each beginning, how often paths begin there.
    pub beginnings: Vec<f32>,
    /// For each arc, its share of its block's runs.
    shares: Vec<f32>,
    /// The ids that ran earlier, in order, each with the sum of the counts of those before it. One more ends it.
    earlier: Vec<(u32, f64)>,
}

impl Weights {
    /// `earlier` holds ids and counts, in order of id. It may be empty.
    pub fn new(graph: &Graph, numbering: &Numbering, earlier: &[(u32, u64)]) -> Self {
        let mut weights = Self::guess(graph, numbering);
        if earlier.is_empty() {
            return weights;
        }
        // The guesses remain, faintly, to order what never ran.
        weights.beginnings.iter_mut().chain(&mut weights.shares).for_each(|weight| *weight *= 1e-4);
        let mut total = 0.0;
        for &(id, count) in earlier {
            weights.earlier.push((id, total));
            total += count as f64;
            weights.beginnings[numbering.beginning_of(id)] += count as f32;
            numbering.walk(id, |_, arc| weights.shares[arc] += count as f32);
        }
        weights.earlier.push((u32::MAX, total));
        numbering.order.iter().for_each(|&block| normalise(&mut weights.shares[numbering.arc_indices(block)]));
        weights
    }

    fn guess(graph: &Graph, numbering: &Numbering) -> Self {
        let at_root = |start| match start {
            Start::Entry | Start::Resumed => 1.0,
            Start::Label => TRIPS,
            Start::Exception => COLD,
            Start::Continued => 0.0,
        };
        let mut beginnings: Vec<f32> = numbering.beginnings.iter().map(|it| at_root(it.start)).collect();
        let mut arriving = vec![0.0; graph.blocks.len()];
        numbering.beginnings.iter().zip(&beginnings).for_each(|(it, weight)| arriving[it.block as usize] += weight);
        let mut is_header = vec![false; graph.blocks.len()];
        for arc in numbering.order.iter().flat_map(|&block| numbering.arcs(block)) {
            if let Step::End(End::Loop(header)) = arc.to {
                is_header[header as usize] = true;
            }
        }
        let mut shares = vec![0.0; numbering.arc_count()];
        for &block in &numbering.order {
            let mut weight = arriving[block as usize];
            if is_header[block as usize] {
                // Not all of a loop's weight flows on, or each loop in a row would outweigh the one before.
                beginnings[numbering.continuation(block)] += weight * TRIPS;
                weight *= 2.0;
            }
            let shares = &mut shares[numbering.arc_indices(block)];
            let is_cold = |next: u32| graph.blocks[next as usize].cold && !graph.blocks[block as usize].cold;
            for (position, (share, arc)) in shares.iter_mut().zip(numbering.arcs(block)).enumerate() {
                *share = match arc.to {
                    Step::Block(next) | Step::End(End::Cut(next)) if is_cold(next) => COLD,
                    Step::End(End::Loop(header)) if header <= block => TRIPS / 2.0,
                    // Compilers put what they think likely straight after the branch.
                    _ if position == 0 => 1.5,
                    _ => 1.0,
                };
            }
            normalise(shares);
            for (share, arc) in shares.iter().zip(numbering.arcs(block)) {
                if let Step::Block(next) | Step::End(End::Cut(next)) = arc.to {
                    arriving[next as usize] = (arriving[next as usize] + weight * share).min(1e12);
                }
                if let Step::End(End::Cut(next)) = arc.to {
                    beginnings[numbering.continuation(next)] += weight * share;
                }
            }
        }
        Self { beginnings, shares, earlier: Vec::new() }
    }

    /// Whether they come from a profile.
    pub fn are_measured(&self) -> bool {
        !self.earlier.is_empty()
    }

    /// The share of the runs of `block` that leave by its arc number `position`, given the sum so far if it is known.
    pub fn share(&self, numbering: &Numbering, block: u32, position: usize, sum: Option<u32>) -> f32 {
        let overall = self.shares[numbering.arc_indices(block).start + position];
        let Some(sum) = sum.filter(|_| self.are_measured()) else { return overall };
        // The paths that share a prefix have consecutive ids.
        let before = |id| self.earlier[self.earlier.partition_point(|path| path.0 < id)].1;
        let ran = |first, paths| before(first + paths) - before(first);
        let arc = &numbering.arcs(block)[position];
        let (this, all) =
            (ran(sum + arc.value, numbering.paths_after(arc)), ran(sum, numbering.onward[block as usize]));
        ((this + f64::from(overall)) / (all + 1.0)) as f32
    }
}

fn normalise(shares: &mut [f32]) {
    let total: f32 = shares.iter().sum();
    shares.iter_mut().for_each(|share| *share /= total);
}
