//! The functions that a module calls in other modules, and those that it lets them call.

use crate::Elf;
use crate::x86_64::{RELOCATION_ADDRESS, RELOCATION_SLOTS};
use layout::FileAddress;
use object::LittleEndian as LE;
use object::elf::{self, Rela64, Sym64};
use object::read::elf::{Dyn, ProgramHeader, Rela, Sym};

/// A word that the loader fills with the address of a symbol that may be a function.
#[derive(Clone, Copy, Debug)]
pub struct Import<'a> {
    /// The symbol, without its version.
    pub name: &'a str,
    /// Where the word is.
    pub slot: FileAddress,
    /// Whether the word is in the program's own data, and not in the global offset table.
    pub in_data: bool,
    /// Where the module itself defines the symbol, if it does. Another module may still come first.
    pub own: Option<FileAddress>,
    /// The PLT entry that stands for the function's address in every module, if this executable has made one.
    pub canonical: Option<FileAddress>,
}

/// A function that other modules can find by name.
#[derive(Clone, Copy, Debug)]
pub struct Export<'a> {
    /// The symbol, without its version.
    pub name: &'a str,
    /// Its entry or, for an indirect function, its resolver's.
    pub address: FileAddress,
    /// Whether it is an IFUNC.
    pub is_indirect: bool,
}

impl Elf {
    fn dynamic_string(&self, offset: u64) -> Option<&str> {
        let strings = self.bytes_from(FileAddress(self.dynamic(elf::DT_STRTAB)?))?;
        str::from_utf8(object::Bytes(strings).read_string_at(offset as usize).ok()?).ok()
    }

    /// The names of the libraries that are loaded with this module.
    pub fn needed(&self) -> Vec<&str> {
        let entries = self.program_headers().iter().find_map(|header| header.dynamic(LE, self.data()).ok()?);
        let needed = entries.unwrap_or_default().iter().filter(|entry| entry.tag(LE) == elf::DT_NEEDED);
        needed.filter_map(|entry| self.dynamic_string(entry.val(LE))).collect()
    }

    /// What the loader relocates, apart from the packed table.
    pub(crate) fn relocations(&self) -> impl Iterator<Item = &Rela64<LE>> {
        [(elf::DT_RELA, elf::DT_RELASZ), (elf::DT_JMPREL, elf::DT_PLTRELSZ)].into_iter().flat_map(|(start, size)| {
            let count = self.dynamic(size).unwrap_or(0) as usize / size_of::<Rela64<LE>>();
            object::slice_from_bytes::<Rela64<LE>>(self.dynamic_table(start), count)
                .map_or(&[][..], |(entries, _)| entries)
        })
    }

    fn dynamic_table(&self, tag: elf::DynamicTag) -> &[u8] {
        self.dynamic(tag).and_then(|at| self.bytes_from(FileAddress(at))).unwrap_or_default()
    }

    /// Its imports, in the order of their slots.
    pub fn imports(&self) -> Vec<Import<'_>> {
        let (symbols, strings) =
            (self.dynamic_table(elf::DT_SYMTAB), object::Bytes(self.dynamic_table(elf::DT_STRTAB)));
        let import = |relocation: &Rela64<LE>| {
            let kind = relocation.r_type(LE, false);
            let in_data = kind == RELOCATION_ADDRESS;
            let index = relocation.symbol(LE, false).filter(|_| in_data || RELOCATION_SLOTS.contains(&kind))?;
            let (symbol, _) = object::from_bytes::<Sym64<LE>>(symbols.get(index.0 * size_of::<Sym64<LE>>()..)?).ok()?;
            let name = str::from_utf8(strings.read_string_at(symbol.st_name(LE) as usize).ok()?).ok()?;
            let value = Some(FileAddress(symbol.st_value(LE))).filter(|value| value.0 != 0);
            let (own, canonical) = if symbol.is_undefined(LE) { (None, value) } else { (value, None) };
            let may_be_code = [elf::STT_FUNC, elf::STT_GNU_IFUNC, elf::STT_NOTYPE].contains(&symbol.st_type());
            may_be_code.then(|| Import { name, slot: FileAddress(relocation.r_offset(LE)), in_data, own, canonical })
        };
        let mut imports: Vec<Import> = self.relocations().filter_map(import).collect();
        imports.sort_by_key(|import| import.slot);
        imports.dedup_by_key(|import| import.slot);
        imports
    }

    /// The [slot](Import::slot) through which the call whose last byte is at `last` goes, if its code names one.
    pub fn called_slot(&self, last: FileAddress) -> Option<FileAddress> {
        crate::x86_64::called_slot(self, last.0).map(FileAddress)
    }

    /// Its exported functions, once for each version.
    pub fn exports(&self) -> Vec<Export<'_>> {
        let defined = self.dynamic_symbols().into_iter().flatten().filter(|(_, symbol)| !symbol.is_undefined(LE));
        let export = |(name, symbol): (_, &Sym64<LE>)| {
            let (address, is_indirect) = (symbol.st_value(LE), symbol.st_type() == elf::STT_GNU_IFUNC);
            let is_code = is_indirect
                || symbol.st_type() == elf::STT_FUNC
                || (symbol.st_type() == elf::STT_NOTYPE && self.holds_code(&(address..address.saturating_add(1))));
            Some(Export {
                name: str::from_utf8(name).ok().filter(|_| is_code)?,
                address: FileAddress(address),
                is_indirect,
            })
        };
        defined.filter_map(export).collect()
    }

    /// The address and bytes of each section of the procedure linkage table.
    pub fn linkage_tables(&self) -> impl Iterator<Item = (FileAddress, &[u8])> {
        let sections = crate::x86_64::PLT_SECTIONS.iter().filter_map(|name| self.section(name));
        sections.map(|(address, bytes)| (FileAddress(address), bytes))
    }

    /// Its constants.
    pub fn read_only_data(&self) -> &[u8] {
        self.section(".rodata").map_or(&[], |(_, bytes)| bytes)
    }
}
