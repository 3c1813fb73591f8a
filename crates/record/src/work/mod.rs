//! Measures each kind of work in a program: the calls of chosen functions, and the spans of its markers.

mod allocators;
mod counters;
mod events;
mod functions;
mod harvest;
mod missing;
mod names;

pub use counters::Counter;
pub(crate) use names::Names;

use crate::session::{Checkpoints, Program, Running, Session, Setup, Window};
use crate::thread_names::ThreadNames;
use anyhow::Result;
use layout::Stage;
use layout::bursts::Bursts;
use layout::work::Block;
use profile::Profile;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// Between looks at the threads' names. The first come quickly, for the sake of short programs.
const PAUSES: std::ops::RangeInclusive<Duration> = Duration::from_millis(10)..=Duration::from_millis(100);
/// Looking takes no more than one part in this many of the time.
const THRIFT: u32 = 200;

/// What the user asked for.
#[derive(Clone, Default)]
pub struct Options {
    /// Patterns for the functions whose calls are items.
    pub functions: Vec<String>,
    /// Patterns for the file names of the modules that hold them.
    pub modules: Vec<String>,
    /// Whether each instance of a generic function is a kind of its own.
    pub instances: bool,
    /// The counters beside wall time.
    pub counters: Vec<Counter>,
    /// Which items to time. Without it, all are.
    pub bursts: Option<Bursts>,
    /// The part of the run to measure.
    pub window: Window,
}

/// Runs `program` once. It goes on afterwards if only the window has closed. The error that comes with the profile
/// is a function or counter that the run has shown to be out of reach.
pub fn record(
    program: &Program,
    options: &Options,
    checkpoints: &mut Checkpoints,
) -> Result<(Profile, Running, Option<anyhow::Error>)> {
    missing::check_before(program, options)?;
    let chosen = options.clone();
    let session = Session::open(Setup {
        sampling: false,
        thread_counter_bytes: size_of::<Block>(),
        count_paths: None,
        instrument: Box::new(move |module, builder, state| functions::instrument(&chosen, module, builder, state)),
    })?;
    let (settings, stopwatch) = (&session.published().work, &session.published().stopwatch);
    crate::stopwatch::start(stopwatch);
    settings.rate.store((stopwatch.cycle_ns.get() * f64::exp2(32.0)) as u64, Relaxed);
    if let Some(bursts) = options.bursts {
        settings.bursts[0].store(bursts.period(), Relaxed);
        settings.bursts[1].store(bursts.burst(), Relaxed);
    }
    counters::publish(&options.counters, &session)?;
    settings.enabled.store(true, Relaxed);
    let mut running = session.launch(program, options.window)?;
    let profile =
        |run, work| Profile { runs: vec![run], work: Some(work), notes: session.notes(), ..Profile::default() };
    let (mut threads, mut pause) = (ThreadNames::default(), *PAUSES.start());
    loop {
        let (stage, began) = (running.watch(pause), Instant::now());
        harvest::look_at_threads(&session, &mut threads);
        pause = (pause * 2).min(*PAUSES.end()).max(THRIFT * began.elapsed().min(*PAUSES.start()));
        match stage {
            Stage::Waiting => {}
            Stage::Measuring => checkpoints
                .offer(&session, || profile(running.so_far(), harvest::harvest(&session, running.pid(), &threads).0)),
            Stage::Over => break,
        }
    }
    let (mut work, unreadable) = harvest::harvest(&session, running.pid(), &threads);
    let run = running.run();
    let mistake = missing::check_after(&session, options)
        .and_then(|()| allocators::check(&session, &mut work))
        .err()
        .or(unreadable);
    Ok((profile(run, work), running, mistake))
}
