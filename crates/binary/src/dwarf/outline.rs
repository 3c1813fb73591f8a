//! One quick pass over a unit: where its functions are, and what is declared inside what.

use super::file::Unit;
use super::inlines::Inlines;
use super::origins::Declared;
use crate::spans::Spans;
use gimli::{DebuggingInformationEntry, UnitOffset};
use std::ops::Range;
use std::sync::OnceLock;

/// A function that has code.
pub(super) struct Subprogram {
    pub offset: UnitOffset,
    /// The range that it is entered in. Any others hold code that the compiler thinks cold.
    pub main_part: Range<u64>,
    pub declaration: Declared,
    inlines: OnceLock<Box<Inlines>>,
}

impl Subprogram {
    pub fn inlines(&self, unit: Unit) -> &Inlines {
        self.inlines.get_or_init(|| Box::new(Inlines::new(unit, self.offset)))
    }
}

/// A namespace, type or function, which qualifies the names inside it.
struct Container {
    offsets: Range<usize>,
    parent: Option<usize>,
}

pub(super) struct Outline {
    pub functions: Vec<Subprogram>,
    /// Indices into `functions`.
    pub by_address: Spans<usize>,
    /// In order of offset.
    containers: Vec<Container>,
}

impl Outline {
    pub fn new(unit: Unit) -> Self {
        let (mut outline, mut ranges) =
            (Self { functions: Vec::new(), by_address: Spans::new(Vec::new()), containers: Vec::new() }, Vec::new());
        unit.file.module.problems.check(outline.scan(unit, &mut ranges));
        Self { by_address: Spans::new(ranges), ..outline }
    }

    fn scan(&mut self, unit: Unit, ranges: &mut Vec<(Range<u64>, usize)>) -> gimli::Result<()> {
        let mut entries = unit.raw.entries_raw(None)?;
        let mut entry = DebuggingInformationEntry::null();
        // The containers that have not ended yet, with their depths.
        let mut open: Vec<(usize, isize)> = Vec::new();
        while !entries.is_empty() {
            let (offset, depth) = (entries.next_offset(), entries.next_depth());
            let Some(shape) = entries.read_abbreviation()? else {
                if let Some((ended, _)) = open.pop_if(|&mut (_, its_depth)| its_depth + 1 == depth) {
                    self.containers[ended].offsets.end = offset.0;
                }
                continue;
            };
            if shape.has_children() && is_container(shape.tag()) {
                let parent = open.last().map(|&(index, _)| index);
                open.push((self.containers.len(), depth));
                self.containers.push(Container { offsets: offset.0..usize::MAX, parent });
            }
            let places_code =
                |it: &gimli::AttributeSpecification| matches!(it.name(), gimli::DW_AT_low_pc | gimli::DW_AT_ranges);
            if shape.tag() != gimli::DW_TAG_subprogram || !shape.attributes().iter().any(places_code) {
                entries.skip_attributes(shape.attributes())?;
                continue;
            }
            entries.read_attributes(shape.attributes(), &mut entry.attrs)?;
            let first = ranges.len();
            ranges.extend(unit.code(unit.raw.die_ranges(&entry)).map(|range| (range, self.functions.len())));
            if let Some((main_part, _)) = ranges.get(first).cloned() {
                self.functions.push(Subprogram {
                    offset,
                    main_part,
                    declaration: Declared::default(),
                    inlines: OnceLock::new(),
                });
            }
        }
        Ok(())
    }

    /// The innermost container of the entry at `offset`.
    pub fn container_of(&self, offset: UnitOffset) -> Option<UnitOffset> {
        let before = self.containers[..self.containers.partition_point(|it| it.offsets.start < offset.0)].last();
        std::iter::successors(before, |it| Some(&self.containers[it.parent?]))
            .find(|it| offset.0 < it.offsets.end)
            .map(|it| UnitOffset(it.offsets.start))
    }
}

fn is_container(tag: gimli::DwTag) -> bool {
    use gimli::{DW_TAG_class_type, DW_TAG_namespace, DW_TAG_structure_type, DW_TAG_subprogram, DW_TAG_union_type};
    [DW_TAG_subprogram, DW_TAG_namespace, DW_TAG_structure_type, DW_TAG_class_type, DW_TAG_union_type].contains(&tag)
}
