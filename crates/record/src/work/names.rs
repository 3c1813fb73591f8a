//! The numbers of a run's kinds of work and of its counters.

use anyhow::{Result, bail, ensure};
use indexmap::IndexSet;
use layout::work::{COUNTERS, KINDS, Settings, marker};
use std::collections::HashSet;
use std::sync::atomic::Ordering::Release;

/// What has been named so far.
#[derive(Default)]
pub struct Names {
    /// Numbered from 1.
    pub(super) kinds: IndexSet<String>,
    /// Numbered from 0.
    pub(super) counters: IndexSet<String>,
    /// How many of the counters are whyprof's.
    pub(super) built_in: usize,
    /// The `--function` patterns that have matched.
    pub(super) matched: HashSet<String>,
    /// Whether an allocator has been probed.
    pub(super) has_allocator: bool,
}

impl Names {
    /// The number of the kind with this name.
    pub(super) fn kind(&mut self, name: &str, settings: &Settings) -> Result<u16> {
        let has_room = self.kinds.len() + 1 < KINDS || self.kinds.contains(name);
        ensure!(has_room, "there are more than {} kinds of work", KINDS - 1);
        let (index, _) = self.kinds.insert_full(name.into());
        settings.kinds_used.store(self.kinds.len() as u32, Release);
        Ok(index as u16 + 1)
    }

    /// The name of the kind with this number.
    pub(super) fn name(&self, kind: u16) -> Option<&String> {
        self.kinds.get_index(usize::from(kind).checked_sub(1)?)
    }

    /// The number of the counter with this name, which agents read from now on.
    pub(super) fn counter(&mut self, name: &str, settings: &Settings) -> Result<usize> {
        let has_room = self.counters.len() < COUNTERS || self.counters.contains(name);
        ensure!(has_room, "there are more than {COUNTERS} counters");
        let (index, _) = self.counters.insert_full(name.into());
        settings.counters_used.store(self.counters.len() as u32, Release);
        Ok(index)
    }

    /// The number of the [`marker`] of this `class` and `name`.
    pub fn marker(&mut self, class: u64, name: &str, settings: &Settings) -> Result<u64> {
        match u32::try_from(class) {
            Ok(marker::SPAN) => Ok(self.kind(name, settings)?.into()),
            Ok(marker::COUNTER) => {
                let index = self.counter(name, settings)?;
                ensure!(index >= self.built_in, "one of whyprof's own counters has that name");
                Ok(index as u64)
            }
            _ => bail!("it is a marker of an unknown class"),
        }
    }
}
