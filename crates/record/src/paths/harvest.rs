//! Turns counters into paths with names and lines.

use super::rewriter::Instrumented;
use super::sampling::{Scale, counter};
use crate::session::{Module, State};
use binary::Symbols;
use layout::FileAddress;
use profile::paths::{self, Function, Paths, Skipped, Source};
use std::collections::HashMap;

/// How many paths that never ran are listed for a function that was asked for by name, and for all such together.
const UNRUN: (usize, usize) = (100, 10_000);

/// The counts `now` less those `before`. Both hold indices and values, in order.
pub fn since(before: &[(usize, u64)], mut now: Vec<(usize, u64)>) -> Vec<(usize, u64)> {
    for (index, count) in &mut now {
        *count = count.saturating_sub(counter(before, *index));
    }
    now.retain(|&(_, count)| count != 0);
    now
}

/// The profile that `counts` stand for. Copies of one file count as one module.
pub fn paths(state: &State, modules: &[Instrumented], counts: &[(usize, u64)], scale: Option<&Scale>) -> Paths {
    let mut paths = Paths::default();
    for instrumented in modules {
        if let Some(loaded) = state.module(instrumented.number) {
            paths.merge(Paths { modules: vec![module(&loaded, instrumented, counts, scale)] });
        }
    }
    paths
}

fn module(
    loaded: &Module,
    instrumented: &Instrumented,
    counts: &[(usize, u64)],
    scale: Option<&Scale>,
) -> paths::Module {
    let (symbols, counted) = (loaded.symbols(), &instrumented.counted);
    let name = |address| symbols.frames(address).pop().map(|frame| frame.function).unwrap_or_default();
    let unrun = instrumented.named.as_ref().map(|_| UNRUN.0.min(UNRUN.1 / counted.functions.len().max(1)));
    let mut sources = Sources { symbols: &symbols, known: HashMap::new(), list: Vec::new() };
    let mut functions = Vec::new();
    for function in &counted.functions {
        let first = instrumented.first + function.first as usize;
        let own = counts[counts.partition_point(|count| count.0 < first)..].iter();
        let own = own.take_while(|count| count.0 - first < function.counters as usize);
        let own: Vec<(u32, u64)> = own.map(|&(index, count)| ((index - first) as u32, count)).collect();
        if !own.is_empty() || unrun.is_some() {
            let mut decoded = Function { name: name(function.address()), ..function.decode(&own, unrun.unwrap_or(0)) };
            scale.inspect(|scale| scale.apply(&mut decoded, first));
            sources.add_to(&mut decoded);
            functions.push(decoded);
        }
    }
    functions.sort_by_key(|function| function.address);

    // Only symbols tell of functions that have no call frame information.
    let ranges = loaded.elf.function_ranges();
    let has_no_frames = |start: &FileAddress| {
        ranges.get(ranges.partition_point(|range| range.end <= *start)).is_none_or(|range| *start < range.start)
            && instrumented.named.as_ref().is_none_or(|named| named.binary_search(start).is_ok())
    };
    let frameless = symbols.functions().iter().map(|function| function.range.start).filter(has_no_frames);
    let frameless = frameless.filter(|&start| !is_start_up_stub(&name(start)));
    let frameless = frameless.map(|address| rewrite::Skipped { address, reason: rewrite::Reason::NoFunction });
    let skipped =
        |it: rewrite::Skipped| Skipped { name: name(it.address), address: it.address.0, reason: it.reason.to_string() };
    paths::Module {
        name: loaded.name(),
        build_id: instrumented.build_id.clone(),
        instrumented: counted.functions.len() as u64,
        skipped: counted.skipped.iter().copied().chain(frameless).map(skipped).collect(),
        functions,
        sources: sources.list,
        sampling: scale.iter().map(|scale| scale.sampling).collect(),
    }
}

/// Whether it is one of the scraps that gcc and glibc link into everything.
fn is_start_up_stub(name: &str) -> bool {
    matches!(
        name,
        "_init" | "_fini" | "frame_dummy" | "register_tm_clones" | "deregister_tm_clones" | "__do_global_dtors_aux"
    )
}

struct Sources<'a> {
    symbols: &'a Symbols,
    known: HashMap<Source, u32>,
    list: Vec<Source>,
}

impl Sources<'_> {
    /// Gives each block on the function's paths its line.
    fn add_to(&mut self, function: &mut Function) {
        if !self.symbols.has_lines() {
            return;
        }
        let mut listed = vec![false; function.blocks.len()];
        function.paths.iter().flat_map(|path| &path.blocks).for_each(|&block| listed[block as usize] = true);
        for (block, _) in function.blocks.iter_mut().zip(listed).filter(|(_, listed)| *listed) {
            for frame in self.symbols.frames(FileAddress(block.last)).into_iter().rev() {
                let Some(line) = frame.line else { continue };
                let source =
                    Source { function: frame.function, file: line.file, line: line.number, inlined_at: block.source };
                block.source = Some(*self.known.entry(source).or_insert_with_key(|source| {
                    self.list.push(source.clone());
                    self.list.len() as u32 - 1
                }));
            }
        }
    }
}
