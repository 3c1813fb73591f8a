//! What a module offers to other modules and asks of them.

use crate::Elf;
use object::LittleEndian as LE;
use object::elf::{self, Sym64};

/// How the names of the functions that load a library or start a program begin.
const LOADERS: [&str; 7] = ["dlopen", "dlmopen", "exec", "fexecve", "posix_spawn", "system", "popen"];
/// How the names of the language runtimes' libraries begin.
const RUNTIMES: [&str; 8] =
    ["libc.so", "libm.so", "libdl.so", "librt.so", "libpthread.so", "libstdc++.so", "libgcc_s.so", "ld-linux"];

fn starts_with_any(name: &[u8], starts: &[&str]) -> bool {
    starts.iter().any(|start| name.starts_with(start.as_bytes()))
}

impl Elf {
    /// The dynamic symbols and their names, unless the file has no section headers.
    pub(crate) fn dynamic_symbols(&self) -> Option<impl Iterator<Item = (&[u8], &Sym64<LE>)>> {
        let table = self.sections().symbols(LE, self.data(), elf::SHT_DYNSYM).ok().filter(|table| !table.is_empty())?;
        Some(table.symbols().iter().filter_map(move |symbol| Some((table.symbol_name(LE, symbol).ok()?, symbol))))
    }

    /// Whether the module's constants hold `text`, as they do for a symbol that it looks up with `dlsym`.
    pub fn mentions(&self, text: &str) -> bool {
        self.section(".rodata").is_some_and(|(_, bytes)| memchr::memmem::find(bytes, text.as_bytes()).is_some())
    }

    /// Whether running this program may run code from any file but its own and the language runtimes'.
    pub fn may_bring_other_code(&self) -> bool {
        self.needed().iter().any(|name| !starts_with_any(name.as_bytes(), &RUNTIMES))
            || self.dynamic_symbols().is_none_or(|mut symbols| symbols.any(|(name, _)| starts_with_any(name, &LOADERS)))
    }
}
