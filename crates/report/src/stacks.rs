//! Where the time went, by function.

use crate::document::{Document, Tone};
use crate::text::style::{duration, percent, shortened};
use profile::stacks::Stacks;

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
        let blocked = if it.blocked > 0.0 { duration(it.blocked) } else { String::new() };
        (
            Tone::Neutral,
            vec![
                share(it.own),
                share(it.with_callees),
                blocked,
                shortened(&frame.function, NAME_WIDTH),
                frame.module.clone(),
            ],
        )
    });
    let mut document = Document::default();
    document.heading(format!("Functions, by their share of about {} of sampled CPU time", duration(total)));
    document.table(&[">Own", ">With callees", ">Blocked", "Function", "Module"], rows.collect());
    document
}
