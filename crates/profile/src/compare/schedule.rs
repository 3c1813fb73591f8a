//! What runs when.

use rand::{Rng, seq::SliceRandom};

/// Deals out the blocks of a sitting.
#[derive(Debug)]
pub struct Schedule {
    order: Vec<usize>,
    blocks: usize,
    /// For each side, how many builds it has and which have yet to run in this round.
    builds: Vec<(usize, Vec<usize>)>,
}

impl Schedule {
    /// For sides with so many `builds` each, at least one.
    pub fn new(builds: &[usize]) -> Self {
        let builds: Vec<_> = builds.iter().map(|&count| (count, Vec::new())).collect();
        Self { order: (0..builds.len()).collect(), blocks: 0, builds }
    }

    /// Each side with one of its builds, in the order in which to run them.
    ///
    /// The order is drawn anew, except that the second block mirrors the first: if a few blocks all had one order, the
    /// gain of going second would pass for a difference. A side uses all its builds before it uses one again.
    pub fn block(&mut self, random: &mut impl Rng) -> Vec<(usize, usize)> {
        self.blocks += 1;
        if self.blocks == 2 {
            self.order.reverse()
        } else {
            self.order.shuffle(random)
        }
        let with_build = |&side: &usize| {
            let (count, left) = &mut self.builds[side];
            if left.is_empty() {
                left.extend(0..*count);
                left.shuffle(random);
            }
            (side, left.pop().expect("a side has a build"))
        };
        self.order.iter().map(with_build).collect()
    }
}
