//! A profile as weighted stacks, for the formats that hold nothing else.

use crate::{Error, Request};
use indexmap::IndexMap;
use profile::calls::Calls;
use profile::paths::{Flow, Module};
use profile::stacks::Stacks;

/// A function, with its line where that is known.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Frame<'a> {
    pub function: &'a str,
    pub module: &'a str,
    pub file: &'a str,
    pub line: u32,
}

/// Stacks, outermost frame first, each with a value for each measure.
pub struct Samples<'a> {
    /// The name and unit of each. The first is the main one.
    pub measures: &'static [(&'static str, &'static str)],
    pub stacks: IndexMap<Vec<Frame<'a>>, Vec<u64>>,
}

impl<'a> Samples<'a> {
    /// From the sampled stacks or else, in this order, the library calls or the paths. `--module` asks for paths.
    pub fn of(request: &Request<'a>) -> Result<Self, Error> {
        let profile = request.profile;
        let samples = match &profile.calls {
            _ if request.module.is_some() => Self::of_paths(&request.modules()?),
            _ if !profile.stacks.is_empty() => Self::of_stacks(&profile.stacks),
            Some(calls) => Self::of_calls(calls),
            None => Self::of_paths(&request.modules().unwrap_or_default()),
        };
        if samples.stacks.is_empty() { Err(Error::Lacks("stacks, calls or paths", "causal")) } else { Ok(samples) }
    }

    fn new(measures: &'static [(&'static str, &'static str)]) -> Self {
        Self { measures, stacks: IndexMap::new() }
    }

    fn add(&mut self, frames: Vec<Frame<'a>>, values: &[u64]) {
        let totals = self.stacks.entry(frames).or_insert_with(|| vec![0; values.len()]);
        totals.iter_mut().zip(values).for_each(|(total, &value)| *total = total.saturating_add(value));
    }

    fn of_stacks(stacks: &'a Stacks) -> Self {
        let mut samples = Self::new(&[("cpu", "nanoseconds"), ("blocked", "nanoseconds")]);
        for stack in &stacks.stacks {
            let frames = stacks.frames_of(stack).map(|it| Frame::new(&it.function, &it.module));
            samples.add(frames.collect(), &[stack.time.cpu_ns, stack.time.blocked_ns]);
        }
        samples
    }

    /// Own time, so that a call inside another is not counted twice.
    fn of_calls(calls: &'a Calls) -> Self {
        let mut samples = Self::new(&[("cpu", "nanoseconds"), ("waiting", "nanoseconds"), ("calls", "count")]);
        for function in &calls.functions {
            let (edge, own) = (&function.edge, function.own);
            let frames = vec![Frame::new(&edge.caller, &edge.caller), Frame::new(&edge.function, &edge.callee)];
            samples.add(frames, &[own.running_ns as u64, own.waiting_ns as u64, function.count]);
        }
        samples
    }

    fn of_paths(modules: &[&'a Module]) -> Self {
        let mut samples = Self::new(&[("instructions", "count")]);
        for (module, function) in modules.iter().flat_map(|it| it.functions.iter().map(move |function| (it, function)))
        {
            for (block, runs) in function.blocks.iter().zip(Flow::of(function).blocks).filter(|(_, runs)| *runs > 0) {
                let frames = module.frames(block);
                let mut frames: Vec<_> = frames
                    .map(|it| Frame { file: &it.file, line: it.line, ..Frame::new(&it.function, &module.name) })
                    .collect();
                frames.reverse();
                if frames.is_empty() {
                    frames.push(Frame::new(&function.name, &module.name));
                }
                samples.add(frames, &[runs.saturating_mul(block.instructions.into())]);
            }
        }
        samples
    }
}

impl<'a> Frame<'a> {
    fn new(function: &'a str, module: &'a str) -> Self {
        Self { function, module, ..Self::default() }
    }
}
