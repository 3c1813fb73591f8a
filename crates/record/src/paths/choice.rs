//! Which modules and functions the user's globs name.

use crate::session::{Module, ModuleKind};
use anyhow::anyhow;
use layout::FileAddress;
use profile::names::Pattern;
use std::sync::Arc;
use wildmatch::WildMatch;

struct Glob {
    text: String,
    whole: WildMatch,
    function: Pattern,
    has_matched: bool,
}

pub struct Choice {
    modules: Vec<Glob>,
    functions: Vec<Glob>,
}

/// Whether any of `globs` matches any of `names` whole, or names the `function`.
fn matches(globs: &mut [Glob], names: &[&str], function: Option<&str>) -> bool {
    let matching = globs.iter_mut().filter(|glob| {
        names.iter().any(|name| glob.whole.matches(name)) || function.is_some_and(|name| glob.function.matches(name))
    });
    matching.map(|glob| glob.has_matched = true).count() > 0
}

impl Choice {
    pub fn new(modules: Vec<String>, functions: Vec<String>) -> Self {
        let glob = |text: String| Glob {
            whole: WildMatch::new(&text),
            function: Pattern::new(&text),
            text,
            has_matched: false,
        };
        Self { modules: modules.into_iter().map(glob).collect(), functions: functions.into_iter().map(glob).collect() }
    }

    /// Whether the paths of `module` are wanted.
    pub fn has(&mut self, module: &Module) -> bool {
        match &mut self.modules[..] {
            [] => module.kind == ModuleKind::Executable,
            globs => matches(globs, &module.names(), None),
        }
    }

    /// The wanted functions of `module` in order, or `None` for all.
    pub fn functions(&mut self, module: &Module) -> Option<Vec<FileAddress>> {
        if self.functions.is_empty() {
            return None;
        }
        let mut wanted = Vec::new();
        for function in module.symbols().functions() {
            let full = binary::demangle(&function.name);
            // A compiler may rename what it has specialised: `parse.isra.0`.
            let without_suffix = function.name.split('.').next().unwrap_or_default();
            if matches(&mut self.functions, &[&full, &function.name, without_suffix], Some(&full)) {
                wanted.push(function.range.start);
            }
        }
        // Reports call a function that has no symbol by its module and address.
        if self.functions.iter().any(|glob| glob.text.contains("0x")) {
            for start in module.elf.function_ranges().iter().map(|range| range.start) {
                let address = format!("{:#x}", start.0);
                wanted.extend(
                    matches(&mut self.functions, &[&format!("{}+{address}", module.name()), &address], None)
                        .then_some(start),
                );
            }
        }
        wanted.sort_unstable();
        Some(wanted)
    }

    /// The first glob that named nothing, once the program has loaded all its `modules`.
    pub fn unmatched(&self, modules: &[Arc<Module>]) -> Option<anyhow::Error> {
        let loaded = modules.iter().filter(|module| module.kind != ModuleKind::Provided);
        let loaded: Vec<String> = loaded.map(|module| module.name()).collect();
        if loaded.is_empty() {
            return None;
        }
        if let Some(glob) = self.modules.iter().find(|glob| !glob.has_matched) {
            return Some(anyhow!(
                "--module {} matches nothing that the program loaded: {}",
                glob.text,
                loaded.join(", ")
            ));
        }
        let glob = self.functions.iter().find(|glob| !glob.has_matched)?;
        Some(anyhow!(
            "--function {0} matches no function of the selected modules. It may be inlined, stripped of its name, or \
             in a library: try '*{0}*', the name in a report, or --module",
            glob.text
        ))
    }
}
