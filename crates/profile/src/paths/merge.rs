//! Adds path profiles up.

use super::{Function, Module, Path, Paths, Source};
use std::collections::{BTreeMap, HashMap};

impl Paths {
    /// Adds what `later` recorded. Modules are the same if their build ids are.
    pub fn merge(&mut self, later: Paths) {
        for module in later.modules {
            match self.modules.iter_mut().find(|ours| ours.build_id == module.build_id) {
                Some(ours) => ours.merge(module),
                None => self.modules.push(module),
            }
        }
    }
}

impl Module {
    fn merge(&mut self, later: Module) {
        self.instrumented = self.instrumented.max(later.instrumented);
        later.sampling.into_iter().for_each(|sampling| self.add_sampling(sampling));
        self.skipped.extend(later.skipped);
        self.skipped.sort_by_key(|skipped| skipped.address);
        self.skipped.dedup_by_key(|skipped| skipped.address);

        let mut known: HashMap<Source, u32> = self.sources.iter().cloned().zip(0..).collect();
        let mut renumbered: Vec<u32> = Vec::new();
        for source in later.sources {
            let source = Source { inlined_at: source.inlined_at.map(|outer| renumbered[outer as usize]), ..source };
            renumbered.push(*known.entry(source.clone()).or_insert_with(|| {
                self.sources.push(source);
                self.sources.len() as u32 - 1
            }));
        }
        for mut function in later.functions {
            for block in &mut function.blocks {
                block.sources_mut().for_each(|source| *source = renumbered[*source as usize]);
            }
            let same = self.functions.partition_point(|ours| ours.address < function.address);
            let mut same = self.functions[same..].iter_mut().take_while(|ours| ours.address == function.address);
            match same.find(|ours| (ours.possible, ours.blocks.len()) == (function.possible, function.blocks.len())) {
                Some(ours) => ours.merge(function),
                // A function that other flags cut differently has other paths, and is kept apart.
                None => {
                    let at = self.functions.partition_point(|ours| ours.address <= function.address);
                    self.functions.insert(at, function);
                }
            }
        }
    }
}

impl Function {
    fn merge(&mut self, later: Function) {
        // In a stripped copy of the same build it is named by its address.
        if self.name.ends_with(&format!("+{:#x}", self.address)) {
            self.name = later.name;
        }
        self.entries = self.entries.saturating_add(later.entries);
        self.abandoned = self.abandoned.saturating_add(later.abandoned);
        for (ours, theirs) in self.blocks.iter_mut().zip(later.blocks) {
            ours.source = ours.source.or(theirs.source);
            ours.first_source = ours.first_source.or(theirs.first_source);
        }
        let mut paths: BTreeMap<u64, Path> = self.paths.drain(..).map(|path| (path.id, path)).collect();
        for path in later.paths {
            let (recorded, count) = paths.get(&path.id).map_or((0, 0), |ours| (ours.recorded, ours.count));
            let (recorded, count) = (path.recorded.saturating_add(recorded), path.count.saturating_add(count));
            let variance = path.variance + paths.get(&path.id).map_or(0.0, |ours| ours.variance);
            paths.insert(path.id, Path { recorded, count, variance, ..path });
        }
        self.paths = paths.into_values().collect();
        self.calls.extend(later.calls);
        self.calls.sort_by_key(|call| (call.address, call.target));
        self.calls.dedup_by(|more, sum| {
            let same = (more.address, more.target) == (sum.address, sum.target);
            same.then(|| sum.count = sum.count.saturating_add(more.count)).is_some()
        });
    }
}
