//! Progress points that are named on the command line and counted by probes.

mod scout;

pub(super) use scout::Scout;

use super::choice::SourceLine;
use crate::session::{Instrument, Module, State};
use anyhow::{Result, ensure};
use layout::FileAddress;
use profile::causal::PointKind;
use profile::names::{identifier, names_function};
use rewrite::Arrival;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use std::sync::atomic::Ordering::Relaxed;

/// A place whose every execution counts as progress.
#[derive(Clone, Debug)]
pub enum ProgressPoint {
    /// `fn:NAME`: the entry of a function.
    Function(String),
    /// `call:SYMBOL`: a call to another module's function, through the PLT or the GOT.
    Call(String),
    /// `FILE:LINE`
    Line(SourceLine),
}

impl FromStr for ProgressPoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().split_once(':') {
            Some(("fn", name)) if !name.is_empty() => Ok(Self::Function(name.into())),
            Some(("call", name)) if !name.is_empty() => Ok(Self::Call(name.into())),
            _ => text.parse().map(Self::Line).map_err(|_| "write it as fn:NAME, call:SYMBOL or FILE:LINE".into()),
        }
    }
}

impl fmt::Display for ProgressPoint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Function(name) => write!(formatter, "fn:{name}"),
            Self::Call(name) => write!(formatter, "call:{name}"),
            Self::Line(line) => line.fmt(formatter),
        }
    }
}

impl ProgressPoint {
    pub(super) fn line(&self) -> Option<&SourceLine> {
        if let Self::Line(line) = self { Some(line) } else { None }
    }

    pub(super) fn addresses(&self, module: &Module) -> Vec<FileAddress> {
        let symbols = module.symbols();
        match self {
            Self::Call(_) => Vec::new(),
            Self::Function(name) => {
                // This spares demangling the rest.
                let identifier = identifier(name);
                let candidates =
                    symbols.functions().iter().filter(|it| it.name.contains(&identifier) && is_whole(&it.name));
                let named =
                    candidates.filter(|it| it.name == *name || names_function(name, &binary::demangle(&it.name)));
                named.map(|function| function.range.start).collect()
            }
            Self::Line(line) => line
                .search(&symbols)
                .matches
                .into_iter()
                .flat_map(|found| [found.starts, found.repeats].concat())
                .collect(),
        }
    }

    /// Fails if no module of the run had the point.
    pub(super) fn check_found(&self, state: &State) -> Result<()> {
        let is_found = state.points().all().iter().any(|(_, name)| *name == self.to_string());
        ensure!(is_found, "{self} matches no code: {}", self.remedy());
        Ok(())
    }

    /// Why it may match no code, and what to try.
    pub(super) fn remedy(&self) -> &'static str {
        match self {
            Self::Function(name) | Self::Call(name) if name.ends_with(')') && !name.ends_with("()") => {
                "names have no parameters here. Leave them out, or give the mangled symbol to pick one overload"
            }
            Self::Call(_) => "no module of the program imports such a function. Check the name, or try fn:NAME",
            _ => {
                "the program has no such symbol. Check the name; it may have been inlined or stripped, so try FILE:LINE or call:SYMBOL"
            }
        }
    }
}

/// Whether `symbol` is that of a function's entry, and not of a part that the compiler split off.
fn is_whole(symbol: &str) -> bool {
    !symbol.contains(".cold") && !symbol.contains(".part.")
}

/// What all threads have counted for each of these `counters` in their own [`Visits`](layout::Visits).
fn thread_visits(state: &State, counters: Range<usize>) -> Vec<u64> {
    let mut sums = vec![0u64; counters.len()];
    state.thread_counters(|words| {
        let own = words.get(counters.clone()).unwrap_or_default();
        sums.iter_mut().zip(own).for_each(|(sum, visits)| *sum = sum.wrapping_add(visits.load(Relaxed)));
    });
    sums
}

/// The visits so far to each of the first `points`.
pub(super) fn visits(state: &State, points: usize) -> Vec<u64> {
    let own = thread_visits(state, 0..points).into_iter();
    own.zip(&state.shared().counters).map(|(own, shared)| own.wrapping_add(shared.visits.load(Relaxed))).collect()
}

/// Puts a counting probe on each of `points`, in whichever modules have it.
pub(super) fn instrument(points: &[ProgressPoint]) -> Instrument {
    let mut points: Vec<_> = points.iter().map(|point| (point.to_string(), point.clone())).collect();
    points.sort_by(|one, other| one.0.cmp(&other.0));
    points.dedup_by(|one, other| one.0 == other.0);
    Box::new(move |module, builder, state| {
        count_calls(&points, module, builder, state);
        for (name, point) in &points {
            let mut addresses = point.addresses(module);
            let counter = (!addresses.is_empty()).then(|| state.points().counter(PointKind::Throughput, name));
            let Some(counter) = counter.flatten() else { continue };
            addresses.sort();
            let skipped = match point {
                ProgressPoint::Function(_) => builder
                    .on_arrival(&addresses.iter().map(|&at| (at, Arrival::Progress(counter))).collect::<Vec<_>>()),
                _ => builder.count_at(&addresses, counter),
            };
            for skipped in skipped {
                state.note(format!("{name} is not counted in {} at {skipped}. Choose a place nearby.", module.name()));
            }
        }
    })
}

/// Gives the module's imports of the `call:` points a stub that counts.
fn count_calls(points: &[(String, ProgressPoint)], module: &Module, builder: &mut rewrite::Builder, state: &State) {
    let point_of = |symbol: &str| {
        let names = |name: &str| {
            name == symbol || (symbol.contains(&identifier(name)) && names_function(name, &binary::demangle(symbol)))
        };
        points.iter().find(|(_, point)| matches!(point, ProgressPoint::Call(name) if names(name)))
    };
    if !points.iter().any(|(_, point)| matches!(point, ProgressPoint::Call(_))) {
        return;
    }
    let stub = |import: binary::Import| {
        let (name, _) = point_of(import.name).filter(|_| import.own.is_none() && !import.in_data)?;
        state.points().counter(PointKind::Throughput, name).map(rewrite::Stub::Progress)
    };
    let stubs: Vec<_> = module.elf.imports().into_iter().filter_map(|import| Some((import, stub(import)?))).collect();
    for ((import, _), reach) in stubs.iter().zip(builder.divert_calls(&stubs)) {
        if reach.escapes {
            state.note(format!(
                "{0} keeps the address of {1}, and calls through that are no progress. fn:{1} counts them all.",
                module.name(),
                import.name
            ));
        }
    }
}
