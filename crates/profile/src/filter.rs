//! Narrows a profile to some modules and functions.

use crate::Profile;
use wildmatch::WildMatch;

impl Profile {
    /// Keeps the stacks that pass through, the calls to and the paths of the functions that match one of `functions`
    /// in a module that matches one of `modules`. An empty list matches all. Experiments stay, since each is read
    /// against its neighbours.
    pub fn filter(&mut self, modules: &[String], functions: &[String]) {
        if modules.is_empty() && functions.is_empty() {
            return;
        }
        let [modules, functions] = [modules, functions].map(|globs| {
            let globs: Vec<WildMatch> = globs.iter().map(|glob| WildMatch::new(glob)).collect();
            move |name: &str| globs.is_empty() || globs.iter().any(|glob| glob.matches(name))
        });
        let wanted = |module: &str, function: &str| {
            modules(module)
                && (functions(function) || function.split_once('(').is_some_and(|(bare, _)| functions(bare)))
        };
        let frames: Vec<bool> = self.stacks.frames.iter().map(|frame| wanted(&frame.module, &frame.function)).collect();
        self.stacks.stacks.retain(|stack| stack.frames.iter().any(|&frame| frames.get(frame as usize) == Some(&true)));
        if let Some(calls) = &mut self.calls {
            calls.functions.retain(|it| wanted(&it.edge.callee, &it.edge.function));
            for thread in &mut calls.threads {
                thread.functions.retain(|(edge, ..)| wanted(&edge.callee, &edge.function));
            }
        }
        for module in self.paths.iter_mut().flat_map(|paths| &mut paths.modules) {
            module.functions.retain(|function| wanted(&module.name, &function.name));
        }
        self.note("Stacks, calls and paths are filtered: their shares and totals are of what is left.".into());
    }

    /// Removes the text of source lines. Their files and numbers stay.
    pub fn forget_source(&mut self) {
        self.causal.iter_mut().flat_map(|causal| &mut causal.targets).for_each(|target| target.source = None);
    }
}
