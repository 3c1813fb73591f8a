//! What whyprof measured: the data model, its file, merging and statistics.
//! Nothing here knows about processes or machine code.

pub mod calls;
pub mod causal;
pub mod compare;
pub mod diff;
pub mod file;
mod filter;
pub mod histogram;
pub mod interval;
pub mod names;
pub mod paths;
pub mod stacks;
pub mod work;

pub use filter::Filter;

use serde::{Deserialize, Serialize};

/// Everything that was recorded. It can be read on any machine, without the binaries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    /// Each execution of a profiled command.
    pub runs: Vec<Run>,
    /// What `causal` measured.
    pub causal: Option<causal::Causal>,
    /// What `calls` measured.
    pub calls: Option<calls::Calls>,
    /// What `paths` counted.
    pub paths: Option<paths::Paths>,
    /// What `work` measured.
    pub work: Option<work::Work>,
    /// The sampled call stacks.
    pub stacks: stacks::Stacks,
    /// What `compare` measured.
    pub compare: Vec<compare::Benchmark>,
    /// What was left unmeasured and why, in words for the user.
    pub notes: Vec<String>,
    /// In a file that is appended to: what unfinished recordings had gathered, each under a key by which its recorder
    /// replaces it. [`file::read`] adds them to the rest, and leaves none here.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checkpoints: Vec<(u32, Profile)>,
}

/// One execution of a profiled command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// The command line. The environment is never stored.
    pub command: Vec<String>,
    /// From its start to its end, or to the end of the measurement.
    pub wall_ns: u64,
    /// As a shell gives it: 128+N after signal N. There is none if the program outlived the measurement.
    pub exit_status: Option<u8>,
    /// Whether a window left out its start or its end.
    #[serde(default)]
    pub windowed: bool,
}

impl Run {
    /// Whether code may have run that was not measured.
    pub fn is_partial(&self) -> bool {
        self.windowed || self.exit_status.is_none()
    }
}

impl Profile {
    /// Adds what `later` recorded.
    pub fn merge(&mut self, later: Profile) {
        self.runs.extend(later.runs);
        if let Some(causal) = later.causal {
            let ours = self.causal.get_or_insert_default();
            let remarks = ours.other_builds(&causal);
            ours.merge(causal);
            remarks.into_iter().for_each(|remark| self.note(remark));
        }
        if let Some(calls) = later.calls {
            self.calls.get_or_insert_default().merge(calls);
        }
        if let Some(paths) = later.paths {
            self.paths.get_or_insert_default().merge(paths);
        }
        if let Some(work) = later.work {
            self.work.get_or_insert_default().merge(work);
        }
        self.stacks.merge(later.stacks);
        compare::merge(&mut self.compare, later.compare);
        for note in later.notes {
            self.note(note);
        }
    }

    /// The sum of the finished recordings and the checkpoints.
    fn with_checkpoints(mut self) -> Self {
        std::mem::take(&mut self.checkpoints).into_iter().for_each(|(_, checkpoint)| self.merge(checkpoint));
        self
    }

    /// Keeps a remark for the user, once.
    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}
