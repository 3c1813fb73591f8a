//! Gives each sampled stack to the nearest line and function of the user's own code.

use super::choice::{Choice, names_function};
use super::scope::{self, Scope};
use crate::session::{Module, State};
use binary::{Frame, Line};
use indexmap::IndexMap;
use layout::Location;
use profile::causal::{Target, TargetKind};
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

/// A function is worth its own experiments when no line of it holds this share of its time.
const DOMINANT_LINE: f64 = 1.0 / 3.0;
/// Source text is kept for this many of the hottest lines, beside those that were tried.
const LINES_WITH_SOURCE: usize = 30;
const SOURCE_BYTES: u64 = 64 << 20;
const LINE_CHARACTERS: usize = 200;

/// An index of [`profile::causal::Causal::targets`].
pub type TargetId = u32;

/// Whom a sample's time belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Owners {
    pub line: Option<TargetId>,
    pub function: Option<TargetId>,
}

impl Owners {
    pub fn each(self) -> impl Iterator<Item = TargetId> {
        self.line.into_iter().chain(self.function)
    }
}

/// How strong a frame's claim on a sample is, strongest first. Among equals the innermost frame wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    /// A line of the user's own, or the line or function that the user chose.
    Line,
    /// A function of the user's modules that has no lines.
    Function,
    /// Library code that was linked into the user's modules.
    Linked,
    /// Any other code.
    Foreign,
}

struct Entry {
    target: Target,
    /// Where a line is.
    line: Option<Line>,
    /// The time of a function's hottest line.
    hottest_line_ns: u64,
    /// The user named it.
    chosen: bool,
}

/// The targets that have been sampled.
pub struct Targets {
    scope: Scope,
    choice: Choice,
    folder: PathBuf,
    /// Per module: whether it is in scope, and the file of its `main`.
    modules: HashMap<u32, (bool, Option<String>)>,
    claims: HashMap<Location, Claim>,
    /// For the locations that have won a sample.
    owners: HashMap<Location, Owners>,
    entries: IndexMap<(TargetKind, String), Entry>,
}

impl Targets {
    pub fn new(scope: Scope, choice: Choice) -> Self {
        let (modules, claims, owners, entries) = Default::default();
        Self { scope, choice, folder: std::env::current_dir().unwrap_or_default(), modules, claims, owners, entries }
    }

    /// The owners of a stack, whose frames are innermost first.
    pub fn owners(&mut self, frames: &[Location], state: &State) -> Owners {
        let mut best: Option<(Claim, Location)> = None;
        for &location in frames {
            let claim = self.claims.get(&location).copied().unwrap_or_else(|| {
                let claim = state.module(location.module()).and_then(|module| self.own_frame(&module, location));
                *self.claims.entry(location).or_insert(claim.map_or(Claim::Foreign, |(claim, _)| claim))
            });
            best = best.filter(|(strongest, _)| *strongest <= claim).or(Some((claim, location)));
            if claim == Claim::Line {
                break;
            }
        }
        let weakest = match (self.scope.limits_sources(), self.scope.limits_binaries()) {
            (true, _) => Claim::Line,
            (_, true) => Claim::Linked,
            _ => Claim::Foreign,
        };
        let Some((_, location)) = best.filter(|(claim, _)| *claim <= weakest) else { return Owners::default() };
        self.owners.get(&location).copied().unwrap_or_else(|| {
            let owners =
                state.module(location.module()).map(|module| self.enter(&module, location)).unwrap_or_default();
            *self.owners.entry(location).or_insert(owners)
        })
    }

    /// The frame at `location` with the strongest claim, if the module is the user's. A line that is not is left out.
    fn own_frame(&mut self, module: &Module, location: Location) -> Option<(Claim, Frame)> {
        let (in_scope, main_file) = self.modules.entry(module.number).or_insert_with(|| {
            let in_scope = self.scope.has_module(module);
            (in_scope, in_scope.then(|| module.symbols().main_file()).flatten())
        });
        in_scope.then_some(())?;
        let frames = module.symbols().frames(location.address());
        let is_chosen = |frame: &Frame| match &self.choice {
            Choice::Line(chosen) => frame.line.as_ref().is_some_and(|line| chosen.is(line)),
            Choice::Function(chosen) => names_function(chosen, &frame.function),
            _ => false,
        };
        let is_own = |frame: &Frame| {
            frame.line.as_ref().is_some_and(|line| self.scope.has_file(&line.file, main_file.as_deref()))
        };
        if let Some(frame) = frames.iter().find(|frame| is_own(frame) || is_chosen(frame)) {
            return Some((Claim::Line, frame.clone()));
        }
        let outermost = frames.into_iter().next_back()?;
        let claim = if outermost.line.is_none() && scope::may_be_users(&outermost.function) {
            Claim::Function
        } else {
            Claim::Linked
        };
        Some((claim, Frame { line: None, ..outermost }))
    }

    fn enter(&mut self, module: &Module, location: Location) -> Owners {
        let foreign = || module.symbols().frames(location.address()).pop().map(|frame| Frame { line: None, ..frame });
        let Some(Frame { function, line }) = self.own_frame(module, location).map(|(_, frame)| frame).or_else(foreign)
        else {
            return Owners::default();
        };
        let line = line.map(|line| {
            let name = format!(
                "{}:{}",
                Path::new(&line.file).strip_prefix(&self.folder).unwrap_or(line.file.as_ref()).display(),
                line.number
            );
            let chosen = matches!(&self.choice, Choice::Line(chosen) if chosen.is(&line));
            self.entry(TargetKind::Line, name, Some((line, &function)), chosen)
        });
        let chosen = matches!(&self.choice, Choice::Function(chosen) if names_function(chosen, &function));
        Owners { line, function: Some(self.entry(TargetKind::Function, function, None, chosen)) }
    }

    fn entry(&mut self, kind: TargetKind, name: String, line: Option<(Line, &str)>, chosen: bool) -> TargetId {
        let (line, function) = line.map(|(line, function)| (line, function.into())).unzip();
        let target = Target { kind, name: name.clone(), function, source: None, cpu_ns: 0, present_ns: 0, samples: 0 };
        let entry = self.entries.entry((kind, name));
        let id = entry.index() as TargetId;
        entry.or_insert(Entry { target, line, hottest_line_ns: 0, chosen });
        id
    }

    /// The record of a target that [`Targets::owners`] has given.
    pub fn get(&mut self, id: TargetId) -> &mut Target {
        &mut self.entries[id as usize].target
    }

    /// Books running time.
    pub fn ran(&mut self, owners: Owners, ns: u64) {
        owners.each().for_each(|id| self.get(id).cpu_ns = self.get(id).cpu_ns.saturating_add(ns));
        if let (Some(line), Some(function)) = (owners.line, owners.function) {
            let line_ns = self.get(line).cpu_ns;
            let hottest = &mut self.entries[function as usize].hottest_line_ns;
            *hottest = line_ns.max(*hottest);
        }
    }

    /// Those of `owners` that experiments may choose.
    pub fn candidates(&self, owners: Owners) -> Owners {
        let entry = |id: &TargetId| &self.entries[*id as usize];
        let is_spread =
            |id: &TargetId| (entry(id).hottest_line_ns as f64) < DOMINANT_LINE * entry(id).target.cpu_ns as f64;
        let Owners { line, function } = owners;
        match self.choice {
            Choice::Suitable => Owners { line, function: function.filter(|id| line.is_none() || is_spread(id)) },
            Choice::Lines => Owners { line, function: None },
            Choice::Functions => Owners { line: None, function },
            Choice::Line(_) | Choice::Function(_) => {
                Owners { line: line.filter(|id| entry(id).chosen), function: function.filter(|id| entry(id).chosen) }
            }
        }
    }

    /// Says why there was nothing, or less than there could be, to experiment on.
    pub fn explain(&self, state: &State) {
        let modules = state.modules();
        let own =
            || modules.iter().filter(|module| self.modules.get(&module.number).is_some_and(|(in_scope, _)| *in_scope));
        for module in own() {
            module.symbols().problems().iter().for_each(|problem| state.note(format!("{}: {problem}.", module.name())));
        }
        let lacks = |wanted: fn(&Entry) -> bool| !self.claims.is_empty() && !self.entries.values().any(wanted);
        match &self.choice {
            Choice::Line(line) if lacks(|entry| entry.chosen) => state.note(format!(
                "No sample fell in {line}, so it takes too little time to matter. A line that calls your own code does not own that time. \
                 If it is in a system library, name that with --binary-scope."
            )),
            Choice::Function(name) if lacks(|entry| entry.chosen) => state.note(format!(
                "No sample fell in a function named {name}. Check the name against those that took time. \
                 If it is in a system library, name that with --binary-scope."
            )),
            _ if self.entries.is_empty() && !self.scope.limits_binaries() && !self.scope.limits_sources() => {}
_ if lacks(|_| true) => state.note("No sampled code matches --binary-scope and --source-scope. Check the patterns: % stands for anything.".into()),
            _ if lacks(|entry| entry.line.is_some()) => state.note("The code that ran has no line tables, so the targets are functions. Build with -g, or install its debug files, for lines.".into()),
            _ => {}
        }
    }

    /// The targets by their ids, with the text of the lines that reports will show.
    pub fn finish(mut self, tried: impl Iterator<Item = TargetId>) -> Vec<Target> {
        let mut shown: Vec<usize> =
            (0..self.entries.len()).filter(|&index| self.entries[index].line.is_some()).collect();
        shown.sort_by_key(|&index| std::cmp::Reverse(self.entries[index].target.cpu_ns));
        shown.truncate(LINES_WITH_SOURCE);
        shown.extend(tried.map(|id| id as usize));
        shown.sort_unstable();
        shown.dedup();
        for index in shown {
            let entry = &mut self.entries[index];
            entry.target.source = entry.line.as_ref().and_then(text_of);
        }
        self.entries.into_values().map(|entry| entry.target).collect()
    }
}

fn text_of(line: &Line) -> Option<String> {
    let file = std::fs::File::open(Some(&line.file).filter(|file| Path::new(file).is_file())?).ok()?;
    let text = BufReader::new(file.take(SOURCE_BYTES)).split(b'\n').nth(line.number.checked_sub(1)? as usize)?.ok()?;
    let text = String::from_utf8_lossy(&text);
    Some(text.trim_start_matches('\u{feff}').trim().replace('\t', " ").chars().take(LINE_CHARACTERS).collect())
}
