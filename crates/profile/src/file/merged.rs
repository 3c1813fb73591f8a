//! The sum of several profile files.

use super::{Error, import, read_as_stored};
use crate::Profile;
use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// What several files come to.
#[derive(Default)]
pub struct Merged {
    /// The sum of those that could be read.
    pub profile: Profile,
    /// How many those are.
    pub read: usize,
    /// What is wrong with each of the others.
    pub failures: Vec<Error>,
    /// What may surprise the user, in words.
    pub notes: Vec<String>,
}

/// Adds up the `files`, each once. It fails only if one that cannot be read is the `output`, which would be lost.
pub fn merged(files: &[PathBuf], output: &Path) -> Result<Merged, Error> {
    let identity = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
    let (mut sum, mut seen) = (Merged::default(), HashSet::new());
    for path in files {
        if identity(path).is_some_and(|identity| !seen.insert(identity)) {
            sum.notes.push(format!("{} is named more than once, and counts once.", path.display()));
            continue;
        }
        // A recording that appends to the output will replace its checkpoint there.
        let is_output = identity(path).is_some() && identity(path) == identity(output);
        match is_output.then(|| read_as_stored(path).ok()).flatten().map_or_else(|| import(path), Ok) {
            Ok(mut profile) => {
                sum.profile.checkpoints.append(&mut profile.checkpoints);
                sum.profile.merge(profile);
                sum.read += 1;
            }
            Err(error) if is_output => return Err(error),
            Err(error) => sum.failures.push(error),
        }
    }
    let mut builds = BTreeMap::<&str, usize>::new();
    for module in sum.profile.paths.iter().flat_map(|paths| &paths.modules) {
        *builds.entry(&module.name).or_default() += 1;
    }
    let several = builds.into_iter().filter(|&(_, builds)| builds > 1);
    sum.notes.extend(several.map(|(name, builds)| format!("The paths of {builds} builds of {name} are kept apart.")));
    Ok(sum)
}
