//! Turns counters into paths with names and lines.

use super::cache::Cache;
use super::names::Names;
use super::rewriter::Instrumented;
use super::sampling::{Scale, counter};
use crate::session::{Module, State};
use layout::FileAddress;
use profile::paths::{self, Paths, Skipped};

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
pub fn paths(
    state: &State,
    modules: &[Instrumented],
    counts: &[(usize, u64)],
    scale: Option<&Scale>,
    cache: Option<&Cache>,
) -> Paths {
    let mut paths = Paths::default();
    for instrumented in modules.iter().filter(|it| !state.launchers().leaves_out(it.number)) {
        if let Some(loaded) = state.module(instrumented.number) {
            paths.merge(Paths { modules: vec![module(&loaded, instrumented, counts, scale, cache)] });
        }
    }
    paths
}

fn module(
    loaded: &Module,
    instrumented: &Instrumented,
    counts: &[(usize, u64)],
    scale: Option<&Scale>,
    cache: Option<&Cache>,
) -> paths::Module {
    let (symbols, counted) = (loaded.symbols(), &instrumented.counted);
    let unrun = instrumented.named.as_ref().map(|_| UNRUN.0.min(UNRUN.1 / counted.functions.len().max(1)));
    let mut names = Names::new(&symbols, (instrumented.content, loaded.name()), cache);
    let mut functions = Vec::new();
    for function in &counted.functions {
        let first = instrumented.first + function.first as usize;
        let own = counts[counts.partition_point(|count| count.0 < first)..].iter();
        let own = own.take_while(|count| count.0 - first < function.counters as usize);
        let own: Vec<(u32, u64)> = own.map(|&(index, count)| ((index - first) as u32, count)).collect();
        if !own.is_empty() || unrun.is_some() {
            let mut decoded = function.decode(&own, unrun.unwrap_or(0));
            scale.inspect(|scale| scale.apply(&mut decoded, first));
            functions.push(decoded);
        }
    }
    functions.sort_by_key(|function| function.address);
    if let (Some(lesson), Some(cache)) = (&instrumented.lesson, cache) {
        lesson.learn(cache, &functions);
    }

    // Only symbols tell of functions that have no call frame information.
    let ranges = loaded.elf.function_ranges();
    let has_no_frames = |start: &FileAddress| {
        ranges.get(ranges.partition_point(|range| range.end <= *start)).is_none_or(|range| *start < range.start)
            && instrumented.named.as_ref().is_none_or(|named| named.binary_search(start).is_ok())
    };
    let frameless =
        symbols.functions().iter().filter(|it| has_no_frames(&it.range.start) && !is_start_up_stub(&it.name));
    let frameless =
        frameless.map(|it| rewrite::Skipped { address: it.range.start, reason: rewrite::Reason::NoFunction });
    let skipped = counted.skipped.iter().copied().chain(frameless);
    let skipped =
        skipped.map(|it| Skipped { name: names.of(it.address), address: it.address.0, reason: it.reason.to_string() });
    let skipped = skipped.collect();
    let sources = names.describe(&mut functions);
    paths::Module {
        name: loaded.name(),
        build_id: instrumented.build_id.clone(),
        instrumented: counted.functions.len() as u64,
        skipped,
        functions,
        sources,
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
