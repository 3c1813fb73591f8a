//! Shares the sampled time out among the functions that the user can change.

use profile::Profile;
use profile::causal::TargetKind;
use profile::names::{host, is_standard, without_generics};
use profile::stacks::{Frame, Stack, Stacks, Time};
use std::collections::{HashMap, HashSet};

/// A function's time, with that of the library code which it calls.
#[derive(Default)]
pub struct Owned<'a> {
    /// The instances of a generic function that ran, or else the one function.
    instances: HashSet<&'a str>,
    pub module: &'a str,
    pub time: Time,
    /// By the function at which the stack enters another module.
    pub calls: HashMap<&'a Frame, Time>,
    /// The time in libraries other than the C library, by their innermost function or its call of the C library.
    pub inside: HashMap<&'a Frame, Time>,
}

impl<'a> Owned<'a> {
    /// Whether `function` is this one, an instance of it or one of their closures.
    pub fn covers(&self, function: &str) -> bool {
        self.instances.contains(host(function))
    }

    /// Adds a stack of which `frames` are this function's and those below.
    fn add(&mut self, frames: &[&'a Frame], time: Time) {
        self.instances.insert(host(&frames[0].function));
        self.module = &frames[0].module;
        self.time += time;
        if let Some(call) = frames.iter().find(|frame| frame.module != self.module) {
            *self.calls.entry(call).or_default() += time;
        }
        let inner = frames.iter().rposition(|it| !it.module.starts_with("libc.") && !it.module.starts_with('['));
        if let Some(at) = inner.filter(|&at| frames[at].module != self.module) {
            *self.inside.entry(frames.get(at + 1).unwrap_or(&frames[at])).or_default() += time;
        }
    }
}

fn frames<'a>(stacks: &'a Stacks, stack: &'a Stack) -> Vec<&'a Frame> {
    stacks.frames_of(stack).collect()
}

/// Each stack goes to its innermost function that experiments could choose, or else to its innermost one.
/// The instances of a generic function count as one, since they have the same lines.
pub fn by_function(profile: &Profile) -> Vec<(String, Owned<'_>)> {
    let stacks = &profile.stacks;
    let mut as_leaf: HashMap<&str, f64> = HashMap::new();
    for stack in &stacks.stacks {
        if let Some(leaf) = stacks.frames_of(stack).next_back() {
            *as_leaf.entry(&leaf.function).or_default() += stack.time.cpu_ns as f64;
        }
    }
    // A library function is a target for the few stacks that hold none of the user's code, and then has less time as
    // a target than it ran. One of the user's has at least as much.
    let targets = profile.causal.iter().flat_map(|causal| &causal.targets);
    let functions = targets.filter(|target| target.kind == TargetKind::Function && target.function.is_none());
    let is_own: HashMap<&str, bool> = functions
        .map(|it| (&*it.name, 2.0 * it.cpu_ns as f64 >= as_leaf.get(&*it.name).copied().unwrap_or(0.0)))
        .collect();
    let mut owned: HashMap<String, Owned> = HashMap::new();
    for stack in &stacks.stacks {
        let frames = frames(stacks, stack);
        let own = frames.iter().rposition(|frame| is_own.get(&*frame.function) == Some(&true));
        if let Some(at) = own.or(frames.len().checked_sub(1)) {
            owned.entry(without_generics(host(&frames[at].function))).or_default().add(&frames[at..], stack.time);
        }
    }
    let name = |merged: String, owned: &Owned| match Vec::from_iter(&owned.instances)[..] {
        [&only] => only.into(),
        _ => merged,
    };
    owned.into_iter().map(|(merged, owned)| (name(merged, &owned), owned)).collect()
}

/// The caller and the library function in which threads waited longest, and for how long.
pub fn longest_wait(stacks: &Stacks) -> Option<((&str, &str), u64)> {
    let mut waits: HashMap<(&str, &str), Time> = HashMap::new();
    for stack in stacks.stacks.iter().filter(|stack| stack.time.blocked_ns > 0) {
        let frames = frames(stacks, stack);
        let leaves = |pair: &&[&Frame]| {
            !is_standard(&pair[0].function) && (pair[0].module != pair[1].module || is_standard(&pair[1].function))
        };
        if let Some(pair) = frames.windows(2).rfind(leaves) {
            *waits.entry((&pair[0].function, &pair[1].function)).or_default() += stack.time;
        }
    }
    waits.into_iter().map(|(place, time)| (place, time.blocked_ns)).max_by_key(|&(place, ns)| (ns, place))
}
