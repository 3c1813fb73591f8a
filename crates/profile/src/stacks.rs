//! Sampled call stacks.

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;

/// Where the threads' time went.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stacks {
    /// What the stacks are made of.
    pub frames: Vec<Frame>,
    /// Those with the most running time first.
    pub stacks: Vec<Stack>,
}

/// A function, called or inlined.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    /// Demangled.
    pub function: String,
    /// The name of its file.
    pub module: String,
}

/// One stack and its time, summed over threads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stack {
    /// Indexes of [`Stacks::frames`], outermost first.
    pub frames: Vec<u32>,
    /// Estimated from samples.
    pub time: Time,
}

/// How long threads ran and waited.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Time {
    /// Running, in user code or in the kernel.
    pub cpu_ns: u64,
    /// In waits that ended.
    pub blocked_ns: u64,
}

impl std::ops::AddAssign for Time {
    fn add_assign(&mut self, more: Self) {
        self.cpu_ns = self.cpu_ns.saturating_add(more.cpu_ns);
        self.blocked_ns = self.blocked_ns.saturating_add(more.blocked_ns);
    }
}

impl Stacks {
    /// Whether nothing was sampled.
    pub fn is_empty(&self) -> bool {
        self.stacks.is_empty()
    }

    /// The frames of `stack`, outermost first.
    pub fn frames_of<'a>(&'a self, stack: &'a Stack) -> impl DoubleEndedIterator<Item = &'a Frame> {
        stack.frames.iter().filter_map(|&frame| self.frames.get(frame as usize))
    }

    /// Adds `later`'s time.
    pub fn merge(&mut self, later: Stacks) {
        let mut merged = Builder::default();
        for stacks in [&*self, &later] {
            let numbers: Vec<u32> = stacks.frames.iter().map(|frame| merged.frame(frame.clone())).collect();
            for stack in &stacks.stacks {
                merged.add(
                    stack.frames.iter().filter_map(|&frame| numbers.get(frame as usize).copied()).collect(),
                    stack.time,
                );
            }
        }
        *self = merged.finish();
    }
}

/// Makes [`Stacks`] in which no frame and no stack stands twice.
#[derive(Clone, Default)]
pub struct Builder {
    frames: IndexSet<Frame>,
    stacks: IndexMap<Vec<u32>, Time>,
}

impl Builder {
    /// The frame's index.
    pub fn frame(&mut self, frame: Frame) -> u32 {
        self.frames.insert_full(frame).0 as u32
    }

    /// Adds time to the stack of these frames, outermost first.
    pub fn add(&mut self, frames: Vec<u32>, time: Time) {
        *self.stacks.entry(frames).or_default() += time;
    }

    /// The stacks.
    pub fn finish(self) -> Stacks {
        let mut stacks: Vec<Stack> = self.stacks.into_iter().map(|(frames, time)| Stack { frames, time }).collect();
        stacks.sort_by_key(|stack| Reverse((stack.time.cpu_ns, stack.time.blocked_ns)));
        Stacks { frames: self.frames.into_iter().collect(), stacks }
    }
}
