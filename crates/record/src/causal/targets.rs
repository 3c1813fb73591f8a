//! The lines, functions and library calls that have been sampled, and which of them are worth an experiment.

use super::choice::Choice;
use binary::Line;
use indexmap::IndexMap;
use profile::causal::{Target, TargetKind};
use profile::names::names_function;
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

/// A function is worth its own experiments when no line of it holds this share of its time.
const DOMINANT_LINE: f64 = 1.0 / 3.0;
/// Its calls from one caller are, when they hold less than this share of it and it has been sampled for this long.
const DOMINANT_CALLER: f64 = 0.8;
const CALLERS_SHOW_NS: u64 = 30_000_000;
/// Source text is kept for this many of the hottest lines, beside those that were tried.
const LINES_WITH_SOURCE: usize = 40;
const SOURCE_BYTES: u64 = 64 << 20;
const LINE_CHARACTERS: usize = 200;

/// An index of [`profile::causal::Causal::targets`].
pub type TargetId = u32;

/// Whom a sample's time belongs to. No two are the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Owners {
    pub line: Option<TargetId>,
    pub function: Option<TargetId>,
    /// That function, from the one that called it.
    pub function_from: Option<TargetId>,
    /// The library function that the line called.
    pub call: Option<TargetId>,
    /// That library function, from that function.
    pub call_from: Option<TargetId>,
    /// The library function that another library called in turn.
    pub inner_call: Option<TargetId>,
}

impl Owners {
    pub fn each(self) -> impl Iterator<Item = TargetId> {
        [self.line, self.function, self.function_from, self.call, self.call_from, self.inner_call].into_iter().flatten()
    }
}

struct Entry {
    target: Target,
    /// Where a line is.
    line: Option<Line>,
    /// The target that this is a part of: a line's function, or what is here called from one caller.
    whole: Option<TargetId>,
    /// Its running and waiting, and that of its hottest line.
    ns: u64,
    hottest_line_ns: u64,
    /// The user named it.
    chosen: bool,
}

pub struct Targets {
    choice: Choice,
    folder: PathBuf,
    entries: IndexMap<(TargetKind, String), Entry>,
    by_caller: HashMap<(TargetId, TargetId), TargetId>,
}

impl Targets {
    pub fn new(choice: Choice) -> Self {
        let (entries, by_caller) = Default::default();
        Self { choice, folder: std::env::current_dir().unwrap_or_default(), entries, by_caller }
    }

    pub fn choice(&self) -> &Choice {
        &self.choice
    }

    pub fn line(&mut self, line: Line, function: TargetId) -> TargetId {
        let file = Path::new(&*line.file);
        let name = format!("{}:{}", file.strip_prefix(&self.folder).unwrap_or(file).display(), line.number);
        self.enter(TargetKind::Line, name, Some(line), Some((function, function)))
    }

    pub fn function(&mut self, name: String) -> TargetId {
        self.enter(TargetKind::Function, name, None, None)
    }

    /// `symbol` is what stacks call the code in which it was found.
    pub fn call(&mut self, name: String, symbol: String) -> TargetId {
        let id = self.enter(TargetKind::Call, name, None, None);
        self.get(id).symbol.get_or_insert(symbol);
        id
    }

    /// The part of the function or call `callee` that comes from the function `caller`.
    pub fn called_from(&mut self, callee: TargetId, caller: TargetId) -> TargetId {
        if let Some(&known) = self.by_caller.get(&(callee, caller)) {
            return known;
        }
        let [whole, from] = [callee, caller].map(|id| &self.entry(id).target);
        let id = self.enter(whole.kind, format!("{} from {}", whole.name, from.name), None, Some((callee, caller)));
        self.get(id).symbol = self.entry(callee).target.symbol.clone();
        *self.by_caller.entry((callee, caller)).or_insert(id)
    }

    /// A part has its whole, and the function that it is in or is called from.
    fn enter(
        &mut self,
        kind: TargetKind,
        name: String,
        line: Option<Line>,
        part: Option<(TargetId, TargetId)>,
    ) -> TargetId {
        let chosen = match (&self.choice, &line) {
            (Choice::Line(chosen), Some(line)) => chosen.is(line),
            (Choice::Function(chosen), None) => *chosen == name || part.is_none() && names_function(chosen, &name),
            _ => false,
        };
        let (whole, function) = part.map(|(whole, function)| (whole, self.entry(function).target.name.clone())).unzip();
        let target = Target {
            kind,
            name: name.clone(),
            function,
            symbol: None,
            source: None,
            cpu_ns: 0,
            present_ns: 0,
            samples: 0,
        };
        let entry = self.entries.entry((kind, name));
        let id = entry.index() as TargetId;
        entry.or_insert(Entry { target, line, whole, ns: 0, hottest_line_ns: 0, chosen });
        id
    }

    fn entry(&self, id: TargetId) -> &Entry {
        &self.entries[id as usize]
    }

    /// The record of a target.
    pub fn get(&mut self, id: TargetId) -> &mut Target {
        &mut self.entries[id as usize].target
    }

    /// The target that holds all of this one's time, and more.
    pub fn whole(&self, id: TargetId) -> Option<TargetId> {
        self.entry(id).whole
    }

    /// Books time that was spent `running`, or else waiting.
    pub fn book(&mut self, owners: Owners, ns: u64, running: bool) {
        for id in owners.each() {
            let entry = &mut self.entries[id as usize];
            entry.ns = entry.ns.saturating_add(ns);
            entry.target.cpu_ns = entry.target.cpu_ns.saturating_add(if running { ns } else { 0 });
        }
        if let (Some(line), Some(function)) = (owners.line, owners.function) {
            let line_ns = self.entry(line).ns;
            let hottest = &mut self.entries[function as usize].hottest_line_ns;
            *hottest = line_ns.max(*hottest);
        }
    }

    /// Whether experiments may choose the target.
    pub fn is_candidate(&self, id: TargetId) -> bool {
        let entry = self.entry(id);
        let (kind, whole) = (entry.target.kind, entry.whole.map(|whole| self.entry(whole)));
        let stands_out = match whole {
            Some(whole) if kind != TargetKind::Line => {
                whole.ns > CALLERS_SHOW_NS && (entry.ns as f64) < DOMINANT_CALLER * whole.ns as f64
            }
            _ => true,
        };
        match self.choice {
            Choice::Suitable => stands_out && (entry.hottest_line_ns as f64) < DOMINANT_LINE * entry.ns as f64,
            Choice::Kind(wanted) => stands_out && kind == wanted,
            Choice::Line(_) | Choice::Function(_) => entry.chosen,
        }
    }

    /// What the samples lack of what the user will have expected, in words.
    pub fn lack(&self) -> Option<String> {
        let lacks = |wanted: fn(&Entry) -> bool| !self.entries.is_empty() && !self.entries.values().any(wanted);
        Some(match &self.choice {
            Choice::Line(line) if lacks(|entry| entry.chosen) => format!(
                "No sample fell in {line}, so it takes too little time to matter. A line that calls your own code \
                 does not own that time. If it is in a system library, name that with --binary-scope."
            ),
            Choice::Function(name) if lacks(|entry| entry.chosen) => format!(
                "No sample fell in a function named {name}. Check the name against those that took time. \
                 If only its own library calls it, name that with --binary-scope."
            ),
            _ if lacks(|entry| entry.line.is_some()) => "The code that ran has no line tables, so the targets are \
                functions. Build with -g, or install its debug files, for lines."
                .into(),
            _ => return None,
        })
    }

    /// The targets by their ids, with the text of the lines that reports will show.
    pub fn so_far(&mut self, tried: impl Iterator<Item = TargetId>) -> Vec<Target> {
        let mut shown: Vec<usize> =
            (0..self.entries.len()).filter(|&index| self.entries[index].line.is_some()).collect();
        shown.sort_by_key(|&index| std::cmp::Reverse(self.entries[index].target.cpu_ns));
        shown.truncate(LINES_WITH_SOURCE);
        shown.extend(tried.map(|id| id as usize));
        shown.sort_unstable();
        shown.dedup();
        for index in shown {
            let entry = &mut self.entries[index];
            entry.target.source = entry.target.source.take().or_else(|| text_of(entry.line.as_ref()?));
        }
        self.entries.values().map(|entry| entry.target.clone()).collect()
    }
}

fn text_of(line: &Line) -> Option<String> {
    let file = std::fs::File::open(Some(&*line.file).filter(|file| Path::new(file).is_file())?).ok()?;
    let text = BufReader::new(file.take(SOURCE_BYTES)).split(b'\n').nth(line.number.checked_sub(1)? as usize)?.ok()?;
    let text = String::from_utf8_lossy(&text);
    Some(text.trim_start_matches('\u{feff}').trim().replace('\t', " ").chars().take(LINE_CHARACTERS).collect())
}
