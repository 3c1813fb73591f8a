//! Finds likely progress points in a program that has none: what its executable calls at a steady rate.

use super::thread_visits;
use crate::session::{Instrument, Module, ModuleKind, State, locked};
use layout::{COUNTERS, SCOUTS};
use profile::causal::Suggestion;
use rewrite::{Arrival, Builder, Stub};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// A smaller function is seldom a unit of work, and a probe would weigh on it.
const SMALLEST_BYTES: u64 = 64;
/// The run is cut into this many slices, or up to twice as many.
const SLICES: usize = 16;
const FIRST_SLICE: Duration = Duration::from_millis(20);
/// A slower point makes experiments long, and is most often a timer.
const SLOWEST_PER_SECOND: f64 = 30.0;
/// The greatest standard deviation of the rate, against its mean.
const MOST_VARIATION: f64 = 0.6;
/// How many functions are suggested, and how many calls.
const EACH: usize = 3;
/// Parts of the names of calls that a program makes when it has nothing to do, too.
const IDLE: [&str; 9] = ["time", "clock", "sleep", "poll", "select", "wait", "yield", "errno", "lock"];
/// Parts of the names of calls that put out a result, which is surer progress than a step on the way to one.
const OUTPUT: [&str; 4] = ["send", "write", "printf", "puts"];

/// Counts the candidates, and keeps their counts over time.
pub struct Scout {
    /// By counter, from [`COUNTERS`] on.
    candidates: Arc<Mutex<Vec<String>>>,
    counts: Vec<(Instant, Vec<u64>)>,
    slice: Duration,
}

impl Scout {
    pub fn new() -> Self {
        Self { candidates: Arc::default(), counts: Vec::new(), slice: FIRST_SLICE }
    }

    /// Probes the executables that have no markers.
    pub fn instrument(&self) -> Instrument {
        let candidates = self.candidates.clone();
        Box::new(move |module, builder, _| {
            if module.kind == ModuleKind::Executable
                && !["_coz_get_counter", "whyprof_markers_v"].into_iter().any(|name| module.elf.mentions(name))
            {
                probe(module, builder, &mut locked(&candidates));
            }
        })
    }

    /// Takes the counts, if a slice is over.
    pub fn look(&mut self, state: &State) {
        let candidates = locked(&self.candidates).len();
        if candidates > 0 && self.counts.last().is_none_or(|(at, _)| at.elapsed() >= self.slice) {
            if self.counts.len() == 2 * SLICES {
                self.counts = std::mem::take(&mut self.counts).into_iter().step_by(2).collect();
                self.slice *= 2;
            }
            self.counts.push((Instant::now(), thread_visits(state, COUNTERS..COUNTERS + candidates)));
        }
    }

    /// The steady functions and then the steady calls, output first and then the rarest: those are the outermost.
    pub fn suggestions(&self) -> Vec<Suggestion> {
        let rate = |index: usize| {
            let count = |counts: &[u64]| counts.get(index).copied().unwrap_or(0) as f64;
            let slices = self.counts.windows(2);
            steady_rate(
                &slices
                    .map(|it| (count(&it[1].1) - count(&it[0].1)) / (it[1].0 - it[0].0).as_secs_f64())
                    .collect::<Vec<_>>(),
            )
        };
        let candidates = locked(&self.candidates);
        let steady = candidates
            .iter()
            .enumerate()
            .filter_map(|(index, point)| Some(Suggestion { point: point.clone(), per_second: rate(index)? }));
        let mut steady: Vec<Suggestion> = steady.collect();
        steady.sort_by(|one, other| one.per_second.total_cmp(&other.per_second));
        steady.sort_by_key(|it| it.point.starts_with("call:") && !OUTPUT.iter().any(|part| it.point.contains(part)));
        let best = |prefix| steady.iter().filter(move |it| it.point.starts_with(prefix)).take(EACH).cloned();
        best("fn:").chain(best("call:")).collect()
    }
}

/// The mean of `rates` from the first slice with a call to the last, if that is most of the run and they are even.
fn steady_rate(rates: &[f64]) -> Option<f64> {
    let (first, last) = (rates.iter().position(|&rate| rate > 0.0)?, rates.iter().rposition(|&rate| rate > 0.0)?);
    let active = &rates[first..=last];
    let mean = active.iter().sum::<f64>() / active.len() as f64;
    let variance = active.iter().map(|rate| (rate - mean).powi(2)).sum::<f64>() / active.len() as f64;
    let lasts = active.len() >= (rates.len() / 2).max(3);
    (lasts && mean >= SLOWEST_PER_SECOND && variance.sqrt() <= MOST_VARIATION * mean).then_some(mean)
}

fn probe(module: &Module, builder: &mut Builder, candidates: &mut Vec<String>) {
    let mut counter = |point: String| {
        let index = candidates.iter().position(|known| *known == point).unwrap_or(candidates.len());
        candidates.extend((index == candidates.len() && index < SCOUTS).then_some(point));
        (index < SCOUTS).then_some((COUNTERS + index) as u16)
    };
    let imports = module.elf.imports().into_iter().filter(|it| it.own.is_none() && !it.in_data);
    let imports = imports.filter(|it| !IDLE.iter().any(|part| it.name.contains(part)));
    let mut stub = |it: binary::Import| counter(format!("call:{}", binary::demangle(it.name))).map(Stub::Progress);
    builder.divert_calls(&imports.filter_map(|import| Some((import, stub(import)?))).collect::<Vec<_>>());
    let symbols = module.symbols();
    let size = |function: &binary::Function| function.range.end.0 - function.range.start.0;
    let functions = symbols.functions().iter().filter(|it| size(it) >= SMALLEST_BYTES && super::is_whole(&it.name));
    let mut functions: Vec<_> = functions.collect();
    // There may be counters for only the largest.
    functions.sort_by_key(|function| std::cmp::Reverse(size(function)));
    let arrival = |it: &&binary::Function| {
        Some((it.range.start, Arrival::Progress(counter(format!("fn:{}", binary::demangle(&it.name)))?)))
    };
    let mut arrivals: Vec<_> = functions.iter().take(SCOUTS).filter_map(arrival).collect();
    arrivals.sort_by_key(|&(address, _)| address);
    builder.on_arrival(&arrivals);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_even_and_lasting_rate_is_steady() {
        assert_eq!(steady_rate(&[0.0, 0.0, 90.0, 110.0, 100.0, 100.0]), Some(100.0));
        let others: [&[f64]; 3] = [&[900.0, 900.0, 0.0, 0.0, 0.0, 0.0], &[900.0, 0.0, 0.0, 0.0, 900.0], &[10.0; 6]];
        assert_eq!(others.map(steady_rate), [None; 3]);
    }
}
