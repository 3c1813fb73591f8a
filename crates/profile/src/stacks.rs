//! Sampled call stacks.

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;

/// Where the threads' time went.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stacks {
    /// What the stacks are made of.
    pub frames: Vec<Frame>,
    /// The names of the threads.
    #[serde(default)]
    pub threads: Vec<String>,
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

/// One stack and its time, summed over the threads of one name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stack {
    /// An index of [`Stacks::threads`]. Version 0.1.0 stored none.
    #[serde(default)]
    pub thread: Option<u32>,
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

    /// The name of the threads of `stack`.
    pub fn thread_of(&self, stack: &Stack) -> Option<&str> {
        self.threads.get(stack.thread? as usize).map(String::as_str)
    }

    /// All the running time.
    pub fn cpu_ns(&self) -> f64 {
        self.stacks.iter().map(|stack| stack.time.cpu_ns as f64).sum()
    }

    /// Adds `later`'s time.
    pub fn merge(&mut self, later: Stacks) {
        let mut merged = Builder::default();
        for stacks in [&*self, &later] {
            let numbers: Vec<u32> = stacks.frames.iter().map(|frame| merged.frame(frame.clone())).collect();
            for stack in &stacks.stacks {
                let thread = stacks.thread_of(stack).map(|name| merged.thread(name));
                merged.add(
                    thread,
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
    threads: IndexSet<String>,
    stacks: IndexMap<(Option<u32>, Vec<u32>), Time>,
}

impl Builder {
    /// The frame's index.
    pub fn frame(&mut self, frame: Frame) -> u32 {
        self.frames.insert_full(frame).0 as u32
    }

    /// The index of the threads with this name.
    pub fn thread(&mut self, name: &str) -> u32 {
        self.threads.get_index_of(name).unwrap_or_else(|| self.threads.insert_full(name.into()).0) as u32
    }

    /// Adds time to the thread's stack of these frames, outermost first.
    pub fn add(&mut self, thread: Option<u32>, frames: Vec<u32>, time: Time) {
        *self.stacks.entry((thread, frames)).or_default() += time;
    }

    /// The stacks.
    pub fn finish(self) -> Stacks {
        let mut stacks: Vec<Stack> =
            self.stacks.into_iter().map(|((thread, frames), time)| Stack { thread, frames, time }).collect();
        stacks.sort_by_key(|stack| Reverse((stack.time.cpu_ns, stack.time.blocked_ns)));
        Stacks { frames: self.frames.into_iter().collect(), threads: self.threads.into_iter().collect(), stacks }
    }
}
