//! Remembers which paths of a module were hot, so that later runs are tuned without being told.

use crate::session::Cache;
use profile::paths::{Function, Path};
use std::hash::Hash;
use xxhash_rust::xxh3::Xxh3;

/// A run of fewer paths is too short to be worth tuning, or to say much.
const LEAST_RUNS: f64 = 1e7;
/// A lesson stands until a run is this many times longer, because each new one costs a rewrite.
const LONGER: f64 = 4.0;

/// What the cache holds of the earlier runs of one module.
pub struct Lesson {
    key: Xxh3,
    /// In order of address, with only the ids and counts of their paths.
    pub functions: Vec<Function>,
}

fn runs(functions: &[Function]) -> f64 {
    functions.iter().flat_map(Function::ran).map(|path| path.count as f64).sum()
}

impl Lesson {
    /// `subject` is all that path ids depend on.
    pub fn recall(cache: &Cache, subject: impl Hash) -> Self {
        let mut key = Xxh3::new();
        ("lesson", subject).hash(&mut key);
        Self { functions: cache.value(&key).unwrap_or_default(), key }
    }

    /// Keeps `functions` for the next run, if they say enough more than what is kept.
    pub fn learn(&self, cache: &Cache, functions: &[Function]) {
        if runs(functions) >= LEAST_RUNS.max(LONGER * runs(&self.functions)) {
            let bare = |function: &Function| {
                let paths = function.ran().map(|path| Path { blocks: Vec::new(), ..*path }).collect();
                Function { address: function.address, possible: function.possible, paths, ..Function::default() }
            };
            cache.put_value(&self.key, &functions.iter().map(bare).collect::<Vec<_>>());
        }
    }
}
