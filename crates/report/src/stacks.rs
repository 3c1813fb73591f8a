//! Where the time went, by function.

use crate::document::{Document, Tone};
use crate::text::style::{duration, percent, shortened};
use profile::stacks::{Stacks, Time};
use std::cmp::Reverse;
use std::collections::BTreeMap;

const ROWS: usize = 20;
const NAME_WIDTH: usize = 70;

/// One function's time, in nanoseconds.
#[derive(Clone, Default)]
struct Times {
    own: f64,
    with_callees: f64,
    blocked: f64,
}

pub fn document(stacks: &Stacks) -> Document {
    let mut times = vec![Times::default(); stacks.frames.len()];
    for stack in &stacks.stacks {
        if let Some(leaf) = stack.frames.last().and_then(|&leaf| times.get_mut(leaf as usize)) {
            leaf.own += stack.time.cpu_ns as f64;
            leaf.blocked += stack.time.blocked_ns as f64;
        }
        // A function that recurses counts once.
        let mut frames = stack.frames.clone();
        frames.sort_unstable();
        frames.dedup();
        for frame in frames.into_iter().filter(|&frame| (frame as usize) < stacks.frames.len()) {
            times[frame as usize].with_callees += stack.time.cpu_ns as f64;
        }
    }
    let total: f64 = times.iter().map(|it| it.own).sum();
    let mut functions: Vec<_> = stacks.frames.iter().zip(times).filter(|(_, it)| it.own + it.blocked > 0.0).collect();
    functions.sort_by(|(_, one), (_, other)| other.own.total_cmp(&one.own).then(other.blocked.total_cmp(&one.blocked)));
    let share = |ns: f64| percent(ns / total.max(1.0));
    let rows = functions.into_iter().take(ROWS).map(|(frame, it)| {
        (
            Tone::Neutral,
            vec![
                share(it.own),
                share(it.with_callees),
                waited(it.blocked),
                shortened(&frame.function, NAME_WIDTH),
                frame.module.clone(),
            ],
        )
    });
    let mut document = Document::default();
    document.heading(format!("Functions, by their share of about {} of sampled CPU time", duration(total)));
    document.table(&[">Own", ">With callees", ">Blocked", "Function", "Module"], rows.collect());
    threads(&mut document, stacks);
    document
}

fn threads(document: &mut Document, stacks: &Stacks) {
    let mut times = BTreeMap::<&str, Time>::new();
    for stack in &stacks.stacks {
        *times.entry(stacks.thread_of(stack).unwrap_or("[unknown]")).or_default() += stack.time;
    }
    if times.len() > 1 {
        let (mut times, total) = (Vec::from_iter(times), stacks.cpu_ns().max(1.0));
        times.sort_by_key(|(_, time)| Reverse((time.cpu_ns, time.blocked_ns)));
        let rows = times.into_iter().take(ROWS).map(|(name, time)| {
            let [cpu, blocked] = [time.cpu_ns, time.blocked_ns].map(|ns| ns as f64);
            (Tone::Neutral, vec![percent(cpu / total), duration(cpu), waited(blocked), name.into()])
        });
        document.heading("Threads, by name. --thread shows one".into());
        document.table(&[">CPU", ">Running", ">Blocked", "Thread"], rows.collect());
    }
}

fn waited(ns: f64) -> String {
    if ns > 0.0 { duration(ns) } else { String::new() }
}
