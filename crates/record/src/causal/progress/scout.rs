//! Finds likely progress points in a program that has none: what its executable calls at a steady rate.
//!
//! A probe costs a few nanoseconds, which only matters where it is passed very often. Such a place is no unit of work
//! either, so its probe is withdrawn from the running program as soon as it shows.

use super::thread_visits;
use crate::session::{Instrument, Module, ModuleKind, State, locked};
use layout::x86_64::CACHE_LINE;
use layout::{COUNTERS, Location, SCOUTS};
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
/// How the names of calls start that are made from everywhere, and for no result of their own.
const CHORES: [&str; 14] = [
    "mem",
    "__mem",
    "str",
    "__str",
    "bcmp",
    "malloc",
    "calloc",
    "realloc",
    "free",
    "_Zn",
    "_Zd",
    "_Unwind",
    "__cxa",
    "__stack_chk",
];
/// The probes that stay are passed this often at most, all together: they take well under 1% of a core.
const MOST_PER_SECOND: f64 = 1e6;
/// Their rates are checked after an eighth of the time so far, within these bounds.
const CHECKS: [Duration; 2] = [Duration::from_millis(5), Duration::from_millis(100)];
/// Parts of the names of calls that put out a result, which is surer progress than a step on the way to one.
const OUTPUT: [&str; 4] = ["send", "write", "printf", "puts"];

/// A possible progress point.
struct Candidate {
    point: String,
    patches: Vec<Location>,
    withdrawn: bool,
}

/// The candidates' counts at one time.
type Counts = (Instant, Vec<u64>);

/// Counts the candidates, and keeps their counts over time.
pub struct Scout {
    /// By counter, from [`COUNTERS`] on.
    candidates: Arc<Mutex<Vec<Candidate>>>,
    counts: Vec<Counts>,
    slice: Duration,
    checked: Option<Counts>,
}

/// How often candidate `index` was called in a second, between two counts.
fn rate([before, after]: [&Counts; 2], index: usize) -> f64 {
    let count = |counts: &Counts| counts.1.get(index).copied().unwrap_or(0) as f64;
    (count(after) - count(before)) / (after.0 - before.0).as_secs_f64()
}

impl Scout {
    pub fn new() -> Self {
        Self { candidates: Arc::default(), counts: Vec::new(), slice: FIRST_SLICE, checked: None }
    }

    /// Probes the executables that have no markers. That comes after the `others`, whose patches must stay.
    pub fn instrument(&self, mut others: Instrument) -> Instrument {
        let candidates = self.candidates.clone();
        Box::new(move |module, builder, state| {
            others(module, builder, state);
            if module.kind == ModuleKind::Executable
                && !state.launchers().has(module.number)
                && !["_coz_get_counter", "whyprof_markers_v"].into_iter().any(|name| module.elf.mentions(name))
            {
                probe(module, builder, &mut locked(&candidates));
            }
        })
    }

    /// Takes the counts if it is time to, and withdraws the probes that are passed too often.
    pub fn look(&mut self, state: &State) {
        let age = self.counts.first().map_or(Duration::ZERO, |(began, _)| began.elapsed());
        if self.checked.as_ref().is_some_and(|(at, _)| at.elapsed() < (age / 8).clamp(CHECKS[0], CHECKS[1])) {
            return;
        }
        // The lock is held while a module is probed, and experiments cannot wait for that.
        let Some(mut candidates) = self.candidates.try_lock().ok().filter(|it| !it.is_empty()) else { return };
        let now = (Instant::now(), thread_visits(state, COUNTERS..COUNTERS + candidates.len()));
        if self.counts.last().is_none_or(|(at, _)| at.elapsed() >= self.slice) {
            if self.counts.len() == 2 * SLICES {
                self.counts = std::mem::take(&mut self.counts).into_iter().step_by(2).collect();
                self.slice *= 2;
            }
            self.counts.push(now.clone());
        }
        if let Some(before) = &self.checked {
            let kept = (0..candidates.len()).filter(|&index| !candidates[index].withdrawn);
            for index in too_busy(kept.map(|index| (index, rate([before, &now], index))).collect()) {
                candidates[index].withdrawn = true;
            }
        }
        for candidate in candidates.iter_mut().filter(|candidate| candidate.withdrawn) {
            candidate.patches.drain(..).for_each(|patch| state.published().withdrawals.add(patch));
        }
        self.checked = Some(now);
    }

    /// The steady functions and then the steady calls, output first and then the rarest: those are the outermost.
    pub fn suggestions(&self) -> Vec<Suggestion> {
        let rates = |index| self.counts.array_windows().map(|pair| rate(pair.each_ref(), index)).collect::<Vec<_>>();
        let candidates = locked(&self.candidates);
        let steady = candidates.iter().enumerate().filter(|(_, it)| !it.withdrawn).filter_map(|(index, it)| {
            Some(Suggestion { point: it.point.clone(), per_second: steady_rate(&rates(index))? })
        });
        let mut steady: Vec<Suggestion> = steady.collect();
        steady.sort_by(|one, other| one.per_second.total_cmp(&other.per_second));
        steady.sort_by_key(|it| it.point.starts_with("call:") && !OUTPUT.iter().any(|part| it.point.contains(part)));
        let best = |prefix| steady.iter().filter(move |it| it.point.starts_with(prefix)).take(EACH).cloned();
        best("fn:").chain(best("call:")).collect()
    }
}

/// The busiest of the candidates with these `rates`, as few as bring the rest within the limit.
fn too_busy(mut rates: Vec<(usize, f64)>) -> impl Iterator<Item = usize> {
    rates.retain(|&(_, rate)| rate > 0.0);
    rates.sort_by(|one, other| one.1.total_cmp(&other.1));
    let mut total = 0.0;
    rates.into_iter().filter_map(move |(index, rate)| {
        total += rate;
        (total > MOST_PER_SECOND).then_some(index)
    })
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

fn probe(module: &Module, builder: &mut Builder, candidates: &mut Vec<Candidate>) {
    let mut counter = |point: String| {
        let index = candidates.iter().position(|known| known.point == point).unwrap_or(candidates.len());
        let is_new = index == candidates.len() && index < SCOUTS;
        candidates.extend(is_new.then_some(Candidate { point, patches: Vec::new(), withdrawn: false }));
        (index < SCOUTS).then_some((COUNTERS + index) as u16)
    };
    let imports = module.elf.imports().into_iter().filter(|it| it.own.is_none() && !it.in_data);
    let imports = imports.filter(|it| !IDLE.iter().any(|part| it.name.contains(part)));
    let imports = imports.filter(|it| !CHORES.iter().any(|start| it.name.starts_with(start)));
    let mut stub = |it: binary::Import| counter(format!("call:{}", binary::demangle(it.name))).map(Stub::Progress);
    builder.divert_calls(&imports.filter_map(|import| Some((import, stub(import)?))).collect::<Vec<_>>());
    let symbols = module.symbols();
    let size = |function: &binary::Function| function.range.end.0 - function.range.start.0;
    let functions = symbols.functions().iter().filter(|it| size(it) >= SMALLEST_BYTES && super::is_whole(&it.name));
    // A patch that lay across two cache lines could not be withdrawn.
    let mut functions: Vec<_> = functions.filter(|it| it.range.start.0 % CACHE_LINE + 8 <= CACHE_LINE).collect();
    // There may be counters for only the largest.
    functions.sort_by_key(|function| std::cmp::Reverse(size(function)));
    let arrival = |it: &&binary::Function| {
        Some((it.range.start, Arrival::Progress(counter(format!("fn:{}", binary::demangle(&it.name)))?)))
    };
    let mut arrivals: Vec<_> = functions.iter().take(SCOUTS).filter_map(arrival).collect();
    arrivals.sort_by_key(|&(address, _)| address);
    builder.on_arrival(&arrivals);
    for (address, counter) in builder.counting_patches() {
        candidates[usize::from(counter) - COUNTERS].patches.push(Location::new(module.number, address.0 as u32));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_busiest_go_until_the_rest_are_cheap() {
        let rates = vec![(0, 4e5), (1, 3e7), (2, 50.0), (3, 7e5), (4, 0.0)];
        assert_eq!(too_busy(rates).collect::<Vec<_>>(), [3, 1]);
    }

    #[test]
    fn only_an_even_and_lasting_rate_is_steady() {
        assert_eq!(steady_rate(&[0.0, 0.0, 90.0, 110.0, 100.0, 100.0]), Some(100.0));
        let others: [&[f64]; 3] = [&[900.0, 900.0, 0.0, 0.0, 0.0, 0.0], &[900.0, 0.0, 0.0, 0.0, 900.0], &[10.0; 6]];
        assert_eq!(others.map(steady_rate), [None; 3]);
    }
}
