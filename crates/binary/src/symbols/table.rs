//! The functions that the symbol tables name.

use super::Function;
use super::demangle::without_version;
use crate::Elf;
use crate::sections::Reader;
use crate::spans::Spans;
use layout::FileAddress;
use object::LittleEndian as LE;
use object::elf::{self, SectionType, Sym64};
use object::read::elf::{SectionHeader, Sym};
use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

struct Symbol {
    code: Range<u64>,
    /// An offset into the string table `strings`.
    name: u32,
    strings: u8,
    local: bool,
}

/// One symbol for each address at which a function starts.
pub(super) struct SymbolTable {
    strings: Vec<Reader>,
    symbols: Vec<Symbol>,
    by_address: Spans<usize>,
}

impl SymbolTable {
    /// Merges the tables of `module` and of its separate debug file.
    pub fn new(module: &Arc<Elf>, separate: Option<&Arc<Elf>>) -> Self {
        let sources = [(Some(module), elf::SHT_SYMTAB), (separate, elf::SHT_SYMTAB), (Some(module), elf::SHT_DYNSYM)];
        let (mut strings, mut symbols) = (Vec::new(), Vec::new());
        for (entries, names) in sources.into_iter().filter_map(|(file, kind)| read(file?, kind)) {
            symbols.extend(entries.iter().filter_map(|entry| {
                let code = code(module, entry)?;
                Some(Symbol { code, name: entry.st_name(LE), strings: strings.len() as u8, local: entry.is_local() })
            }));
            strings.push(names);
        }
        symbols.sort_unstable_by_key(|symbol| symbol.code.start);
        symbols.dedup_by(|alias, kept| {
            let same = alias.code.start == kept.code.start;
            if same && obscurity(&strings, alias) < obscurity(&strings, kept) {
                std::mem::swap(alias, kept);
            }
            same
        });
        let by_address = Spans::new(symbols.iter().map(|symbol| symbol.code.clone()).zip(0..).collect());
        Self { strings, symbols, by_address }
    }

    pub fn name_at(&self, address: u64) -> Option<Cow<'_, str>> {
        Some(name(&self.strings, &self.symbols[self.by_address.get(address)?]))
    }

    /// Each function's code and name, in order of address.
    pub fn iter(&self) -> impl Iterator<Item = (Range<u64>, Cow<'_, str>)> {
        self.symbols.iter().map(|symbol| (symbol.code.clone(), name(&self.strings, symbol)))
    }

    pub fn functions(&self) -> Vec<Function> {
        self.iter()
            .map(|(code, name)| Function { range: FileAddress(code.start)..FileAddress(code.end), name: name.into() })
            .collect()
    }
}

fn read(file: &Arc<Elf>, kind: SectionType) -> Option<(&[Sym64<LE>], Reader)> {
    let sections = file.sections();
    let table = sections.symbols(LE, file.data(), kind).ok()?;
    let strings = sections.section(table.string_section()).ok()?.data(LE, file.data()).ok()?;
    Some((table.symbols(), file.share(strings.into())))
}

/// The code that a symbol names. An indirect function is left out: its address is that of its resolver.
fn code(module: &Elf, entry: &Sym64<LE>) -> Option<Range<u64>> {
    if entry.is_undefined(LE) || entry.st_name(LE) == 0 {
        return None;
    }
    let start = entry.st_value(LE);
    let end = match (entry.st_type(), entry.st_size(LE)) {
        (elf::STT_FUNC, 0) => {
            let ranges = module.function_ranges();
            ranges[ranges.binary_search_by_key(&start, |range| range.start.0).ok()?].end.0
        }
        (elf::STT_FUNC | elf::STT_NOTYPE, size) => start.checked_add(size)?,
        _ => return None,
    };
    Some(start..end).filter(|code| module.holds_code(code))
}

fn name<'a>(strings: &'a [Reader], symbol: &Symbol) -> Cow<'a, str> {
    let bytes = object::Bytes(&strings[usize::from(symbol.strings)]).read_string_at(symbol.name as usize);
    let bytes = bytes.unwrap_or(b"?");
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// Orders aliases so that the one a programmer would call comes first.
fn obscurity<'a>(strings: &'a [Reader], symbol: &Symbol) -> (usize, bool, usize, Cow<'a, str>) {
    let name = name(strings, symbol);
    let underscores = name.bytes().take_while(|&byte| byte == b'_').count();
    (underscores, symbol.local, without_version(&name).len(), name)
}
