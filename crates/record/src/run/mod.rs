//! All the modes from one command. Those that would bend each other get an execution each.
//!
//! The first execution samples stacks, and experiments if it reaches a progress point. Stubs and path counters add
//! time to the very code that samples weigh, so the second execution is for library calls and the third for paths.
//! The rest experiment: on whole runs, if there is no progress point.

mod leaders;

use crate::causal::{self, ProgressPoint, Recorded};
use crate::input::Input;
use crate::session::{Checkpoints, Program, Window};
use crate::{calls, interrupt, paths};
use anyhow::Result;

/// What the user asked for.
pub struct Options {
    /// How often to run the program in all, at least once.
    pub runs: u32,
    /// As for [`causal::Options`].
    pub progress: Vec<ProgressPoint>,
    /// As for [`causal::Options`].
    pub binary_scope: Vec<String>,
    /// The part of each run to measure.
    pub window: Window,
}

/// What an execution is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// Stacks, and experiments on the progress points that are reached.
    Sampling,
    /// Counting and timing library calls.
    Calls,
    /// Counting the paths of the leading functions.
    Paths,
    /// More experiments. It takes all the runs that are left.
    Experiments,
}

/// Runs `program` as often as `options` allow, telling `show` the number of the run and what it is for.
pub fn record(
    program: &Program,
    options: &Options,
    checkpoints: &mut Checkpoints,
    mut show: impl FnMut(u32, Pass),
) -> Result<Recorded> {
    let input = Input::mark();
    let first = sample(program, options, 1, false, checkpoints, |_| show(1, Pass::Sampling))?;
    let Recorded { mut profile, mut last, mut mistake } = first;
    for pass in [Pass::Calls, Pass::Paths, Pass::Experiments] {
        let done = profile.runs.len() as u32;
        if done >= options.runs || mistake.is_some() || interrupt::requested() {
            break;
        }
        let (first, status) = (profile.runs[0].exit_status, profile.runs[done as usize - 1].exit_status);
        if let Some(status) = status.filter(|&status| Some(status) != first || status > 128) {
            profile.note(format!("Run {done} ended with status {status}, so no more were made."));
            break;
        }
        let (modules, functions) = leaders::of(&profile.stacks);
        if pass == Pass::Paths && functions.is_empty() {
            continue;
        }
        if !last.make_way() {
            break;
        }
        checkpoints.earlier = profile.clone();
        input.rewind().into_iter().for_each(|remark| profile.note(remark));
        show(done + 1, pass);
        let window = options.window;
        let whole = |(profile, last)| Recorded { profile, last, mistake: None };
        let more = match pass {
            Pass::Calls => {
                calls::record(program, calls::Options { window, ..Default::default() }, checkpoints).map(whole)
            }
            // A leading function that was inlined matches nothing, which is no mistake of the user's.
            Pass::Paths => {
                let options = paths::Options { modules, functions, window, ..Default::default() };
                paths::record(program, options, checkpoints).map(|it| Recorded { mistake: None, ..it })
            }
            Pass::Sampling | Pass::Experiments => {
                let progresses = profile.causal.iter().flat_map(|it| &it.points).any(|point| point.visits > 0);
                let end_to_end = !progresses && window.delay.is_zero() && window.duration.is_none();
                sample(program, options, options.runs - done, end_to_end, checkpoints, |run| show(done + run, pass))
            }
        };
        match more {
            Ok(more) => {
                profile.merge(more.profile);
                (last, mistake) = (more.last, more.mistake);
            }
            Err(failure) => mistake = Some(failure),
        }
    }
    Ok(Recorded { profile, last, mistake })
}

fn sample(
    program: &Program,
    options: &Options,
    runs: u32,
    end_to_end: bool,
    checkpoints: &mut Checkpoints,
    mut show: impl FnMut(u32),
) -> Result<Recorded> {
    let options = causal::Options {
        runs,
        end_to_end,
        progress: options.progress.clone(),
        binary_scope: options.binary_scope.clone(),
        window: options.window,
        ..Default::default()
    };
    causal::record(program, &options, checkpoints, |status| show(status.run))
}
