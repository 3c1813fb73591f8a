//! The functions whose paths are worth counting.

use indexmap::IndexSet;
use profile::stacks::Stacks;
use std::cmp::Reverse;

const MOST_FUNCTIONS: usize = 100;
/// A function leads if it holds this share of the running time, with what it calls.
const LEADING: f64 = 0.01;
/// The C runtime, whose paths nobody who runs this can change.
const RUNTIME: [&str; 7] = ["libc.so", "libc-2", "libm.so", "libpthread", "ld-", "linux-vdso", "["];

/// The names of the leading functions' modules, and of those functions. Callers are among them because a stack does
/// not say which of its frames were inlined, and an inlined function's paths are those of its host.
pub fn of(stacks: &Stacks) -> (Vec<String>, Vec<String>) {
    let is_open = |frame: u32| {
        let module = &stacks.frames[frame as usize].module;
        !module.is_empty() && !RUNTIME.iter().any(|start| module.starts_with(start))
    };
    // Each frame's time as the innermost that is open, and with its callees.
    let mut times = vec![(0, 0); stacks.frames.len()];
    for stack in &stacks.stacks {
        let open: IndexSet<u32> = stack.frames.iter().rev().copied().filter(|&frame| is_open(frame)).collect();
        open.first().into_iter().for_each(|&frame| times[frame as usize].0 += stack.time.cpu_ns);
        open.iter().for_each(|&frame| times[frame as usize].1 += stack.time.cpu_ns);
    }
    let least = LEADING * times.iter().map(|time| time.0 as f64).sum::<f64>();
    let mut leaders: Vec<_> = stacks.frames.iter().zip(times).filter(|(_, time)| time.1 as f64 > least).collect();
    leaders.sort_by_key(|&(_, time)| Reverse(time));
    leaders.truncate(MOST_FUNCTIONS);
    let modules: IndexSet<&String> = leaders.iter().map(|(frame, _)| &frame.module).collect();
    (modules.into_iter().cloned().collect(), leaders.iter().map(|(frame, _)| frame.function.clone()).collect())
}
