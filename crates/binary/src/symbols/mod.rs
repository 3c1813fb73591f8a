//! From addresses to functions and source lines, and back.

mod demangle;
mod table;

pub use demangle::demangle;
pub(crate) use demangle::is_mangled;

use crate::dwarf::{DebugInfo, Problems, separate_file};
use crate::{Elf, Origin, x86_64};
use layout::FileAddress;
use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use table::SymbolTable;

/// A function that is active at an address, and where in it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// Its demangled name, or `FILENAME+0xSTART` if it has none.
    pub function: String,
    /// The line of the instruction or, in an outer frame, of the inlined call.
    pub line: Option<Line>,
}

/// A line of source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Line {
    /// The file's path, absolute unless the compiler recorded a relative directory.
    pub file: Arc<str>,
    /// Counted from 1.
    pub number: u32,
}

/// A function of the symbol table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// Its code.
    pub range: Range<FileAddress>,
    /// As the symbol table has it: see [`demangle`].
    pub name: String,
}

/// What [`Symbols::find_line`] found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LineSearch {
    /// One for each file that has code on the line, in order of path.
    pub matches: Vec<LineMatch>,
    /// All the files that match the suffix, in order.
    pub files: Vec<Arc<str>>,
    /// The closest other lines of those files that have code: up to two on each side, in order.
    pub nearest: Vec<u32>,
}

/// The code of one line of one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineMatch {
    /// As in [`Line`].
    pub file: Arc<str>,
    /// Where the line starts in each function or inlined instance that holds it, in order.
    pub starts: Vec<FileAddress>,
    /// Where it starts again in those, because a loop was unrolled or a block duplicated, in order.
    pub repeats: Vec<FileAddress>,
}

/// The names and source lines of a module. Everything is read when first needed, and what is missing or damaged
/// makes an answer poorer, never an error.
pub struct Symbols {
    elf: Arc<Elf>,
    /// The module's, for functions that have none.
    name: String,
    problems: Arc<Problems>,
    separate: OnceCell<Option<Arc<Elf>>>,
    table: OnceCell<SymbolTable>,
    functions: OnceCell<Vec<Function>>,
    debug: OnceCell<Option<DebugInfo>>,
    /// The implementations of indirect functions, with their names. The most public comes first.
    indirect: OnceCell<HashMap<FileAddress, Vec<String>>>,
}

impl Symbols {
    /// Reads nothing yet.
    pub fn new(elf: Arc<Elf>) -> Symbols {
        let (problems, separate, table, functions, debug, indirect) = Default::default();
        let name = elf.path().file_name().unwrap_or_default().to_string_lossy().into();
        Symbols { elf, name, problems, separate, table, functions, debug, indirect }
    }

    /// Calls the module `name`, and not by its file.
    pub fn named(self, name: String) -> Symbols {
        Symbols { name, ..self }
    }

    /// The functions that are active at `address`, innermost inlined one first. There is always at least one.
    pub fn frames(&self, address: FileAddress) -> Vec<Frame> {
        let symbol = self.table().name_at(address.0).map(|name| demangle(&name));
        let place = self.debug().and_then(|debug| debug.place(address.0)).unwrap_or_default();
        let function = symbol.or_else(|| place.function?.name()).unwrap_or_else(|| self.nameless(address));
        let mut frames = place.inlined;
        frames.push(Frame { function, line: place.line });
        frames
    }

    /// What other modules call the function at `address`: `memset`, say, and not the variant for this processor.
    pub fn called_as(&self, address: FileAddress) -> String {
        let name = self.elf.function_start(address).and_then(|start| self.indirect().get(&start)?.first().cloned());
        name.unwrap_or_else(|| self.symbol_at(address))
    }

    /// The function at `address`, without reading any debug information.
    pub fn symbol_at(&self, address: FileAddress) -> String {
        self.table().name_at(address.0).map_or_else(|| self.nameless(address), |name| demangle(&name))
    }

    /// Each symbol by which other modules can call the function that begins at `start`, as `pread` and `pread64`.
    pub fn aliases(&self, start: FileAddress) -> Vec<String> {
        let direct = self.elf.exports().into_iter().filter(|export| !export.is_indirect && export.address == start);
        let indirect = self.indirect().get(&start).into_iter().flatten().cloned();
        direct.map(|export| export.name.into()).chain(indirect).collect()
    }

    fn indirect(&self) -> &HashMap<FileAddress, Vec<String>> {
        self.indirect.get_or_init(|| {
            let mut resolvers: Vec<_> = self.elf.exports().into_iter().filter(|export| export.is_indirect).collect();
            resolvers.sort_by_key(|export| (export.name.starts_with('_'), export.name.len(), export.name));
            let mut names: HashMap<_, Vec<String>> = HashMap::new();
            for export in resolvers {
                for start in x86_64::implementations(&self.elf, export.address) {
                    names.entry(start).or_default().push(export.name.into());
                }
            }
            names
        })
    }

    /// The functions that the debug information has active at `address`, outermost first. There may be none.
    pub fn origins(&self, address: FileAddress) -> Vec<Origin> {
        self.debug().and_then(|debug| debug.origins(address.0)).unwrap_or_default()
    }

    /// The lines on which a statement begins at exactly `address`.
    pub fn statements(&self, address: FileAddress) -> Vec<Line> {
        self.debug().and_then(|debug| debug.statements(address.0)).unwrap_or_default()
    }

    /// The separate debug file that answers come from, if there is one.
    pub fn debug_file(&self) -> Option<&Elf> {
        self.separate().map(|elf| &**elf)
    }

    /// Whether any of the module's code has source lines.
    pub fn has_lines(&self) -> bool {
        self.debug().is_some_and(DebugInfo::has_lines)
    }

    /// What is wrong with the debug information, as clauses for the user. It covers the debug files, the unit that
    /// holds `main` and every unit that an answer has needed, so it is most complete when asked last.
    pub fn problems(&self) -> Vec<String> {
        self.main_file();
        self.problems.clauses()
    }

    /// The source file of `main`; in Rust, of the crate's own `main`.
    pub fn main_file(&self) -> Option<String> {
        let debug = self.debug()?;
        let mains = self.table().iter().filter(|(_, name)| name.contains("main"));
        let ranked = mains.filter_map(|(code, name)| {
            let is_rust = name != "main";
            (!is_rust || is_rust_main(&name)).then_some(())?;
            // A library crate may have a `main` too, but is linked after the program's crate.
            Some((is_rust, debug.unit_at(code.start)?, code))
        });
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort_by_key(|&(is_rust, unit, _)| (is_rust, unit));
        ranked.into_iter().find_map(|(.., code)| Some(debug.place(code.start)?.line?.file.to_string()))
    }

    /// Finds the code of line `number` in the files whose paths end in the whole components `file_suffix`.
    pub fn find_line(&self, file_suffix: &str, number: u32) -> LineSearch {
        self.debug().map_or_default(|debug| debug.find_line(file_suffix, number))
    }

    /// The name of an inlined function that is `wanted`, and of one that it was inlined into.
    pub fn inlined(&self, wanted: impl Fn(&str) -> bool + Sync) -> Option<(String, String)> {
        self.debug()?.inlined(wanted)
    }

    /// The functions that have symbols, in order of address. Of several names for one address, the most public stands.
    pub fn functions(&self) -> &[Function] {
        self.functions.get_or_init(|| self.table().functions())
    }

    fn nameless(&self, address: FileAddress) -> String {
        if let Some(target) = x86_64::stub_target(&self.elf, address.0) {
            return demangle(&String::from_utf8_lossy(target)) + "@plt";
        }
        format!("{}+{:#x}", self.name, self.elf.function_start(address).unwrap_or(address).0)
    }

    fn separate(&self) -> Option<&Arc<Elf>> {
        self.separate.get_or_init(|| separate_file(&self.elf, &self.problems).map(Arc::new)).as_ref()
    }

    fn table(&self) -> &SymbolTable {
        self.table.get_or_init(|| SymbolTable::new(&self.elf, self.separate()))
    }

    fn debug(&self) -> Option<&DebugInfo> {
        let load = || DebugInfo::load(&self.elf, self.separate().unwrap_or(&self.elf), &self.problems);
        self.debug.get_or_init(load).as_ref()
    }
}

fn is_rust_main(symbol: &str) -> bool {
    rustc_demangle::try_demangle(symbol).is_ok()
        && demangle(symbol).split_once("::").is_some_and(|(_, rest)| rest == "main")
}
