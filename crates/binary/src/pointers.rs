//! What the words of a module's data point to, once the loader has relocated them.

use crate::elf::Header;
use crate::{Elf, Import, x86_64};
use layout::FileAddress;
use object::LittleEndian as LE;
use object::elf::{self, Rela64};
use object::read::elf::{FileHeader, ProgramHeader};

/// The value of one word.
#[derive(Clone, Copy, Debug)]
pub enum Pointer<'a> {
    /// An address in this module, if the word is a pointer at all.
    Local(FileAddress),
    /// What the loader finds under a name.
    Symbol(Import<'a>),
}

/// The dynamic relocations of one module.
pub struct Pointers<'a> {
    elf: &'a Elf,
    /// In order of place.
    relocations: Vec<&'a Rela64<LE>>,
    imports: Vec<Import<'a>>,
}

impl<'a> Pointers<'a> {
    /// Indexes the relocations.
    pub fn new(elf: &'a Elf) -> Self {
        let mut relocations: Vec<_> = elf.relocations().collect();
        relocations.sort_by_key(|relocation| relocation.r_offset.get(LE));
        Self { elf, relocations, imports: elf.imports() }
    }

    /// Whether the module is loaded at its file addresses, so that code may hold them as constants.
    pub fn are_absolute(&self) -> bool {
        Header::parse(self.elf.data()).is_ok_and(|header| header.e_type(LE) == elf::ET_EXEC)
    }

    /// The word at `place`, unless it is beyond the file or only known at run time.
    pub fn at(&self, place: FileAddress) -> Option<Pointer<'a>> {
        let Ok(index) = self.relocations.binary_search_by_key(&place.0, |relocation| relocation.r_offset.get(LE))
        else {
            return Some(Pointer::Local(FileAddress(u64::from_le_bytes(*self.elf.bytes_from(place)?.first_chunk()?))));
        };
        let relocation = self.relocations[index];
        if relocation.r_type(LE, false) == x86_64::RELATIVE {
            return Some(Pointer::Local(FileAddress(relocation.r_addend.get(LE) as u64)));
        }
        let import = self.imports.binary_search_by_key(&place, |import| import.slot).ok()?;
        (relocation.r_addend.get(LE) == 0).then_some(Pointer::Symbol(self.imports[import]))
    }

    /// Whether the program cannot change the word at `place`.
    pub fn is_constant(&self, place: FileAddress) -> bool {
        self.elf.program_headers().iter().any(|header| {
            let fixed = header.p_type(LE) == elf::PT_LOAD && !header.p_flags(LE).contains(elf::PF_W);
            (fixed || header.p_type(LE) == elf::PT_GNU_RELRO)
                && place.0.wrapping_sub(header.p_vaddr(LE)) < header.p_memsz(LE)
        })
    }

    /// The place and value of every aligned word that may point into this module.
    pub fn locals(&self) -> impl Iterator<Item = (FileAddress, FileAddress)> {
        let relative = self.relocations.iter().filter(|relocation| relocation.r_type(LE, false) == x86_64::RELATIVE);
        let listed = relative.map(|relocation| (relocation.r_offset.get(LE), relocation.r_addend.get(LE) as u64));
        // Without a relocation of its own, a pointer is absolute or in the packed table, and holds its value.
        let (absolute, packed) = (self.are_absolute(), self.elf.dynamic(elf::DT_RELR).is_some());
        let scanned = self.elf.program_headers().iter().filter(move |header| {
            header.p_type(LE) == elf::PT_LOAD && (absolute || (packed && header.p_flags(LE).contains(elf::PF_W)))
        });
        let words = scanned.flat_map(|header| {
            let start = header.p_vaddr(LE).checked_next_multiple_of(8).unwrap_or(0);
            let words = self.elf.bytes_from(FileAddress(start)).unwrap_or_default().as_chunks().0;
            words.iter().zip(0..).map(move |(&word, index)| (start.wrapping_add(8 * index), u64::from_le_bytes(word)))
        });
        listed.chain(words).map(|(place, value)| (FileAddress(place), FileAddress(value)))
    }
}
