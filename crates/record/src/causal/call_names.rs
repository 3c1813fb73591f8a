//! Names a library call as its caller and the user do. The code that runs may have several names, as `pread` and
//! `pread64`, or be that of a function to which the called one has jumped, as `crc32` does to `crc32_z`.

use super::choice::Choice;
use crate::session::Module;
use binary::demangle;
use layout::FileAddress;
use std::collections::{HashMap, HashSet};

/// An address in a module.
pub type Spot<'a> = (&'a Module, FileAddress);

/// What one module imports.
struct Imports {
    by_slot: HashMap<FileAddress, String>,
    names: HashSet<String>,
}

#[derive(Default)]
pub struct CallNames {
    /// By module and function.
    aliases: HashMap<(u32, FileAddress), Vec<String>>,
    /// By module.
    imports: HashMap<u32, Imports>,
}

impl CallNames {
    /// The name that the user chose, or else the one that the call names, or else one that the caller imports.
    pub fn of(&mut self, (library, address): Spot, (caller, site): Spot, choice: &Choice) -> String {
        let imports = self.imports.entry(caller.number).or_insert_with(|| {
            let imports = caller.elf.imports();
            // The program may point a word of its own data elsewhere.
            let by_slot = imports.iter().filter(|it| !it.in_data).map(|it| (it.slot, it.name.into())).collect();
            Imports { by_slot, names: imports.iter().map(|it| it.name.into()).collect() }
        });
        let start = library.elf.function_start(address).unwrap_or(address);
        let aliases = self.aliases.entry((library.number, start)).or_insert_with(|| library.symbols().aliases(start));
        let is_chosen =
            |name: &&String| matches!(choice, Choice::Function(it) if it.split(" from ").next() == Some(name));
        let named = || imports.by_slot.get(&caller.elf.called_slot(site)?);
        let imported = || aliases.iter().find(|&name| imports.names.contains(name));
        // A caller that imports the chosen name means it only where it says so: `memcpy` and `memmove` share their code.
        let chosen = aliases.iter().find(is_chosen).filter(|&name| !imports.names.contains(name) || named().is_none());
        let name = chosen.or_else(named).or_else(imported);
        name.map_or_else(|| library.symbols().called_as(address), |name| demangle(name))
    }
}
