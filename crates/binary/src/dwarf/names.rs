//! Names a function from its debugging information entry.

use super::file::Die;
use crate::symbols::{demangle, is_mangled};

/// How many references a name may take. Damaged ones can form a loop.
pub(super) const LONGEST_CHAIN: u32 = 64;

impl Die<'_> {
    /// The demangled linkage name or, since gcc gives none to functions that are local to a file, the plain name
    /// qualified by what it is declared in.
    pub fn name(self) -> Option<String> {
        self.name_within(&mut { LONGEST_CHAIN })
    }

    /// The entry that this one is an instance or the definition of.
    pub(super) fn parent(self) -> Option<Self> {
        let entry = self.unit.raw.entry(self.offset).ok()?;
        self.unit
            .follow(entry.attr_value(gimli::DW_AT_abstract_origin).or(entry.attr_value(gimli::DW_AT_specification))?)
    }

    fn name_within(self, steps: &mut u32) -> Option<String> {
        *steps = steps.checked_sub(1)?;
        let entry = self.unit.raw.entry(self.offset).ok()?;
        let text = |attribute| self.unit.string(entry.attr_value(attribute)?);
        let linkage = text(gimli::DW_AT_linkage_name).or_else(|| text(gimli::DW_AT_MIPS_linkage_name));
        if let Some(symbol) = linkage.filter(|symbol| is_mangled(symbol)) {
            return Some(demangle(&symbol));
        }
        if let Some(name) = self.parent().and_then(|parent| parent.name_within(steps)) {
            return Some(name);
        }
        let name = text(gimli::DW_AT_name).or_else(|| match entry.tag() {
            gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine => None,
            gimli::DW_TAG_namespace => Some("(anonymous namespace)".into()),
            _ => Some("{unnamed type}".into()),
        })?;
        let container = self.unit.outline().container_of(self.offset);
        Some(match container.and_then(|offset| Die { offset, ..self }.name_within(steps)) {
            Some(outer) if name == "operator()" => outer.replace("{unnamed type}", "{lambda}") + "::operator()",
            Some(outer) => format!("{outer}::{name}"),
            None => name,
        })
    }
}
