//! Collects what is wrong with a module's debug information.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Default)]
struct Found {
    clauses: BTreeSet<String>,
    damage: Option<String>,
    missing_splits: BTreeSet<PathBuf>,
}

/// However many units share a problem, it makes one clause.
#[derive(Default)]
pub(crate) struct Problems(Mutex<Found>);

impl Problems {
    pub(super) fn add(&self, clause: String) {
        self.found().clauses.insert(clause);
    }

    pub(super) fn add_missing_split(&self, path: PathBuf) {
        self.found().missing_splits.insert(path);
    }

    /// Notes an error as damage.
    pub(super) fn check<T>(&self, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|error| _ = self.found().damage.get_or_insert_with(|| error.to_string())).ok()
    }

    pub fn clauses(&self) -> Vec<String> {
        let found = self.found();
        let damage = found.damage.iter().map(|cause| {
            format!("its debug information is damaged ({cause}), so some lines are missing; build it again")
        });
        let splits = found.missing_splits.first().map(|first| {
            let others = match found.missing_splits.len() - 1 {
                0 => String::new(),
                count => format!(" (like {count} more)"),
            };
            format!(
                "its split debug file {first:?} is missing or from another build{others}, so inlined calls are \
                 hidden; put the .dwo files or the .dwp beside it"
            )
        });
        found.clauses.iter().cloned().chain(damage).chain(splits).collect()
    }

    fn found(&self) -> MutexGuard<'_, Found> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
