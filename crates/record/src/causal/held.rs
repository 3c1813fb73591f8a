//! Keeps the samples of shells and build tools from the experiments, until it is known whether they are the subject.

use crate::sampling::Sample;
use crate::session::State;
use layout::Location;
use std::collections::HashMap;

/// A launcher that has run for this many distinct stacks is taken for the subject.
const MOST_HELD: usize = 100_000;

/// The running time of each launcher's stacks.
#[derive(Default)]
pub struct Held {
    stacks: HashMap<(u32, Box<[Location]>), u64>,
    /// The running time of every executable.
    ran_ns: HashMap<u32, f64>,
    /// The launchers that have not given way are the subject.
    pub is_decided: bool,
}

impl Held {
    /// Whether the sample is of a launcher, and so not to be used now.
    pub fn takes(&mut self, sample: &Sample, state: &State) -> bool {
        let (launchers, program) = (state.launchers(), sample.owner.executable);
        *self.ran_ns.entry(program).or_default() += if sample.doing.runs() { sample.ns as f64 } else { 0.0 };
        if !launchers.has(program) || launchers.leaves_out(program) || self.is_decided {
            return launchers.leaves_out(program);
        }
        if sample.doing.runs() {
            let ns = self.stacks.entry((program, sample.frames.into())).or_default();
            *ns = ns.saturating_add(sample.ns);
        }
        self.is_decided = self.stacks.len() >= MOST_HELD;
        true
    }

    /// The stacks of the launchers that never gave way. Says so if the others took most of the time.
    pub fn release(self, state: &State) -> impl Iterator<Item = (Box<[Location]>, u64)> {
        let signed = |(&program, &ns): (&u32, &f64)| if state.launchers().leaves_out(program) { -ns } else { ns };
        if self.ran_ns.iter().map(signed).sum::<f64>() < 0.0 {
            state.note("The programs that were left out took more CPU time than those that are shown.".into());
        }
        let kept = self.stacks.into_iter().filter(|((program, _), _)| !state.launchers().leaves_out(*program));
        kept.map(|((_, frames), ns)| (frames, ns))
    }
}
