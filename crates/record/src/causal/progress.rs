//! Progress points that are named on the command line and counted by probes.

use super::choice::{SourceLine, names_function};
use crate::session::{Instrument, Module, State};
use anyhow::{Result, ensure};
use layout::FileAddress;
use profile::causal::PointKind;
use std::fmt;
use std::str::FromStr;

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
                // Mangling keeps an identifier whole, which spares demangling the rest.
                let identifier = name.rsplit("::").next().and_then(|last| last.split('<').next()).unwrap_or(name);
                let candidates = symbols.functions().iter().filter(|it| {
                    it.name.contains(identifier) && !it.name.contains(".cold") && !it.name.contains(".part.")
                });
                let named =
                    candidates.filter(|it| it.name == *name || names_function(name, &binary::demangle(&it.name)));
                named.map(|function| function.range.start).collect()
            }
            Self::Line(line) => line.search(&symbols).matches.into_iter().flat_map(|found| found.starts).collect(),
        }
    }

    /// Fails if no module of the run had the point.
    pub(super) fn check_found(&self, state: &State) -> Result<()> {
        let remedy = match self {
            Self::Call(_) => "no module of the program imports such a function. Check the name, or try fn:NAME",
            _ => {
                "the program has no such symbol. Check the name; it may have been inlined or stripped, so try FILE:LINE or call:SYMBOL"
            }
        };
        ensure!(
            state.points().all().iter().any(|(_, name)| *name == self.to_string()),
            "{self} matches no code: {remedy}"
        );
        Ok(())
    }
}

/// Puts a counting probe on each of `points`, in whichever modules have it.
pub(super) fn instrument(points: &[ProgressPoint]) -> Instrument {
    let mut points: Vec<_> = points.iter().map(|point| (point.to_string(), point.clone())).collect();
    points.sort_by(|one, other| one.0.cmp(&other.0));
    points.dedup_by(|one, other| one.0 == other.0);
    Box::new(move |module, builder, state| {
        count_calls(&points, module, builder, state);
        for (name, point) in &points {
            for address in point.addresses(module) {
                let Some(counter) = state.points().counter(PointKind::Throughput, name) else { return };
                if let Err(skipped) = builder.count_at(address, counter) {
                    state.note(format!(
                        "{name} is not counted in {} at {skipped}. Choose a place nearby.",
                        module.name()
                    ));
                }
            }
        }
    })
}

/// Gives the module's imports of the `call:` points a stub that counts.
fn count_calls(points: &[(String, ProgressPoint)], module: &Module, builder: &mut rewrite::Builder, state: &State) {
    let point_of = |symbol: &str| {
        let names = |name: &str| {
            name == symbol || (symbol.starts_with("_Z") && names_function(name, &binary::demangle(symbol)))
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
