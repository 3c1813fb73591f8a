//! What follows from a function's paths: block and edge counts, loops, and what an edge profile would have missed.

use super::{End, Function, Path, Start};
use std::collections::BTreeMap;

/// The block and edge counts of one function.
#[derive(Clone, Debug)]
pub struct Flow<'a> {
    function: &'a Function,
    /// How often each block ran.
    pub blocks: Vec<u64>,
    /// How often each edge that ran was taken, by its two blocks. Computed gotos are not edges.
    pub edges: BTreeMap<(u32, u32), u64>,
    /// How many paths began in each way at each block.
    starts: BTreeMap<(Start, u32), u64>,
}

/// A loop that went round at least once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loop {
    /// The block that its back edges lead to.
    pub header: u32,
    /// The block that decides whether it goes round again: the start of a back edge or, if that has no choice, the header.
    pub test: u32,
    /// How often it was entered from outside.
    pub entries: u64,
    /// How often its header ran.
    pub trips: u64,
}

/// A place where following the hottest edges does not give the hottest path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Correlation<'a> {
    /// The hottest path from some start.
    pub hottest: &'a Path,
    /// The position in it of the block where the hottest edge leads elsewhere.
    pub parting: usize,
    /// How often the path along the hottest edges ran.
    pub along_hottest_edges: u64,
}

impl<'a> Flow<'a> {
    /// Adds up the paths of `function`.
    pub fn of(function: &'a Function) -> Self {
        let blocks = vec![0; function.blocks.len()];
        let mut flow = Self { function, blocks, edges: BTreeMap::new(), starts: BTreeMap::new() };
        for path in function.ran() {
            let add = |total: &mut u64| *total = total.saturating_add(path.count);
            add(flow.starts.entry((path.start, path.blocks[0])).or_default());
            for (block, next) in steps(path) {
                add(&mut flow.blocks[block as usize]);
                if let Some(next) = next {
                    add(flow.edges.entry((block, next)).or_default());
                }
            }
        }
        flow
    }

    /// How often `block` was left for the block `next` or, if that is `None`, for somewhere outside the graph.
    pub fn taken(&self, block: u32, next: Option<u32>) -> u64 {
        match next {
            Some(next) => self.edges.get(&(block, next)).copied().unwrap_or(0),
            None => self.edges_from(block).fold(self.blocks[block as usize], |rest, edge| rest.saturating_sub(edge.1)),
        }
    }

    fn edges_from(&self, block: u32) -> impl Iterator<Item = (Option<u32>, u64)> {
        self.edges.range((block, 0)..=(block, u32::MAX)).map(|(&(_, next), &count)| (Some(next), count))
    }

    /// The loops, in order of their headers.
    pub fn loops(&self) -> Vec<Loop> {
        let (mut repeats, mut tests) = (BTreeMap::<u32, u64>::new(), BTreeMap::new());
        for path in self.function.ran() {
            if let End::Loop(header) = path.end {
                let total = repeats.entry(header).or_default();
                *total = total.saturating_add(path.count);
                let last = path.blocks[path.blocks.len() - 1];
                if self.function.blocks[last as usize].successors.len() > 1 {
                    tests.entry(header).or_insert(last);
                }
            }
        }
        // Arrivals are counted, and not the header's runs: a trip that is abandoned has no path of its own.
        let mut trips: BTreeMap<u32, u64> = repeats.keys().map(|&header| (header, 0)).collect();
        let starts = self.starts.iter().filter(|((start, _), _)| *start != Start::Continued);
        let along_edges = self.edges.iter().map(|(&(_, block), &count)| (block, count));
        for (block, count) in starts.map(|(&(_, block), &count)| (block, count)).chain(along_edges) {
            trips.entry(block).and_modify(|total| *total = total.saturating_add(count));
        }
        let describe = |((header, trips), repeats): ((u32, u64), u64)| Loop {
            header,
            test: tests.get(&header).copied().unwrap_or(header),
            entries: trips - repeats,
            trips,
        };
        trips.into_iter().zip(repeats.into_values()).map(describe).collect()
    }

    /// How often an edge profile expects `path` to run, taking each branch to be independent of those before it.
    pub fn expected(&self, path: &Path) -> f64 {
        let begun = self.starts.get(&(path.start, path.blocks[0])).copied().unwrap_or(0) as f64;
        let share = |(block, next)| self.taken(block, next) as f64 / self.blocks[block as usize].max(1) as f64;
        begun * steps(path).map(share).product::<f64>()
    }

    /// How many of the paths that ran an edge profile would have put on the right path.
    pub fn predicted(&self) -> f64 {
        self.function.ran().map(|path| self.expected(path).min(path.count as f64)).sum()
    }

    /// For each start from which the hottest edges lead to a path that is colder than the hottest, how they part.
    pub fn correlations(&self) -> Vec<Correlation<'a>> {
        let hottest_way = |block: u32| {
            let ways = self.edges_from(block).chain([(None, self.taken(block, None))]);
            ways.max_by_key(|way| way.1).and_then(|way| way.0)
        };
        let hottest_ways: Vec<Option<u32>> = (0..self.blocks.len() as u32).map(hottest_way).collect();
        let parting = |path: &Path| steps(path).position(|(block, next)| hottest_ways[block as usize] != next);
        let mut starts = BTreeMap::<(Start, u32), (&Path, u64)>::new();
        for path in self.function.ran() {
            let (hottest, along_hottest_edges) = starts.entry((path.start, path.blocks[0])).or_insert((path, 0));
            if path.count > hottest.count {
                *hottest = path;
            }
            if parting(path).is_none() {
                *along_hottest_edges = path.count;
            }
        }
        let misled = starts.into_values().filter(|(hottest, along_hottest_edges)| *along_hottest_edges < hottest.count);
        let describe = |(hottest, along_hottest_edges)| {
            Some(Correlation { hottest, parting: parting(hottest)?, along_hottest_edges })
        };
        misled.filter_map(describe).collect()
    }
}

/// Each block of `path`, with the block that ran next.
pub fn steps(path: &Path) -> impl Iterator<Item = (u32, Option<u32>)> {
    let nexts = path.blocks[1..].iter().map(|&next| Some(next)).chain([path.end.next()]);
    path.blocks.iter().copied().zip(nexts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::paths::Block;

    fn function(blocks: usize, paths: &[(Start, &[u32], End, u64)]) -> Function {
        let path = |(&(start, blocks, end, count), id): (&(Start, &[u32], End, u64), u64)| Path {
            id,
            start,
            blocks: blocks.to_vec(),
            end,
            recorded: count,
            count,
            variance: 0.0,
        };
        let paths = paths.iter().zip(0..).map(path).collect();
        Function { blocks: vec![Block::default(); blocks], paths, ..Function::default() }
    }

    #[test]
    fn the_hottest_edges_can_lead_along_the_coldest_path() {
        // Two diamonds: 0 → 1|2 → 3 → 4|5 → 6. Edges to 1 and to 4 are hottest, and seldom taken together.
        let paths: [(&[u32], u64); 3] = [(&[0, 1, 3, 5, 6], 45), (&[0, 2, 3, 4, 6], 40), (&[0, 1, 3, 4, 6], 15)];
        let function = function(7, &paths.map(|(blocks, count)| (Start::Entry, blocks, End::Return, count)));
        let flow = Flow::of(&function);
        assert_eq!(flow.blocks, [100, 60, 40, 100, 55, 45, 100]);
        let expected = Correlation { hottest: &function.paths[0], parting: 2, along_hottest_edges: 15 };
        assert_eq!(flow.correlations(), [expected]);
        // Independent branches would give 27, 22 and 33.
        assert!((flow.predicted() - (27.0 + 22.0 + 15.0)).abs() < 1e-9);
    }

    #[test]
    fn trips_count_the_header() {
        let function = function(
            3,
            &[
                (Start::Entry, &[0, 1], End::Loop(1), 2),
                (Start::Continued, &[1], End::Loop(1), 16),
                (Start::Continued, &[1, 2], End::Return, 2),
            ],
        );
        assert_eq!(Flow::of(&function).loops(), [Loop { header: 1, test: 1, entries: 2, trips: 20 }]);
    }

    #[test]
    fn a_loop_whose_last_trip_is_abandoned_was_entered() {
        // The function begins with the outer loop, and exits in the inner one.
        let paths: [(Start, &[u32], End, u64); 4] = [
            (Start::Entry, &[0, 1], End::Loop(1), 1),
            (Start::Continued, &[1], End::Loop(1), 30),
            (Start::Continued, &[1, 2], End::Loop(0), 4),
            (Start::Continued, &[0, 1], End::Loop(1), 4),
        ];
        let loops =
            [Loop { header: 0, test: 0, entries: 1, trips: 5 }, Loop { header: 1, test: 1, entries: 5, trips: 40 }];
        assert_eq!(Flow::of(&function(3, &paths)).loops(), loops);
    }
}
