//! Turns counters into paths with names and lines.

use super::names::Names;
use super::rewriter::Instrumented;
use super::sampling::Scale;
use crate::session::{Cache, Module, State};
use layout::FileAddress;
use profile::paths::{self, Paths, Skipped};
use rayon::prelude::*;
use rewrite::CountedFunction;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// How many paths that never ran are listed for a function that was asked for by name, and for all such together.
const UNRUN: (usize, usize) = (100, 10_000);

const FUNCTIONS_PER_TASK: usize = 256;

/// The profile that `counts` stand for. Copies of one file count as one module.
pub fn paths(
    state: &State,
    modules: &[Arc<Instrumented>],
    counts: &[(usize, u64)],
    scale: Option<&Scale>,
    cache: Option<&Cache>,
) -> Paths {
    let targets = &state.shared().targets;
    let mut calls: Vec<_> = targets.all().collect();
    calls.sort_unstable();
    if targets.overflowed.load(Relaxed) != 0 {
        state.note("Calls through pointers had too many targets to keep, so the shares of the rest read high.".into());
    }
    let mut paths = Paths::default();
    for instrumented in modules.iter().filter(|it| !state.launchers().leaves_out(it.number)) {
        if let Some(loaded) = state.module(instrumented.number) {
            paths.merge(Paths { modules: vec![module(&loaded, instrumented, counts, &calls, scale, cache)] });
        }
    }
    paths
}

fn module(
    loaded: &Module,
    instrumented: &Instrumented,
    counts: &[(usize, u64)],
    calls: &[(u32, u32, u64)],
    scale: Option<&Scale>,
    cache: Option<&Cache>,
) -> paths::Module {
    let own =
        |&(site, target, count): &(u32, _, _)| Some((site.checked_sub(instrumented.first as u32)?, target, count));
    let calls: Vec<_> = calls.iter().filter_map(own).collect();
    let (counted, block) = (&instrumented.prepared.contents.counted, instrumented.prepared.block());
    let graphs = instrumented.prepared.contents.graphs(block);
    let unrun = instrumented.named.as_ref().map(|_| UNRUN.0.min(UNRUN.1 / counted.functions.len().max(1)));
    let decode = |function: &CountedFunction| {
        let first = instrumented.first + function.first as usize;
        let own = counts[counts.partition_point(|count| count.0 < first)..].iter();
        let own = own.take_while(|count| count.0 - first < function.counters as usize);
        let own: Vec<(u32, u64)> = own.map(|&(index, count)| ((index - first) as u32, count)).collect();
        (!own.is_empty() || unrun.is_some()).then(|| {
            let mut decoded = function.decode(graphs, &own, &calls, unrun.unwrap_or(0));
            scale.inspect(|scale| scale.apply(&mut decoded, first));
            decoded
        })
    };
    let decode_all = || counted.functions.par_iter().with_min_len(FUNCTIONS_PER_TASK).filter_map(decode).collect();
    let symbols = loaded.symbols();
    let mut functions: Vec<_> = Vec::new();
    let mut names = rayon::in_place_scope(|scope| {
        scope.spawn(|_| functions = decode_all());
        Names::new(loaded, &symbols, cache)
    });
    functions.sort_by_key(|function| function.address);
    if let (Some(lesson), Some(cache)) = (&instrumented.lesson, cache) {
        lesson.learn(cache, &functions);
    }

    let is_wanted = |start: &FileAddress| instrumented.named.as_ref().is_none_or(|it| it.binary_search(start).is_ok());
    let frameless = names.frameless().into_iter().filter(is_wanted);
    let frameless = frameless.map(|address| rewrite::Skipped { address, reason: rewrite::Reason::NoFunction });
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
