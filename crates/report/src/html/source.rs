//! Excerpts of the source files whose lines took time.

use profile::Profile;
use profile::causal::TargetKind;
use profile::paths::Flow;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// How many lines are shown on each side of one that took time.
const AROUND: usize = 5;
const MOST_FILES: usize = 60;
/// The blocks of this many functions are marked.
const MOST_FUNCTIONS: usize = 20;
const MOST_BYTES: u64 = 64 << 20;
const LINE_CHARACTERS: usize = 300;
/// A profile may come from anybody and name any file, so only what a compiler takes is read.
const SUFFIXES: [&str; 15] =
    ["c", "h", "cc", "cpp", "cxx", "hh", "hpp", "hxx", "inc", "inl", "tcc", "rs", "s", "y", "l"];

/// The lines of one file.
#[derive(Serialize)]
pub struct Excerpt<'a> {
    name: &'a str,
    /// Whether the text is from the file, and not only from the profile.
    is_read: bool,
    lines: Vec<Line<'a>>,
}

#[derive(Clone, Default, Serialize)]
struct Line<'a> {
    number: usize,
    text: String,
    /// Its name as a target of experiments.
    name: Option<&'a str>,
    cpu_ns: u64,
    runs: u64,
}

type Marks<'a> = BTreeMap<usize, Line<'a>>;

/// The files with the most time first.
pub fn excerpts(profile: &Profile) -> Vec<Excerpt<'_>> {
    // Experiments name a file from the working folder, and paths from the root.
    let mut files: BTreeMap<PathBuf, (&str, Marks)> = BTreeMap::new();
    for (name, line) in sampled(profile).chain(counted(profile)) {
        let (_, marks) = files.entry(std::path::absolute(name).unwrap_or_default()).or_insert((name, Marks::new()));
        let mark = marks.entry(line.number).or_insert(line.clone());
        mark.runs = mark.runs.max(line.runs);
    }
    let mut files: Vec<_> = files.into_values().collect();
    let weight = |marks: &Marks| {
        (marks.values().map(|it| u128::from(it.cpu_ns)).sum::<u128>(), marks.values().map(|it| it.runs).max())
    };
    files.sort_by_cached_key(|(_, marks)| std::cmp::Reverse(weight(marks)));
    let excerpts = files.into_iter().map(|(name, marks)| excerpt(name, marks));
    excerpts.filter(|excerpt| !excerpt.lines.is_empty()).take(MOST_FILES).collect()
}

fn sampled(profile: &Profile) -> impl Iterator<Item = (&str, Line<'_>)> {
    let targets = profile.causal.iter().flat_map(|causal| causal.shown());
    targets.filter(|target| target.kind == TargetKind::Line).filter_map(|target| {
        let (file, number) = target.name.rsplit_once(':')?;
        let (number, text) = (number.parse().ok()?, target.source.clone().unwrap_or_default());
        Some((file, Line { number, text, name: Some(&target.name), cpu_ns: target.cpu_ns, runs: 0 }))
    })
}

fn counted(profile: &Profile) -> impl Iterator<Item = (&str, Line<'_>)> {
    let functions = profile.paths.iter().flat_map(|paths| paths.functions());
    let mut functions: Vec<_> =
        functions.map(|(module, it)| (it.ran().map(|path| it.weight(path)).sum::<f64>(), module, it)).collect();
    functions.sort_by(|one, other| other.0.total_cmp(&one.0));
    functions.into_iter().take(MOST_FUNCTIONS).flat_map(|(_, module, function)| {
        let blocks = function.blocks.iter().zip(Flow::of(function).blocks).filter(|&(_, runs)| runs > 0);
        blocks.filter_map(|(block, runs)| {
            let source = module.frames(block).next()?;
            Some((&*source.file, Line { number: source.line as usize, runs, ..Line::default() }))
        })
    })
}

fn read(path: &Path) -> Option<String> {
    let path = path.canonicalize().ok()?;
    let is_source = SUFFIXES.contains(&path.extension()?.to_str()?.to_lowercase().as_str());
    path.metadata().ok().filter(|file| is_source && file.is_file() && file.len() <= MOST_BYTES)?;
    Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).trim_start_matches('\u{feff}').into())
}

fn excerpt<'a>(name: &'a str, mut marks: Marks<'a>) -> Excerpt<'a> {
    let content = read(Path::new(name)).unwrap_or_default();
    let texts: Vec<&str> = content.lines().collect();
    let text = |number: usize| texts.get(number.checked_sub(1)?);
    marks.remove(&0);
    let is_unchanged =
        |mark: &Line| text(mark.number).is_some_and(|it| it.trim().replace('\t', " ").starts_with(&mark.text));
    if !marks.values().all(is_unchanged) {
        return Excerpt { name, is_read: false, lines: marks.into_values().filter(|it| !it.text.is_empty()).collect() };
    }
    let shown: BTreeSet<usize> =
        marks.keys().flat_map(|number| number.saturating_sub(AROUND)..=number + AROUND).collect();
    let lines = shown.into_iter().filter_map(|number| {
        let text = text(number)?.replace('\t', "    ").chars().take(LINE_CHARACTERS).collect();
        Some(Line { number, text, ..marks.remove(&number).unwrap_or_default() })
    });
    Excerpt { name, is_read: true, lines: lines.collect() }
}
