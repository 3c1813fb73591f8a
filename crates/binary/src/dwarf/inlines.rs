//! The tree of calls that were inlined into one function.

use super::file::{Die, Unit};
use super::lines::Position;
use super::origins::Declared;
use crate::spans::Spans;
use gimli::{DebuggingInformationEntry, UnitOffset};
use std::ops::Range;
use std::sync::OnceLock;

/// An inlined call that left code.
pub(super) struct Call {
    /// The call that it is inside, which has a lower index.
    pub parent: Option<usize>,
    pub site: Position,
    /// The start of its first range.
    pub start: u64,
    pub offset: UnitOffset,
    callee: OnceLock<String>,
    pub declaration: Declared,
}

impl Call {
    pub fn callee(&self, unit: Unit) -> &str {
        self.callee.get_or_init(|| Die { unit, offset: self.offset }.name().unwrap_or_else(|| "(inlined)".into()))
    }
}

pub(super) struct Inlines {
    pub calls: Vec<Call>,
    by_address: Spans<usize>,
}

impl Inlines {
    pub fn new(unit: Unit, function: UnitOffset) -> Self {
        let (mut calls, mut ranges) = Default::default();
        unit.file.module.problems.check(scan(unit, function, &mut calls, &mut ranges));
        Self { calls, by_address: Spans::new(ranges) }
    }

    /// The indices of the calls that are active at `address`, innermost first.
    pub fn active(&self, address: u64) -> impl Iterator<Item = usize> {
        std::iter::successors(self.by_address.get(address), |&call| self.calls[call].parent)
    }
}

fn scan(
    unit: Unit,
    function: UnitOffset,
    calls: &mut Vec<Call>,
    ranges: &mut Vec<(Range<u64>, usize)>,
) -> gimli::Result<()> {
    let mut entries = unit.raw.entries_raw(Some(function))?;
    let mut entry = DebuggingInformationEntry::null();
    entries.read_entry(&mut entry)?;
    // The calls that have not ended yet, with their depths.
    let mut open: Vec<(usize, isize)> = Vec::new();
    // The depth of a function that is defined inside this one, whose calls are its own.
    let mut nested = None;
    while entries.next_depth() > 0 && !entries.is_empty() {
        let (offset, depth) = (entries.next_offset(), entries.next_depth());
        let Some(shape) = entries.read_abbreviation()? else { continue };
        nested = nested.filter(|&outer| outer < depth).or((shape.tag() == gimli::DW_TAG_subprogram).then_some(depth));
        while open.pop_if(|&mut (_, its_depth)| its_depth >= depth).is_some() {}
        if nested.is_some() || shape.tag() != gimli::DW_TAG_inlined_subroutine {
            entries.skip_attributes(shape.attributes())?;
            continue;
        }
        entries.read_attributes(shape.attributes(), &mut entry.attrs)?;
        let first = ranges.len();
        ranges.extend(unit.code(unit.raw.die_ranges(&entry)).map(|range| (range, calls.len())));
        let Some((range, index)) = ranges.get(first) else { continue };
        let number = |name| entry.attr(name).and_then(|attribute| attribute.udata_value()).unwrap_or(0) as u32;
        let site = Position { file: number(gimli::DW_AT_call_file), line: number(gimli::DW_AT_call_line) };
        let parent = open.last().map(|&(index, _)| index);
        open.push((*index, depth));
        calls.push(Call {
            parent,
            site,
            start: range.start,
            offset,
            callee: OnceLock::new(),
            declaration: Declared::default(),
        });
    }
    Ok(())
}
