//! Sums the samples' time by thread and stack, and names the frames at the end.

use super::{Owner, Sample};
use crate::session::State;
use layout::Location;
use profile::stacks::{self, Frame, Time};
use std::collections::{HashMap, HashSet};

/// With this many distinct stacks in hand they are named, which merges those that differ only within functions.
const MOST_UNNAMED: usize = 100_000;
/// A server may name a thread after each request. Those beyond this many names are counted together.
const MOST_THREAD_NAMES: usize = 256;

/// The stacks so far.
#[derive(Default)]
pub struct Stacks {
    unnamed: HashMap<(Owner, Box<[Location]>), Time>,
    thread_names: HashSet<[u64; 2]>,
    /// By the launcher that they are of, if any: its stacks may yet be left out.
    named: HashMap<Option<u32>, Named>,
}

#[derive(Default)]
struct Named {
    /// The frames of each location, outermost first.
    frames: HashMap<Location, Vec<u32>>,
    stacks: stacks::Builder,
}

impl Stacks {
    pub fn add(&mut self, sample: &Sample, state: &State) {
        let time = if sample.doing.runs() {
            Time { cpu_ns: sample.ns, blocked_ns: 0 }
        } else {
            Time { cpu_ns: 0, blocked_ns: sample.ns }
        };
        let mut owner = sample.owner;
        if self.thread_names.len() < MOST_THREAD_NAMES {
            self.thread_names.insert(owner.name);
        } else if !self.thread_names.contains(&owner.name) {
            owner.name = [u64::from_ne_bytes(*b"[others]"), 0];
        }
        *self.unnamed.entry((owner, sample.frames.into())).or_default() += time;
        if self.unnamed.len() >= MOST_UNNAMED {
            self.name_all(state);
        }
    }

    pub fn so_far(&mut self, state: &State) -> stacks::Stacks {
        self.name_all(state);
        self.named.retain(|launcher, _| launcher.is_none_or(|launcher| !state.launchers().leaves_out(launcher)));
        let parts = self.named.values().map(|named| named.stacks.clone().finish());
        parts.reduce(|mut all, part| (all.merge(part), all).1).unwrap_or_default()
    }

    fn name_all(&mut self, state: &State) {
        for ((owner, locations), time) in self.unnamed.drain() {
            if state.launchers().leaves_out(owner.executable) {
                continue;
            }
            let launcher = Some(owner.executable).filter(|&number| state.launchers().has(number));
            let Named { frames, stacks } = self.named.entry(launcher).or_default();
            let mut stack = Vec::new();
            for &location in locations.iter().rev() {
                let number_all = || frames_at(location, state).into_iter().map(|frame| stacks.frame(frame)).collect();
                stack.extend_from_slice(frames.entry(location).or_insert_with(number_all));
            }
            let name = owner.name.map(u64::to_ne_bytes);
            let name = name.as_flattened().split(|&byte| byte == 0).next().unwrap_or_default();
            let thread = stacks.thread(&String::from_utf8_lossy(name));
            stacks.add(Some(thread), stack, time);
        }
    }
}

fn frames_at(location: Location, state: &State) -> Vec<Frame> {
    let Some(module) = state.module(location.module()) else {
        return vec![Frame { function: "[unknown]".into(), module: String::new() }];
    };
    let frames = module.symbols().frames(location.address());
    frames.into_iter().rev().map(|frame| Frame { function: frame.function, module: module.name() }).collect()
}
