//! Path profiling: how often each acyclic path through each function runs.

mod cache;
mod choice;
mod harvest;
mod rewriter;

use crate::causal::Recorded;
use crate::session::{Program, Session, Setup, Window};
use anyhow::Result;
use layout::Stage;
use profile::Profile;
use profile::paths::Paths;
use rewriter::Rewriter;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

/// What the user asked for.
#[derive(Clone, Default)]
pub struct Options {
    /// Globs for the file names of modules. With none, executables are profiled.
    pub modules: Vec<String>,
    /// Globs for the names of functions. With none, all are profiled.
    pub functions: Vec<String>,
    /// An earlier profile, which says where the counting code had best be cheap.
    pub earlier: Paths,
    /// The part of the run to measure.
    pub window: Window,
}

/// Runs `program` and counts its paths.
pub fn record(program: &Program, options: Options) -> Result<Recorded> {
    let window = options.window;
    let shared = Arc::new(Mutex::new(Rewriter::new(options)));
    let (rewriter, in_session) = (|| shared.lock().unwrap_or_else(PoisonError::into_inner), shared.clone());
    let session = Session::open(Setup {
        sampling: false,
        thread_counter_bytes: layout::paths::COUNTER_BYTES,
        instrument: Box::new(|_, _, _| {}),
        count_paths: Some(Box::new(move |module, builder, state| {
            in_session.lock().unwrap_or_else(PoisonError::into_inner).island(module, builder, state)
        })),
    })?;
    let counts = || session.sparse_thread_counters(rewriter().counters());

    let mut last = session.launch(program, window)?;
    let mut before = window.delay.is_zero().then(Vec::new);
    loop {
        match last.watch(Duration::from_millis(100)) {
            Stage::Measuring if before.is_none() => before = Some(counts()),
            Stage::Over => break,
            _ => {}
        }
    }
    let run = last.run();
    let counts = before.map(|before| harvest::since(&before, counts())).unwrap_or_default();
    let rewriter = rewriter();
    let paths = harvest::paths(&session, &rewriter.modules, &counts);
    let mistake = rewriter.choice.unmatched(&session.modules());
    let profile = Profile { runs: vec![run], paths: Some(paths), notes: session.notes(), ..Profile::default() };
    Ok(Recorded { profile, last, mistake })
}
