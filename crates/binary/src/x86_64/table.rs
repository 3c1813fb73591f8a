//! Builds a module's flat unwind table.

use super::plt;
use super::rules::Machine;
use crate::Elf;
use crate::cfi::{self, Entry, Frames, Slice};
use gimli::UnwindSection;
use layout::x86_64::unwind::{Cfa, Row};
use rayon::prelude::*;

/// How many functions make it worth handing work to another thread.
const BATCH: usize = 4096;

/// The rows of `.eh_frame`, with its gaps filled from `.debug_frame` and from the shape of the PLT.
pub(crate) fn unwind_table(elf: &Elf) -> Vec<Row> {
    let mut table = cfi::eh_frame(elf).map_or_default(|frames| flatten(&frames));
    let debug_frame = elf.debug_section(".debug_frame").unwrap_or_default();
    fill_gaps(&mut table, &flatten(&cfi::debug_frame(elf, &debug_frame)));
    for rows in plt::unwind_tables(elf) {
        fill_gaps(&mut table, &rows);
    }
    table
}

fn flatten<'a, S: UnwindSection<Slice<'a>> + Sync>(frames: &Frames<'a, S>) -> Vec<Row> {
    let entries = &frames.entries[..frames.entries.partition_point(|entry| entry.code.end <= u32::MAX.into())];
    let evaluate = |entries: &[Entry]| {
        let (mut machine, mut rows) = (Machine::new(frames), Vec::with_capacity(entries.len() * 12));
        for fde in entries.iter().filter_map(|entry| frames.fde(entry).ok()) {
            machine.run(&fde, |row| push(&mut rows, row));
        }
        rows
    };
    if entries.len() <= BATCH {
        return evaluate(entries);
    }
    let batches: Vec<Vec<Row>> = entries.par_chunks(BATCH).map(evaluate).collect();
    let mut table = Vec::with_capacity(batches.iter().map(Vec::len).sum::<usize>() + BATCH);
    batches.iter().for_each(|rows| append(&mut table, rows));
    table
}

/// Adds a row that starts no earlier than the last, keeping the table free of empty and redundant rows.
#[inline]
fn push(table: &mut Vec<Row>, row: Row) {
    table.pop_if(|last| last.start == row.start);
    if row != (Row { start: row.start, ..table.last().copied().unwrap_or_default() }) {
        table.push(row);
    }
}

fn append(table: &mut Vec<Row>, rows: &[Row]) {
    if let Some((first, rest)) = rows.split_first() {
        push(table, *first);
        table.extend_from_slice(rest);
    }
}

/// Gives `table` the rules of `extra` wherever it has none.
fn fill_gaps(table: &mut Vec<Row>, extra: &[Row]) {
    let (Some(first), Some(last)) = (extra.first(), extra.last()) else { return };
    // One more row on each side lets the seams merge.
    let from = table.partition_point(|row| row.start < first.start).saturating_sub(1);
    let to = table.len().min(table.partition_point(|row| row.start <= last.start) + 1);
    let known = &table[from..to];
    let mut starts: Vec<u32> = known.iter().chain(extra).map(|row| row.start).collect();
    starts.sort();
    // The row before the window is repeated, since `push` compares with it.
    let mut merged: Vec<Row> = table[from.saturating_sub(1)..from].to_vec();
    for start in starts {
        let row = Row::find(known, start);
        push(&mut merged, Row { start, ..if row.cfa == Cfa::Unknown { Row::find(extra, start) } else { row } });
    }
    table.splice(from.saturating_sub(1)..to, merged);
}
