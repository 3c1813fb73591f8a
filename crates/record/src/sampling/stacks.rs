//! Sums the samples' time by stack, and names the frames at the end.

use super::Sample;
use crate::session::State;
use layout::Location;
use profile::stacks::{self, Frame, Time};
use std::collections::HashMap;

/// With this many distinct stacks in hand they are named, which merges those that differ only within functions.
const MOST_UNNAMED: usize = 100_000;

/// The stacks so far.
#[derive(Default)]
pub struct Stacks {
    unnamed: HashMap<Box<[Location]>, Time>,
    /// The frames of each location, outermost first.
    frames: HashMap<Location, Vec<u32>>,
    named: stacks::Builder,
}

impl Stacks {
    pub fn add(&mut self, sample: &Sample, state: &State) {
        let time = if sample.doing.runs() {
            Time { cpu_ns: sample.ns, blocked_ns: 0 }
        } else {
            Time { cpu_ns: 0, blocked_ns: sample.ns }
        };
        *self.unnamed.entry(sample.frames.into()).or_default() += time;
        if self.unnamed.len() >= MOST_UNNAMED {
            self.name_all(state);
        }
    }

    pub fn so_far(&mut self, state: &State) -> stacks::Stacks {
        self.name_all(state);
        self.named.clone().finish()
    }

    fn name_all(&mut self, state: &State) {
        for (locations, time) in self.unnamed.drain() {
            let mut stack = Vec::new();
            for &location in locations.iter().rev() {
                let number_all =
                    || frames_at(location, state).into_iter().map(|frame| self.named.frame(frame)).collect();
                stack.extend_from_slice(self.frames.entry(location).or_insert_with(number_all));
            }
            self.named.add(stack, time);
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
