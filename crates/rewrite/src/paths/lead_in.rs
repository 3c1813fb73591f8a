//! Lead-ins: one more copy of each block, which counts nothing.
//!
//! A thread that comes to a clone in the middle of a path runs there until the next path begins.

use super::{BlockCopy, Link, Numbering, Plan, Step, Target};

/// Lighter than any edge that is expected to run.
const WEIGHT: f32 = 1e-9;

impl Plan {
    /// The plan for a function that bursts only pass through: nothing but a lead-in.
    pub fn passing(numbering: &Numbering) -> Self {
        let link = |block: u32| Link { count: None, update: None, to: Target::Copy(block as usize), weight: WEIGHT };
        let links = numbering.beginnings.iter().map(|beginning| link(beginning.block)).collect();
        Self { links, ..Self::default() }.with_lead_in(numbering)
    }

    /// Appends a copy of each block, in order.
    pub fn with_lead_in(mut self, numbering: &Numbering) -> Self {
        let first = self.copies.len();
        for block in 0..numbering.onward.len() as u32 {
            let start = self.links.len();
            self.links.extend(numbering.arcs(block).iter().map(|arc| {
                let to = match arc.to {
                    Step::Block(next) => Target::Copy(first + next as usize),
                    Step::End(end) => {
                        end.next().map_or(Target::Out, |next| Target::Beginning(numbering.continuation(next)))
                    }
                };
                Link { count: None, update: None, to, weight: WEIGHT }
            }));
            self.copies.push(BlockCopy { block, links: start..self.links.len() });
        }
        self
    }
}
