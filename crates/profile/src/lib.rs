//! What whyprof measured: the data model, its file, merging and statistics.
//! Nothing here knows about processes or machine code.

pub mod compare;
pub mod file;
pub mod interval;

use serde::{Deserialize, Serialize};

/// Everything that was recorded. It can be read on any machine, without the binaries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    /// Each execution of a profiled command.
    pub runs: Vec<Run>,
    /// What `compare` measured.
    pub compare: Vec<compare::Benchmark>,
    /// What was left unmeasured and why, in words for the user.
    pub notes: Vec<String>,
}

/// One execution of a profiled command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// The command line. The environment is never stored.
    pub command: Vec<String>,
    /// From start to exit.
    pub wall_ns: u64,
    /// As a shell gives it: 128+N after signal N.
    pub exit_status: u8,
}

impl Profile {
    /// Adds what `later` recorded.
    pub fn merge(&mut self, later: Profile) {
        self.runs.extend(later.runs);
        compare::merge(&mut self.compare, later.compare);
        for note in later.notes {
            self.note(note);
        }
    }

    /// Keeps a remark for the user, once.
    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}
