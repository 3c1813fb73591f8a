//! Lines and inlined calls from DWARF.
//!
//! Work is done in three tiers, each when first needed: the map from addresses to units; a unit's line table and
//! outline; a function's inlined calls. A profile touches few units, so the size of the rest hardly matters.

mod file;
mod inlined;
mod inlines;
mod lines;
mod locate;
mod names;
mod origins;
mod outline;
mod problems;
mod search;
mod split;

pub(crate) use locate::separate_file;
pub use origins::Origin;
pub(crate) use problems::Problems;

use crate::sections::Reader;
use crate::spans::Spans;
use crate::{Elf, Frame, Line};
use file::{DebugFile, Die, Module, Unit};
use gimli::Section;
use lines::LineTable;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::sync::{Arc, OnceLock};

/// The debug information of one module.
pub(crate) struct DebugInfo {
    file: DebugFile,
    package: Option<gimli::DwarfPackage<Reader>>,
    /// Where several units claim the same code, the linker kept the first one's.
    by_address: Spans<Reverse<usize>>,
    units: Vec<Details>,
}

#[derive(Default)]
struct Details {
    lines: OnceLock<LineTable>,
    split: OnceLock<Option<Box<(DebugFile, usize)>>>,
}

/// What is known of an address.
#[derive(Default)]
pub(crate) struct Place<'a> {
    /// Innermost first.
    pub inlined: Vec<Frame>,
    /// The function that they were inlined into.
    pub function: Option<Die<'a>>,
    /// The line in that function.
    pub line: Option<Line>,
}

impl DebugInfo {
    /// Opens what `source`, which is `elf` or its separate debug file, says about `elf`.
    pub fn load(elf: &Arc<Elf>, source: &Arc<Elf>, problems: &Arc<Problems>) -> Option<Self> {
        source.has_dwarf().then_some(())?;
        let module = Arc::new(Module { elf: elf.clone(), problems: problems.clone() });
        let open = |file: &Arc<Elf>, supplement| {
            DebugFile::new(&module, file::dwarf(file, |id| Some(id.name()), problems), supplement)
        };
        let supplement = locate::supplementary_file(source, problems).map(|file| open(&Arc::new(file), None));
        let file = open(source, supplement);
        let units = (0..file.len()).map(|_| Details::default()).collect();
        Some(Self { package: split::package(&module), by_address: index(&file), units, file })
    }

    pub fn has_lines(&self) -> bool {
        !self.by_address.is_empty() && !self.file.dwarf.debug_line.reader().is_empty()
    }

    /// The index of the unit that describes `address`. Units are in the order in which they were linked.
    pub fn unit_at(&self, address: u64) -> Option<usize> {
        self.by_address.get(address).map(|Reverse(unit)| unit)
    }

    pub fn place(&self, address: u64) -> Option<Place<'_>> {
        let index = self.unit_at(address)?;
        let (unit, entries) = (self.file.unit(index)?, self.entries(index)?);
        if self.units[index].lines.get().is_none() {
            rayon::join(|| self.lines(index), || entries.outline());
        }
        let line = self.lines(index).position_at(address).and_then(|position| unit.line(position));
        let mut place = Place { line, ..Place::default() };
        let outline = entries.outline();
        if let Some(function) = outline.by_address.get(address).map(|index| &outline.functions[index]) {
            place.function = Some(Die { unit: entries, offset: function.offset });
            let inlines = function.inlines(entries);
            for call in inlines.active(address).map(|index| &inlines.calls[index]) {
                let line = std::mem::replace(&mut place.line, unit.line(call.site));
                place.inlined.push(Frame { function: call.callee(entries).into(), line });
            }
        }
        Some(place)
    }

    fn lines(&self, index: usize) -> &LineTable {
        self.units[index].lines.get_or_init(|| self.file.unit(index).map_or_default(LineTable::new))
    }

    /// The half of a unit that describes its functions.
    fn entries(&self, index: usize) -> Option<Unit<'_>> {
        let unit = self.file.unit(index)?;
        let split =
            self.units[index].split.get_or_init(|| split::other_half(unit, self.package.as_ref()).map(Box::new));
        split.as_deref().map_or(Some(unit), |(file, index)| file.unit(*index))
    }
}

/// Maps code to units by `.debug_aranges`, and asks only the units that it leaves out (all of clang's).
fn index(file: &DebugFile) -> Spans<Reverse<usize>> {
    let mut ranges = Vec::new();
    let mut listed = vec![false; file.len()];
    for header in file.dwarf.debug_aranges.headers().map_while(Result::ok) {
        let Some(unit) = file.index_of(header.debug_info_offset()) else { continue };
        listed[unit] = true;
        let code = header.entries().flatten().map(|entry| entry.range().begin..entry.range().end);
        ranges.extend(code.filter(|range| file.module.elf.holds_code(range)).map(|range| (range, Reverse(unit))));
    }
    let others = (0..file.len()).into_par_iter().filter(|&index| !listed[index]).flat_map_iter(|index| {
        let code = file.unit(index).into_iter().flat_map(|unit| unit.code(unit.raw.unit_ranges()));
        code.map(move |range| (range, Reverse(index)))
    });
    ranges.par_extend(others);
    Spans::new(ranges)
}
