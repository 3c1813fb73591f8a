//! What the counters of an island mean.

use super::{Graph, Numbering, Step};
use crate::Skipped;
use layout::FileAddress;
use profile::paths::{Block, End, Function, IndirectCall, Path, Start};
use serde::{Deserialize, Serialize};
use std::hash::{Hash, Hasher};

/// Which functions have their paths counted, and how.
#[derive(Clone, Copy, Debug)]
pub struct Selection<'a> {
    /// Any address in each wanted function, in order. `None` stands for all of them.
    pub functions: Option<&'a [FileAddress]>,
    /// A merge point from which more paths than this lead on ends the paths that reach it.
    pub limit: u32,
    /// The functions of an earlier profile of this file, in order of address. They steer the shape of the code.
    pub earlier: &'a [Function],
    /// Which of their paths are counted.
    pub pace: Pace,
}

/// Of the earlier profile, only what steers the code counts.
impl Hash for Selection<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.functions, self.limit, self.pace).hash(state);
        for function in self.earlier {
            function.ran().for_each(|path| [function.address, function.possible, path.id, path.count].hash(state));
        }
    }
}

/// Which of the paths that run are counted. Ids are the same at every pace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pace {
    /// All of them.
    Every,
    /// Those that make the thread's [countdown](layout::pacing) negative. It is spread over this many lanes.
    Counted(usize),
    /// Those that begin while the thread's gate is open. No patch leads to the clones, and functions that are not
    /// wanted have clones too, which count nothing, so that a burst can pass through them.
    Timed,
}

/// The path counters of one file: 64 bits each, in every thread.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CountedModule {
    /// The instrumented functions, in order of their first counters.
    pub functions: Vec<CountedFunction>,
    /// The wanted functions that were left as they are.
    pub skipped: Vec<Skipped>,
    /// How many counters there are.
    pub counters: u32,
    /// How many [sites](layout::targets) there are. It is no more.
    pub(crate) sites: u32,
}

/// What counting paths adds to an island.
#[derive(Debug, Default)]
pub struct Counting {
    pub(crate) module: CountedModule,
    /// See [`layout::heap::Module::references`].
    pub(crate) references: Vec<u32>,
    /// The [`Graph`] of each function, packed: most are never needed again.
    pub(crate) graphs: Vec<u8>,
}

/// The counters of one function: one for each path, by id, and then one for each root of its graph.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CountedFunction {
    pub(crate) address: u32,
    /// The index of its first counter in the module.
    pub first: u32,
    /// How many it has.
    pub counters: u32,
    /// The index of its first site in the module.
    pub(crate) first_site: u32,
    pub(crate) limit: u32,
    /// Where in [`Counting::graphs`] its own is.
    pub(crate) graph: u32,
}

/// For each root, whether arrivals there are counted. Where no path from it has a call, they are the sum of its paths.
pub(crate) fn counted_roots(graph: &Graph, numbering: &Numbering) -> Vec<bool> {
    let mut may_be_left = vec![false; graph.blocks.len()];
    for &block in numbering.order.iter().rev() {
        let later =
            numbering.arcs(block).iter().any(|arc| matches!(arc.to, Step::Block(to) if may_be_left[to as usize]));
        may_be_left[block as usize] = graph.blocks[block as usize].calls || later;
    }
    graph.roots.iter().map(|&(start, block)| start != Start::Label && may_be_left[block as usize]).collect()
}

impl CountedFunction {
    /// Its entry.
    pub fn address(&self) -> FileAddress {
        FileAddress(self.address.into())
    }

    /// The profile that these counters stand for, without names or lines. `counts` holds the index from
    /// [`first`](Self::first) and the value of each that is not zero, in order. Up to `unrun` paths that never ran
    /// are listed too. `graphs` are [those of its module](crate::Contents::graphs).
    /// `calls` holds sites by their indices in the module, each with a target and a count, in order.
    pub fn decode(&self, graphs: &[u8], counts: &[(u32, u64)], calls: &[(u32, u32, u64)], unrun: usize) -> Function {
        let graph: Graph = postcard::from_bytes(&graphs[self.graph as usize..]).expect("it was packed from a graph");
        let numbering = Numbering::new(&graph, self.limit);
        let (ran, arrivals) = counts.split_at(counts.partition_point(|&(id, _)| id < numbering.count));
        let never = (0..numbering.count).filter(|id| ran.binary_search_by_key(id, |path| path.0).is_err());
        let decode = |(id, count): (u32, u64)| {
            let mut blocks = Vec::new();
            let end = numbering.walk(id, |block, _| blocks.push(block));
            let start = numbering.beginnings[numbering.beginning_of(id)].start;
            Path { id: id.into(), start, blocks, end, recorded: count, count, variance: 0.0 }
        };
        let mut paths: Vec<Path> = ran.iter().copied().chain(never.take(unrun).map(|id| (id, 0))).map(decode).collect();
        paths.sort_by_key(|path| path.id);

        // Flow is conserved: what began at a place and did not end was abandoned. Computed gotos are one place.
        let labels = numbering.beginnings.len();
        let (mut begun, mut ended) = (vec![0u64; labels + 1], vec![0u64; labels + 1]);
        let add = |total: &mut u64, count| *total = total.saturating_add(count);
        arrivals.iter().for_each(|&(counter, count)| begun[(counter - numbering.count) as usize] = count);
        for path in &paths {
            let place = if path.start == Start::Label { labels } else { numbering.beginning_of(path.id as u32) };
            add(&mut ended[place], path.count);
            match path.end {
                End::Loop(next) | End::Cut(next) => add(&mut begun[numbering.continuation(next)], path.count),
                End::Dispatch => add(&mut begun[labels], path.count),
                _ => {}
            }
        }
        let entries = (0..graph.roots.len()).filter(|&root| graph.roots[root].0 == Start::Entry);
        let block = |block: super::Block| Block {
            address: block.address.into(),
            last: (block.address + block.last_offset).into(),
            instructions: block.instructions,
            successors: block.successors,
            source: None,
            first_source: None,
        };
        let call = |&(site, target, count): &(u32, u32, u64)| {
            let address = *graph.sites.get((site - self.first_site) as usize)?;
            Some(IndirectCall { address: address.into(), target: (target != 0).then_some(target.into()), count })
        };
        let calls = calls[calls.partition_point(|call| call.0 < self.first_site)..].iter().map_while(call).collect();
        Function {
            name: String::new(),
            address: self.address.into(),
            entries: entries.map(|root| begun[root].max(ended[root])).fold(0, u64::saturating_add),
            abandoned: begun
                .iter()
                .zip(&ended)
                .map(|(begun, &ended)| begun.saturating_sub(ended))
                .fold(0, u64::saturating_add),
            possible: numbering.count.into(),
            blocks: graph.blocks.into_iter().map(block).collect(),
            paths,
            calls,
        }
    }
}
