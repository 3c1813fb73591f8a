//! What the user chose to experiment on, and whether the program has it.

use super::Options;
use crate::session::{Program, State};
use anyhow::{Result, bail, ensure};
use binary::{Elf, Symbols};
use profile::causal::TargetKind;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

/// The code to experiment on.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Choice {
    /// Lines, library calls, and the functions that have no lines or whose time is spread over many.
    #[default]
    Suitable,
    /// All of one kind.
    Kind(TargetKind),
    /// One line.
    Line(SourceLine),
    /// One function or library call, by its demangled name or the end of it.
    Function(String),
}

/// `FILE:LINE`, where the file is the end of a path.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceLine {
    file: String,
    number: u32,
}

impl FromStr for SourceLine {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.trim().rsplit_once(':').filter(|(file, _)| !file.is_empty());
        let line = parts.and_then(|(file, number)| {
            Some(Self { file: file.into(), number: number.parse().ok().filter(|&it| it > 0)? })
        });
        line.ok_or_else(|| "write it as FILE:LINE, such as src/queue.c:52".into())
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.file, self.number)
    }
}

impl SourceLine {
    /// The file without the `./` and `../` that it starts with, which debug information does not keep.
    fn suffix(&self) -> &str {
        let mut suffix = self.file.as_str();
        while let Some(rest) = suffix.strip_prefix("./").or_else(|| suffix.strip_prefix("../")) {
            suffix = rest;
        }
        suffix
    }

    pub(super) fn is(&self, line: &binary::Line) -> bool {
        line.number == self.number && std::path::Path::new(&*line.file).ends_with(self.suffix())
    }

    pub(super) fn search(&self, symbols: &Symbols) -> binary::LineSearch {
        symbols.find_line(self.suffix(), self.number)
    }

    /// Whether a module has code for the line. It is an error if it has the file and not the line, or several files.
    fn is_in(&self, symbols: &Symbols) -> Result<bool> {
        let found = self.search(symbols);
        let files: Vec<&str> = found.matches.iter().map(|found| &*found.file).collect();
        ensure!(files.len() < 2, "{self} is in several files: {}. Give more of the path", files.join(", "));
        if files.is_empty() && !found.nearest.is_empty() {
            let nearest: Vec<String> = found.nearest.iter().map(u32::to_string).collect();
            bail!("{self} matches no code. The nearest lines that have some are {}", nearest.join(", "));
        }
        Ok(!files.is_empty())
    }

    fn missing(&self, has_lines: bool) -> anyhow::Error {
        let remedy = match has_lines {
            true => format!("no source file of the program ends in {}. Check the name", self.file),
            false => "the program has no line tables. Build it with -g, or name a function".into(),
        };
        anyhow::anyhow!("{self} matches no code: {remedy}")
    }
}

fn named_lines(options: &Options) -> impl Iterator<Item = &SourceLine> {
    let fixed = if let Choice::Line(line) = &options.choice { Some(line) } else { None };
    fixed.into_iter().chain(
        options
            .progress
            .iter()
            .chain(options.latency.iter().flat_map(|span| span.places()))
            .filter_map(|point| point.line()),
    )
}

/// Refuses a line that the program cannot have. One that a library or a child process may have is checked afterwards.
pub(super) fn check_before(program: &Program, options: &Options) -> Result<()> {
    for line in named_lines(options) {
        let elf = Arc::new(Elf::open(program.executable())?);
        let symbols = Symbols::new(elf.clone());
        if !line.is_in(&symbols)? && !elf.may_bring_other_code() {
            return Err(line.missing(symbols.main_file().is_some()));
        }
    }
    Ok(())
}

/// Finds the flags that named nothing in any module of the run.
pub(super) fn check_after(state: &State, options: &Options) -> Result<()> {
    let modules = state.modules();
    for line in named_lines(options) {
        let mut searches = modules.iter().map(|module| line.is_in(&module.symbols()));
        let mut failure = None;
        if !searches.any(|found| found.unwrap_or_else(|why| (failure = Some(why), false).1)) {
            let has_lines = modules.iter().any(|module| module.symbols().main_file().is_some());
            return Err(failure.unwrap_or_else(|| line.missing(has_lines)));
        }
    }
    options.latency.iter().try_for_each(|span| span.check_found(state))?;
    options.progress.iter().try_for_each(|point| point.check_found(state))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_matches_by_whole_components() {
        let line = binary::Line { file: "/home/a/src/queue.c".into(), number: 52 };
        let is = |text: &str| text.parse::<SourceLine>().unwrap().is(&line);
        assert!(
            is("queue.c:52") && is("./src/queue.c:52") && is("../src/queue.c:52") && is(" /home/a/src/queue.c:52\r")
        );
        assert!(!is("ueue.c:52") && !is("queue.c:5") && !is("/src/queue.c:52"));
        assert!(["queue.c", ":3", "queue.c:0", "queue.c:x"].iter().all(|text| text.parse::<SourceLine>().is_err()));
    }
}
