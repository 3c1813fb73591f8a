//! Leaves out the shells and build tools that only lead to the user's program.

use profile::Profile;
use profile::stacks::{Stack, Stacks};
use std::collections::BTreeSet;
use wildmatch::WildMatch;

const LAUNCHERS: &str = "sh dash bash zsh ksh fish env timeout nice nohup taskset sleep make ninja cmake ctest \
    cargo cargo-* rustup rustc rustdoc librustc_driver* libLLVM* build-script-* build_script_* rust-lld \
    cc1 cc1plus collect2 *-linux-gnu-* ld.lld lld mold";

/// What has been taken out of a profile.
#[derive(Default)]
pub struct LeftOut {
    modules: BTreeSet<String>,
    cpu_ns: u64,
}

impl LeftOut {
    /// Removes the launchers' stacks and calls, unless no other program ran: then they are what the user means.
    pub fn take_from(&mut self, profile: &mut Profile) {
        let patterns: Vec<WildMatch> = LAUNCHERS.split_whitespace().map(WildMatch::new).collect();
        let is_launcher = |module: &str| patterns.iter().any(|pattern| pattern.matches(module));
        let Stacks { frames, stacks } = &mut profile.stacks;
        let launching: Vec<bool> = frames.iter().map(|frame| is_launcher(&frame.module)).collect();
        let launcher = |stack: &Stack| stack.frames.iter().map(|&frame| frame as usize).find(|&frame| launching[frame]);
        let in_program = |&frame: &u32| {
            let module = &frames[frame as usize].module;
            !(module.is_empty() || module.contains(".so") || module.starts_with('['))
        };
        if !stacks.iter().any(|stack| launcher(stack).is_none() && stack.frames.iter().any(in_program)) {
            return;
        }
        stacks.retain(|stack| {
            let Some(frame) = launcher(stack) else { return true };
            self.modules.insert(frames[frame].module.clone());
            self.cpu_ns += stack.time.cpu_ns;
            false
        });
        if let Some(calls) = &mut profile.calls {
            calls.functions.retain(|function| !is_launcher(&function.edge.caller));
            calls.threads.retain(|thread| !is_launcher(&thread.program));
        }
    }

    /// Says what is missing, if anything is.
    pub fn note(self) -> Option<String> {
        let programs: Vec<String> = self.modules.into_iter().filter(|module| !module.contains(".so")).collect();
        (!programs.is_empty()).then(|| {
            let (programs, seconds) = (programs.join(", "), self.cpu_ns as f64 / 1e9);
            format!("Left out {programs} ({seconds:.2} s of CPU time). --binary-scope MAIN keeps every program.")
        })
    }
}
