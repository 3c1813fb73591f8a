//! From a source line to its code.

use super::DebugInfo;
use super::inlines::Inlines;
use super::lines::{Position, Row, fold};
use super::outline::Subprogram;
use crate::{LineMatch, LineSearch};
use layout::FileAddress;
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// What a unit holds of one file.
#[derive(Default)]
struct Found {
    lines_with_code: BTreeSet<u32>,
    starts: BTreeSet<u64>,
    repeats: BTreeSet<u64>,
}

impl DebugInfo {
    pub fn find_line(&self, suffix: &str, number: u32) -> LineSearch {
        let suffix = fold(suffix);
        let suffix = suffix.trim_start_matches("../");
        let by_unit: Vec<_> =
            (0..self.file.len()).into_par_iter().filter_map(|unit| self.search_unit(unit, suffix, number)).collect();
        let mut by_file: BTreeMap<Arc<str>, Found> = BTreeMap::new();
        for (path, found) in by_unit.into_iter().flatten() {
            let total = by_file.entry(path).or_default();
            total.lines_with_code.extend(found.lines_with_code);
            total.starts.extend(found.starts);
            total.repeats.extend(found.repeats);
        }
        let lines: BTreeSet<u32> = by_file.values().flat_map(|found| found.lines_with_code.iter().copied()).collect();
        let after = lines.range(number..).filter(|&&line| line != number).take(2);
        let mut nearest: Vec<u32> = lines.range(..number).rev().take(2).chain(after).copied().collect();
        nearest.sort();
        let matches =
            by_file.iter().filter(|(_, found)| found.lines_with_code.contains(&number)).map(|(file, found)| {
                LineMatch {
                    file: file.clone(),
                    starts: found.starts.iter().copied().map(FileAddress).collect(),
                    repeats: found.repeats.difference(&found.starts).copied().map(FileAddress).collect(),
                }
            });
        LineSearch { matches: matches.collect(), files: by_file.into_keys().collect(), nearest }
    }

    fn search_unit(&self, unit: usize, suffix: &str, number: u32) -> Option<Vec<(Arc<str>, Found)>> {
        // A table may list one file several times.
        let mut files: BTreeMap<Arc<str>, Vec<u32>> = BTreeMap::new();
        for (index, path) in self.file.unit(unit)?.files_named(suffix.rsplit('/').next()?) {
            if path.strip_suffix(suffix).is_some_and(|rest| rest.is_empty() || rest.ends_with('/')) {
                files.entry(path).or_default().push(index);
            }
        }
        files.into_iter().map(|(path, indices)| Some((path, self.search_file(unit, &indices, number)?))).collect()
    }

    fn search_file(&self, unit: usize, file: &[u32], number: u32) -> Option<Found> {
        let in_file = |position: Position| position.line != 0 && file.contains(&position.file);
        let entries = self.entries(unit)?;
        let outline = entries.outline();
        // Every unit that instantiates a template may describe the one copy that the linker kept.
        let is_ours = |address| self.unit_at(address) == Some(unit);
        let mut found = Found::default();

        let mut rows_by_function: BTreeMap<Option<usize>, Vec<(&Row, bool)>> = BTreeMap::new();
        for (row, has_code) in self.lines(unit).rows().filter(|(row, _)| in_file(row.position) && is_ours(row.address))
        {
            found.lines_with_code.extend(has_code.then_some(row.position.line));
            if row.position.line == number {
                rows_by_function.entry(outline.by_address.get(row.address)).or_default().push((row, has_code));
            }
        }
        let has_markers =
            self.lines(unit).rows().any(|(row, _)| !row.is_statement) && self.file.unit(unit)?.is_by_gcc();
        for (index, function) in outline.functions.iter().enumerate().filter(|(_, it)| is_ours(it.main_part.start)) {
            let inlines = function.inlines(entries);
            let calls = || inlines.calls.iter().filter(|call| in_file(call.site));
            found.lines_with_code.extend(calls().map(|call| call.site.line));
            let sites = calls().filter(|call| call.site.line == number).map(|call| (call.parent, call.start));
            let rows = rows_by_function.remove(&Some(index)).unwrap_or_default();
            for start in starts(function, inlines, &rows, sites) {
                found.starts.insert(start);
                found.repeats.extend(self.repeats(start, inlines, &rows, has_markers));
            }
        }
        // Assembly, and a unit whose split half is missing, has lines but no functions.
        let mut loose: Vec<&Row> = rows_by_function.into_values().flatten().map(|(row, _)| row).collect();
        let function_of = |row: &Row| self.file.module.elf.function_start(FileAddress(row.address));
        loose.sort_by_key(|row| (function_of(row), !row.is_statement, row.address));
        loose.dedup_by_key(|row| function_of(row));
        found.starts.extend(loose.iter().map(|row| row.address));
        Some(found)
    }

    /// The other copies of the statement at `start`, among a function's `rows` for its line. Optimising gcc `marks`
    /// each copy once. With other compilers, a copy is known by its column and by starting with the same operation.
    fn repeats(&self, start: u64, inlines: &Inlines, rows: &[(&Row, bool)], marks: bool) -> Vec<u64> {
        let statements = || rows.iter().map(|&(row, _)| row).filter(|row| row.is_statement);
        let Some(first) = statements().find(|row| row.address == start && row.column > 0) else { return Vec::new() };
        let likeness = |address| {
            let code = self.file.module.elf.bytes_from(FileAddress(address)).unwrap_or_default();
            (inlines.active(address).next(), crate::x86_64::operation(code))
        };
        let is_copy = |row: &&Row| row.column == first.column && (marks || likeness(row.address) == likeness(start));
        statements().filter(is_copy).map(|row| row.address).collect()
    }
}

/// Where a line starts in each copy that `function` holds. A copy is an inlined call, or `None` for the function
/// itself. `rows` are the line's, and `sites` the copy and address of each inlined call that the line makes.
fn starts(
    function: &Subprogram,
    inlines: &Inlines,
    rows: &[(&Row, bool)],
    sites: impl Iterator<Item = (Option<usize>, u64)>,
) -> impl Iterator<Item = u64> {
    let mut best = BTreeMap::new();
    let offer = |best: &mut BTreeMap<_, _>, copy: Option<usize>, address: u64, is_statement: bool| {
        let rank = (!function.main_part.contains(&address), !is_statement, address);
        best.entry(copy).and_modify(|known| *known = rank.min(*known)).or_insert(rank);
    };
    sites.for_each(|(copy, address)| offer(&mut best, copy, address, false));
    for (row, _) in rows.iter().filter(|(_, has_code)| *has_code) {
        offer(&mut best, inlines.active(row.address).next(), row.address, row.is_statement);
    }
    // gcc marks the start of a statement with an empty row, which may sit on an instruction of other inlined code.
    // It belongs to the copy around it, and counts alone only where the line has no instructions at all.
    for (row, _) in rows.iter().filter(|(row, has_code)| row.is_statement && !has_code) {
        let around = inlines.active(row.address).map(Some).find(|copy| best.contains_key(copy));
        if around.is_some() || best.is_empty() || best.contains_key(&None) {
            offer(&mut best, around.flatten(), row.address, true);
        }
    }
    best.into_values().map(|(.., address)| address)
}
