//! Path profiling: how often each acyclic path through each function runs.

mod choice;
mod harvest;
mod lessons;
mod names;
mod rewriter;
mod sampling;

pub use sampling::Sampler;

use crate::causal::Recorded;
use crate::session::{Checkpoints, Program, Session, Setup, Snapshot, Window, locked};
use anyhow::Result;
use layout::Stage;
use layout::pacing::BURSTS;
use profile::Profile;
use profile::paths::{Batches, Paths};
use rewriter::Rewriter;
use sampling::Scale;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Counters are read no more often than this, nor for more than a hundredth of the time.
const SHORTEST_BATCH: Duration = Duration::from_millis(50);

/// What the user asked for.
#[derive(Clone, Default)]
pub struct Options {
    /// Globs for the file names of modules. With none, executables are profiled.
    pub modules: Vec<String>,
    /// Globs for the names of functions. With none, all are profiled.
    pub functions: Vec<String>,
    /// An earlier profile, which says where the counting code had best be cheap.
    pub earlier: Paths,
    /// Without that, whether the cache's memory of earlier runs stands in for it.
    pub learns: bool,
    /// Which paths are recorded.
    pub sampler: Sampler,
    /// The part of the run to measure.
    pub window: Window,
}

/// Runs `program` and counts its paths.
pub fn record(program: &Program, options: Options, checkpoints: &mut Checkpoints) -> Result<Recorded> {
    let (window, sampler) = (options.window, options.sampler);
    let shared = Arc::new(Mutex::new(Rewriter::new(options)));
    let (rewriter, in_session) = (|| locked(&shared), shared.clone());
    let session = Session::open(Setup {
        sampling: false,
        thread_counter_bytes: layout::paths::COUNTER_BYTES,
        instrument: Box::new(|_, _, _| {}),
        count_paths: Some(Box::new(move |module, builder, state| locked(&in_session).island(module, builder, state))),
    })?;
    sampler.publish(&session);
    let words = || rewriter().counters();
    let gather = |run, counts: &[(usize, u64)], batches: &Batches| {
        // A program that loads a module meanwhile must not wait for the rewriter.
        let (modules, cache) = {
            let rewriter = rewriter();
            (rewriter.modules.clone(), rewriter.cache.clone())
        };
        let scale = Scale::new(sampler, batches, counts);
        sampling::warning(sampler, counts).into_iter().for_each(|warning| session.note(warning));
        let paths = harvest::paths(&session, &modules, counts, scale.as_ref(), cache.as_ref());
        Profile { runs: vec![run], paths: Some(paths), notes: session.notes(), ..Profile::default() }
    };

    let mut last = session.launch(program, window)?;
    let mut before = window.delay.is_zero().then(Snapshot::default);
    let (mut batches, mut pause) = (Batches::default(), SHORTEST_BATCH);
    loop {
        match (last.watch(pause), &before) {
            (Stage::Measuring, None) => before = Some(session.snapshot(words())),
            (Stage::Measuring, Some(before)) if sampler.pace() != rewrite::Pace::Every => {
                // The rewriter may be busy, which is no cost of reading.
                let (words, start) = (words(), Instant::now());
                let counts = session.counts_since(before, words);
                batches.end(sampling::counter(&counts, BURSTS), &counts);
                pause = (100 * start.elapsed()).clamp(SHORTEST_BATCH, Duration::from_secs(1));
            }
            (Stage::Over, _) => break,
            _ => {}
        }
        if let Some(before) = &before {
            checkpoints.offer(&session, || gather(last.so_far(), &session.counts_since(before, words()), &batches));
        }
    }
    let run = last.run();
    if run.is_partial() && before.is_some() {
        session
            .note("Only a part of the run was measured. Code that is shown as not run may have run outside it.".into());
    }
    let counts = before.map_or_default(|before| session.counts_since(&before, words()));
    batches.end(sampling::counter(&counts, BURSTS), &counts);
    let profile = gather(run, &counts, &batches);
    let mistake = rewriter().choice.unmatched(&session.modules());
    Ok(Recorded { profile, last, mistake })
}
