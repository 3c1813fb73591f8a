//! The units of one file's `.debug_info`, each parsed on demand.

use super::Problems;
use super::lines::Paths;
use super::outline::Outline;
use crate::Elf;
use crate::sections::Reader;
use gimli::{AttributeValue, SectionId, UnitOffset};
use rayon::prelude::*;
use std::sync::{Arc, OnceLock};

/// The sections that lines and names need. The others, such as location lists, are never decompressed.
const NEEDED: [SectionId; 10] = [
    SectionId::DebugInfo,
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugStr,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStrOffsets,
];

/// The section `name` of `file`, empty if it is absent or damaged.
pub(super) fn section(file: &Arc<Elf>, name: Option<&str>, problems: &Problems) -> Reader {
    file.share(name.and_then(|name| problems.check(file.debug_section(name))).unwrap_or_default())
}

/// Decompresses the sections of `file` side by side.
pub(super) fn dwarf(
    file: &Arc<Elf>,
    name: fn(SectionId) -> Option<&'static str>,
    problems: &Problems,
) -> gimli::Dwarf<Reader> {
    let loaded: Vec<Reader> = NEEDED.par_iter().with_max_len(1).map(|&id| section(file, name(id), problems)).collect();
    let Ok(dwarf) = gimli::Dwarf::load(|id| {
        let index = NEEDED.iter().position(|&needed| needed == id);
        Ok::<_, !>(index.map_or_else(|| section(file, None, problems), |index| loaded[index].clone()))
    });
    dwarf
}

/// What the files of one module share.
pub(super) struct Module {
    /// The file that is loaded, which says where code can be.
    pub elf: Arc<Elf>,
    pub problems: Arc<Problems>,
}

pub(super) struct DebugFile {
    pub module: Arc<Module>,
    pub dwarf: Arc<gimli::Dwarf<Reader>>,
    slots: Vec<Slot>,
    supplement: Option<Box<DebugFile>>,
}

struct Slot {
    header: gimli::UnitHeader<Reader>,
    parsed: OnceLock<Option<Box<gimli::Unit<Reader>>>>,
    outline: OnceLock<Outline>,
    paths: Paths,
}

impl DebugFile {
    pub fn new(module: &Arc<Module>, mut dwarf: gimli::Dwarf<Reader>, supplement: Option<DebugFile>) -> Self {
        dwarf.sup = supplement.as_ref().map(|file| file.dwarf.clone());
        let headers = dwarf.units().map_while(|header| module.problems.check(header));
        let slots = headers
            .map(|header| Slot { header, parsed: OnceLock::new(), outline: OnceLock::new(), paths: Paths::default() })
            .collect();
        Self { module: module.clone(), dwarf: Arc::new(dwarf), slots, supplement: supplement.map(Box::new) }
    }

    /// Finds the other half of `skeleton` and gives it the attributes that only the linker could fill in.
    pub fn adopt(&mut self, skeleton: &gimli::Unit<Reader>) -> Option<usize> {
        let index =
            (0..self.len()).find(|&index| self.unit(index).is_some_and(|unit| unit.raw.dwo_id == skeleton.dwo_id))?;
        self.slots[index].parsed.get_mut()?.as_mut()?.copy_relocated_attributes(skeleton);
        Some(index)
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn unit(&self, index: usize) -> Option<Unit<'_>> {
        let slot = &self.slots[index];
        let parse = || self.module.problems.check(self.dwarf.unit(slot.header.clone())).map(Box::new);
        let raw = slot.parsed.get_or_init(parse).as_ref()?.unit_ref(&self.dwarf);
        Some(Unit { file: self, raw, outline: &slot.outline, paths: &slot.paths })
    }

    /// The index of the unit that holds `offset` of `.debug_info`.
    pub fn index_of(&self, offset: gimli::DebugInfoOffset) -> Option<usize> {
        self.slots.partition_point(|slot| slot.header.offset().0 <= offset.0).checked_sub(1)
    }

    fn die(&self, offset: gimli::DebugInfoOffset) -> Option<Die<'_>> {
        let unit = self.unit(self.index_of(offset)?)?;
        Some(Die { unit, offset: offset.to_unit_offset(&unit.raw.header)? })
    }
}

/// A unit whose header is sound.
#[derive(Clone, Copy)]
pub(super) struct Unit<'a> {
    pub file: &'a DebugFile,
    pub raw: gimli::UnitRef<'a, Reader>,
    outline: &'a OnceLock<Outline>,
    pub paths: &'a Paths,
}

impl<'a> Unit<'a> {
    pub fn outline(self) -> &'a Outline {
        self.outline.get_or_init(|| Outline::new(self))
    }

    /// The ranges that the linker kept.
    pub fn code(self, ranges: gimli::Result<gimli::RangeIter<Reader>>) -> impl Iterator<Item = std::ops::Range<u64>> {
        let module = &self.file.module;
        let mut ranges = module.problems.check(ranges).unwrap_or_default();
        std::iter::from_fn(move || module.problems.check(ranges.next())?)
            .map(|range| range.begin..range.end)
            .filter(|range| module.elf.holds_code(range))
    }

    pub fn string(self, value: AttributeValue<Reader>) -> Option<String> {
        Some(String::from_utf8_lossy(&self.raw.attr_string(value).ok()?).into())
    }

    /// The entry that an attribute refers to.
    pub fn follow(self, reference: AttributeValue<Reader>) -> Option<Die<'a>> {
        match reference {
            AttributeValue::UnitRef(offset) => Some(Die { unit: self, offset }),
            AttributeValue::DebugInfoRef(offset) => self.file.die(offset),
            AttributeValue::DebugInfoRefSup(offset) => self.file.supplement.as_ref()?.die(offset),
            _ => None,
        }
    }
}

/// A debugging information entry.
#[derive(Clone, Copy)]
pub(crate) struct Die<'a> {
    pub(super) unit: Unit<'a>,
    pub(super) offset: UnitOffset,
}
