//! Causal profiling: what speeding up each line or function would gain.

mod attribution;
mod call_names;
mod choice;
mod evidence;
mod held;
mod lab;
mod latency;
mod pacer;
mod planner;
mod progress;
mod scope;
mod shares;
mod targets;

pub use choice::{Choice, SourceLine};
pub use latency::LatencyPoints;
pub use progress::ProgressPoint;

use crate::interrupt;
use crate::session::{Checkpoints, Program, Running, Session, Setup, Window};
use anyhow::Result;
use lab::Lab;
use profile::{Profile, Run};

/// Among this many whole runs, the first only warms the caches and finds the targets.
const RUNS_WITH_WARM_UP: u32 = 10;

/// What the user asked for.
#[derive(Default)]
pub struct Options {
    /// Progress points, beside those in the program's source.
    pub progress: Vec<ProgressPoint>,
    /// The places between which latency is measured.
    pub latency: Vec<LatencyPoints>,
    /// Each run is one experiment, and its end is the progress point.
    pub end_to_end: bool,
    /// How often to run the program, at least once.
    pub runs: u32,
    /// What to experiment on.
    pub choice: Choice,
    /// The one speed-up to try, in percent.
    pub fixed_speedup: Option<u8>,
    /// Patterns for the modules that hold the user's own code.
    pub binary_scope: Vec<String>,
    /// Patterns for the source files that do.
    pub source_scope: Vec<String>,
    /// Makes the planner's choices repeatable.
    pub seed: Option<u64>,
    /// The part of each run to measure.
    pub window: Window,
}

/// How far the recording has come.
#[derive(Clone, Copy, Debug, Default)]
pub struct Status {
    /// The present run, from 1.
    pub run: u32,
    /// Finished experiments, with the baselines.
    pub experiments: usize,
    /// Whether a progress point has been reached.
    pub progressing: bool,
}

/// The end of a recording.
pub struct Recorded {
    /// What was measured.
    pub profile: Profile,
    /// The last run, which goes on if only the window has closed.
    pub last: Running,
    /// A flag that turned out to name nothing in the program, or what kept a later run from starting.
    pub mistake: Option<anyhow::Error>,
}

/// Runs `program` and experiments on it, telling `show` how that goes.
pub fn record(
    program: &Program,
    options: &Options,
    checkpoints: &mut Checkpoints,
    mut show: impl FnMut(Status),
) -> Result<Recorded> {
    choice::check_before(program, options)?;
    let mut scout = progress::Scout::new();
    let has_points = !options.progress.is_empty() || !options.latency.is_empty() || options.end_to_end;
    let probes = latency::instrument(&options.latency, progress::instrument(&options.progress));
    let session = Session::open(Setup {
        sampling: true,
        thread_counter_bytes: size_of::<layout::Visits>(),
        instrument: if has_points { probes } else { scout.instrument(probes) },
        count_paths: None,
    })?;
    let mut lab = Lab::new(&session, options);
    let mut runs: Vec<Run> = Vec::new();
    let input = crate::input::Input::mark();
    let mut measure = |lab: &mut Lab, runs: &[Run], checkpoints: &mut Checkpoints| {
        let run = runs.len() as u32 + 1;
        let show = &mut |status| (scout.look(&session), show(Status { run, ..status })).1;
        let launch = || session.launch(program, options.window);
        lab.clear_bench();
        match options.end_to_end {
            true => lab.time_run(launch, show),
            false => Ok(lab.experiment_during(launch()?, runs, checkpoints, show)),
        }
    };
    let mut last = measure(&mut lab, &runs, checkpoints)?;
    let failure = loop {
        runs.push(last.run());
        let run = runs.len() as u32;
        let (first, status) = (runs[0].exit_status, runs[runs.len() - 1].exit_status);
        let failed = status.is_some() && (status != first || status > Some(128));
        if options.end_to_end {
            lab.judge_run(status.is_some() && !failed && (run > 1 || options.runs < RUNS_WITH_WARM_UP));
        }
        if failed && run < options.runs && !interrupt::requested() {
            session.note(format!("Run {run} ended with status {}, so no more were made.", status.unwrap_or(0)));
        }
        if let Some(status @ 1..) = status.filter(|_| run == 2 && !failed) {
            session.note(format!("The runs end with status {status}. If that is a failure, it is what was measured."));
        }
        if failed || run >= options.runs || interrupt::requested() || !last.make_way() {
            break None;
        }
        checkpoints.offer(&session, || lab.profile(runs.clone()));
        input.rewind().into_iter().for_each(|remark| session.note(remark));
        match measure(&mut lab, &runs, checkpoints) {
            Ok(next) => last = next,
            Err(failure) => break Some(failure),
        }
    };
    let mut profile = lab.finish(runs);
    profile.causal.get_or_insert_default().suggestions = scout.suggestions();
    let mistake = failure.or_else(|| choice::check_after(&session, options).err());
    Ok(Recorded { profile, last, mistake })
}
