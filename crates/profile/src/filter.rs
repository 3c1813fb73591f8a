//! Narrows a profile to some modules, functions, threads or benchmarks.

use crate::Profile;
use crate::causal::{Target, TargetKind};
use crate::names::Pattern;
use std::collections::{BTreeSet, HashSet};
use wildmatch::WildMatch;

/// How many thread names a note lists.
const NAMES: usize = 12;

/// Globs. What is kept matches one of each list that is not empty.
#[derive(Default)]
pub struct Filter {
    /// For file names.
    pub modules: Vec<String>,
    /// For functions, as [`Pattern`]s too, and for kinds of work.
    pub functions: Vec<String>,
    /// For the names of threads, or their ids where those are known.
    pub threads: Vec<String>,
    /// For the benchmarks and configurations of a suite, and for the names of compared commands.
    pub benchmarks: Vec<String>,
}

struct Globs(Vec<(WildMatch, Pattern)>);

impl Globs {
    fn new(globs: &[String]) -> Self {
        Self(globs.iter().map(|glob| (WildMatch::new(glob), Pattern::new(glob))).collect())
    }

    fn is_given(&self) -> bool {
        !self.0.is_empty()
    }

    fn allow(&self, name: &str) -> bool {
        !self.is_given() || self.0.iter().any(|(glob, _)| glob.matches(name))
    }

    fn allow_function(&self, name: &str) -> bool {
        self.allow(name) || self.0.iter().any(|(_, pattern)| pattern.matches(name))
    }
}

impl Profile {
    /// Keeps what `filter` allows. A section that does not know what is asked for is left out, and a note says so.
    pub fn filter(&mut self, filter: &Filter) {
        let [modules, functions, threads, benchmarks] =
            [&filter.modules, &filter.functions, &filter.threads, &filter.benchmarks].map(|globs| Globs::new(globs));
        if benchmarks.is_given() {
            self.keep_benchmarks(&benchmarks);
        }
        if [&modules, &functions, &threads].into_iter().all(|globs| !globs.is_given()) {
            return;
        }
        self.note("The report is filtered: shares and totals are of what is left. Causal targets keep their whole times and gains.".into());
        if !benchmarks.is_given() && !std::mem::take(&mut self.compare).is_empty() {
            self.note("Comparisons are of whole commands, and are left out. --benchmark chooses among them.".into());
        }
        if threads.is_given() {
            self.keep_threads(&threads);
        }
        self.keep_code(&modules, &functions);
        self.hide_targets(&modules, &functions, threads.is_given());
    }

    fn keep_benchmarks(&mut self, globs: &Globs) {
        self.compare.retain(|benchmark| {
            let title = benchmark.title.iter().flat_map(|it| [&it.benchmark].into_iter().chain(&it.configuration));
            title.chain(benchmark.sides.iter().map(|side| &side.name)).any(|name| globs.allow(name))
        });
        if self.compare.is_empty() {
            self.note("No benchmark, configuration or compared command has a name that matches.".into());
        }
    }

    /// Calls and work keep only what was stored for each thread: counts and total times.
    fn keep_threads(&mut self, globs: &Globs) {
        let (mut names, mut has_matched) = (BTreeSet::new(), false);
        let mut allow = |name: &str, id: Option<u32>| {
            let is_allowed = globs.allow(name) || id.is_some_and(|id| globs.allow(&id.to_string()));
            names.extend((!name.is_empty()).then(|| name.to_string()));
            has_matched |= is_allowed;
            is_allowed
        };
        let allowed: Vec<bool> = self.stacks.threads.iter().map(|name| allow(name, None)).collect();
        self.stacks.stacks.retain(|stack| stack.thread.is_some_and(|it| allowed.get(it as usize) == Some(&true)));
        if let Some(calls) = &mut self.calls {
            calls.threads.retain(|thread| allow(&thread.name, Some(thread.tid)));
            calls.functions.clear();
        }
        if let Some(work) = &mut self.work {
            work.workers.retain(|worker| allow(&worker.name, Some(worker.tid)));
            work.kinds.clear();
        }
        if self.paths.take().is_some() {
            self.note("Paths are summed over all threads, and are left out.".into());
        }
        if !has_matched {
            let listed: Vec<&str> = names.iter().take(NAMES).map(String::as_str).collect();
            let known = if names.is_empty() { "The profile names none".into() } else { listed.join(", ") };
            self.note(format!("No thread matches. {}{known}.", if names.is_empty() { "" } else { "There are " }));
        }
    }

    fn keep_code(&mut self, modules: &Globs, functions: &Globs) {
        if !modules.is_given() && !functions.is_given() {
            return;
        }
        let wanted = |module: &str, function: &str| modules.allow(module) && functions.allow_function(function);
        let frames: Vec<bool> = self.stacks.frames.iter().map(|frame| wanted(&frame.module, &frame.function)).collect();
        self.stacks.stacks.retain(|stack| stack.frames.iter().any(|&frame| frames.get(frame as usize) == Some(&true)));
        if let Some(calls) = &mut self.calls {
            calls.functions.retain(|it| wanted(&it.edge.callee, &it.edge.function));
            for thread in &mut calls.threads {
                thread.functions.retain(|(edge, ..)| wanted(&edge.callee, &edge.function));
            }
        }
        if let Some(paths) = &mut self.paths {
            paths.modules.retain_mut(|module| {
                module.functions.retain(|function| wanted(&module.name, &function.name));
                !module.functions.is_empty()
            });
        }
        if self.paths.take_if(|paths| paths.modules.is_empty()).is_some() {
            self.note("No function that the filters leave has paths in this profile.".into());
        }
        if modules.is_given() && self.work.take().is_some() {
            self.note("Kinds of work belong to no module, and are left out. --function chooses among them.".into());
        }
        if let Some(work) = &mut self.work {
            work.kinds.retain(|name, _| functions.allow_function(name));
            work.workers.iter_mut().for_each(|worker| worker.kinds.retain(|name, _| functions.allow_function(name)));
            work.workers.retain(|worker| !worker.kinds.is_empty());
        }
    }

    /// Only the stacks say which module and thread a target is of.
    fn hide_targets(&mut self, modules: &Globs, functions: &Globs, by_thread: bool) {
        let Some(causal) = &mut self.causal else { return };
        let used: HashSet<u32> = self.stacks.stacks.iter().flat_map(|stack| &stack.frames).copied().collect();
        let frames =
            self.stacks.frames.iter().zip(0..).filter(|(it, at)| used.contains(at) && modules.allow(&it.module));
        let seen: HashSet<&str> = frames.map(|(frame, _)| &*frame.function).collect();
        let is_wanted = |target: &Target| {
            let own = match (target.kind, &target.function) {
                (TargetKind::Line, function) => function.as_deref().unwrap_or(&target.name),
                (_, Some(caller)) => target.name.strip_suffix(&format!(" from {caller}")).unwrap_or(&target.name),
                (_, None) => &target.name,
            };
            let is_seen = seen.contains(own) || target.symbol.as_deref().is_some_and(|symbol| seen.contains(symbol));
            functions.allow_function(own) && (is_seen || !modules.is_given() && !by_thread)
        };
        causal.hidden = causal.targets.iter().zip(0..).filter(|it| !is_wanted(it.0)).map(|it| it.1).collect();
    }

    /// Removes the text of source lines. Their files and numbers stay.
    pub fn forget_source(&mut self) {
        self.causal.iter_mut().flat_map(|causal| &mut causal.targets).for_each(|target| target.source = None);
    }
}
