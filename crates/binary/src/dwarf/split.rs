//! Finds the halves of units that `-gsplit-dwarf` leaves in `.dwo` files or a `.dwp` package.

use super::file::{self, DebugFile, Module, Unit};
use super::locate::{path_of, real_path};
use crate::Elf;
use crate::sections::Reader;
use gimli::{DwarfPackage, SectionId};
use std::sync::Arc;

/// The package beside the module.
pub(super) fn package(module: &Module) -> Option<DwarfPackage<Reader>> {
    let file = Arc::new(Elf::open(&real_path(&module.elf).with_added_extension("dwp")).ok()?);
    let section = |name| file::section(&file, name, &module.problems);
    let package = DwarfPackage::load(|id| Ok::<_, gimli::Error>(section(id.dwo_name())), section(None));
    module.problems.check(package)
}

/// The file that holds the other half of `skeleton`, if it has one, and the index of that unit.
pub(super) fn other_half(skeleton: Unit, package: Option<&DwarfPackage<Reader>>) -> Option<(DebugFile, usize)> {
    let id = skeleton.raw.dwo_id?;
    let DebugFile { module, dwarf: parent, .. } = skeleton.file;
    let adopt = |dwarf| {
        let mut file = DebugFile::new(module, dwarf, None);
        file.adopt(&skeleton.raw).map(|index| (file, index))
    };
    let packaged = package.and_then(|package| module.problems.check(package.find_cu(id, parent))?);
    if let Some(found) = packaged.and_then(adopt) {
        return Some(found);
    }

    let name = skeleton.raw.attr_string(skeleton.raw.dwo_name().ok()??).ok()?;
    let name = path_of(&name);
    let as_built = path_of(skeleton.raw.comp_dir.as_deref().unwrap_or_default()).join(name);
    let program = real_path(&module.elf);
    let candidates = [&as_built, &program.with_file_name(name), &program.with_file_name(name.file_name()?)];
    let found = candidates.iter().filter_map(|path| Elf::open(path).ok()).find_map(|file| {
        let mut dwarf = file::dwarf(&Arc::new(file), SectionId::dwo_name, &module.problems);
        dwarf.make_dwo(parent);
        adopt(dwarf)
    });
    if found.is_none() {
        module.problems.add_missing_split(as_built);
    }
    found
}
