//! Where an instruction came from, in the terms by which compilers look up a profile.

use super::DebugInfo;
use super::file::Die;
use super::names::LONGEST_CHAIN;
use crate::Line;
use gimli::DwAt;
use std::sync::{Arc, OnceLock};

/// A function that is active at an address, as its compiler knows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// Its linkage name or, if it has none, its plain name.
    pub symbol: Arc<str>,
    /// The line on which it is declared, or zero.
    pub declared_on: u32,
    /// The line of the instruction or, in an outer function, of the inlined call.
    pub line: Option<Line>,
    /// Tells apart the blocks of one line, in the compiler's own encoding.
    pub discriminator: u32,
}

/// gimli has no name for `DW_AT_GNU_discriminator`.
const DISCRIMINATOR: DwAt = DwAt(0x2136);

/// What the entry of a function or inlined call says: an origin with no line, and the discriminator of the call itself.
/// It is read once, since every instruction asks.
#[derive(Default)]
pub(super) struct Declared(OnceLock<Option<Box<Origin>>>);

impl Declared {
    fn of(&self, entry: Die) -> Option<&Origin> {
        self.0.get_or_init(|| entry.origin().map(Box::new)).as_deref()
    }
}

impl DebugInfo {
    /// Outermost first.
    pub fn origins(&self, address: u64) -> Option<Vec<Origin>> {
        let index = self.unit_at(address)?;
        let (unit, entries) = (self.file.unit(index)?, self.entries(index)?);
        let outline = entries.outline();
        let function = &outline.functions[outline.by_address.get(address)?];
        let row = self.lines(index).rows_at(address).last()?;
        let (mut position, mut discriminator) = (row.position, row.discriminator);
        let (inlines, mut origins) = (function.inlines(entries), Vec::new());
        for call in inlines.active(address).map(|index| &inlines.calls[index]) {
            let callee = call.declaration.of(Die { unit: entries, offset: call.offset })?;
            origins.push(Origin { line: unit.line(position), discriminator, ..callee.clone() });
            (position, discriminator) = (call.site, callee.discriminator);
        }
        let outermost = function.declaration.of(Die { unit: entries, offset: function.offset })?;
        origins.push(Origin { line: unit.line(position), discriminator, ..outermost.clone() });
        origins.reverse();
        Some(origins)
    }

    pub fn statements(&self, address: u64) -> Option<Vec<Line>> {
        let index = self.unit_at(address)?;
        let unit = self.file.unit(index)?;
        let rows = self.lines(index).rows_at(address).iter().rev().take_while(|row| row.address == address);
        Some(rows.filter(|row| row.is_statement).filter_map(|row| unit.line(row.position)).collect())
    }
}

impl Die<'_> {
    fn origin(self) -> Option<Origin> {
        let text = |attribute| {
            self.lineage().find_map(|it| it.unit.string(it.unit.raw.entry(it.offset).ok()?.attr_value(attribute)?))
        };
        let names = [gimli::DW_AT_linkage_name, gimli::DW_AT_MIPS_linkage_name, gimli::DW_AT_name];
        let symbol = names.into_iter().find_map(text)?.into();
        let [declared_on, discriminator] = [gimli::DW_AT_decl_line, DISCRIMINATOR].map(|it| self.number(it));
        Some(Origin { symbol, declared_on, line: None, discriminator })
    }

    fn number(self, attribute: DwAt) -> u32 {
        let own = |it: Self| it.unit.raw.entry(it.offset).ok()?.attr(attribute)?.udata_value();
        self.lineage().find_map(own).unwrap_or(0) as u32
    }

    /// This entry, and those from which it inherits attributes.
    fn lineage(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |it| it.parent()).take(LONGEST_CHAIN as usize)
    }
}
