//! Counts and times the calls between the modules of a program.

mod estimate;
mod harvest;
mod linker;
mod lulls;
mod scheduler;
mod ticker;
pub(crate) mod untimed;

pub use layout::bursts::Bursts;

use crate::session::{Checkpoints, Program, Running, Session, Setup, State, Window, locked};
use anyhow::Result;
use harvest::Harvest;
use layout::Stage;
use layout::calls::Block;
use linker::Linker;
use profile::Profile;
use scheduler::Scheduler;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// What the user asked for.
#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Which calls to time. Without it, the agent adapts to each function.
    pub bursts: Option<Bursts>,
    /// Whether to watch every call, and keep the slowest.
    pub outliers: bool,
    /// Whether a module's calls to itself through its PLT or GOT count too.
    pub self_calls: bool,
    /// The part of the run to measure.
    pub window: Window,
}

/// Shows `visit` each thread's block, with its address, by which it is known from one visit to the next.
fn blocks(state: &State, mut visit: impl FnMut(usize, &Block)) {
    state.thread_counters(|words| Block::of(words).into_iter().for_each(|block| visit(words.as_ptr().addr(), block)));
}

/// Runs `program` once. It goes on afterwards if only the window has closed.
pub fn record(program: &Program, options: Options, checkpoints: &mut Checkpoints) -> Result<(Profile, Running)> {
    let linker = Arc::new(Mutex::new(Linker::new(options)));
    let shared = linker.clone();
    let session = Session::open(Setup {
        count_paths: None,
        sampling: false,
        thread_counter_bytes: size_of::<Block>(),
        instrument: Box::new(move |module, builder, state| {
            locked(&shared).add(module, builder, state);
        }),
    })?;
    let (settings, stopwatch) = (&session.published().calls, &session.published().stopwatch);
    crate::stopwatch::start(stopwatch);
    settings.enabled.store(true, Relaxed);
    settings.outliers.store(options.outliers, Relaxed);
    if let Some(bursts) = options.bursts {
        settings.bursts[0].store(bursts.period(), Relaxed);
        settings.bursts[1].store(bursts.burst(), Relaxed);
    }
    let mut harvest = Harvest::new(&session);
    if !options.window.delay.is_zero() {
        settings.opened.set(stopwatch.now() + options.window.delay.as_nanos() as f64);
    }
    let mut running = session.launch(program, options.window)?;
    let (mut scheduler, ended, published) = (Scheduler::default(), AtomicBool::new(false), session.published());
    let floor_ns = Mutex::new(layout::calls::OUTLIER_FLOOR_NS);
    let gather = |harvest: &Harvest, scheduler: &Scheduler, run| {
        let mut calls = harvest.finish(&linker, scheduler);
        calls.outlier_floor_ns = options.outliers.then(|| *locked(&floor_ns));
        Profile { runs: vec![run], calls: Some(calls), notes: session.notes(), ..Profile::default() }
    };
    std::thread::scope(|scope| {
        if options.outliers {
            scope.spawn(|| ticker::run(published, &ended, &floor_ns));
        }
        let mut lulls = lulls::Lulls::default();
        let mut was_waiting = !options.window.delay.is_zero();
        loop {
            let stage = running.watch(scheduler.pause());
            if was_waiting && stage != Stage::Waiting {
                harvest.open_window();
                was_waiting = false;
            }
            scheduler.look(&session);
            if options.bursts.is_none() && stage != Stage::Over {
                lulls.look(&session);
            }
            match stage {
                Stage::Waiting => {}
                Stage::Measuring => checkpoints.offer(&session, || gather(&harvest, &scheduler, running.so_far())),
                Stage::Over => break,
            }
        }
        ended.store(true, Relaxed);
    });
    Ok((gather(&harvest, &scheduler, running.run()), running))
}
