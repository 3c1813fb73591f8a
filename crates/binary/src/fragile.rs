//! Modules whose code must stay exactly as it is.

use crate::Elf;
use layout::FileAddress;
use object::LittleEndian as LE;
use object::elf;
use object::read::elf::{ProgramHeader, SectionHeader};
use std::ops::Range;

/// The sections of LLVM's precise collectors, .NET's NativeAOT and GraalVM's native images.
const STACK_MAPS: [&str; 3] = [".llvm_stackmaps", "__managedcode", ".svm_heap"];

impl Elf {
    /// Why none of its instructions may be moved, as a clause that follows its name.
    pub fn fragility(&self) -> Option<&'static str> {
        let is_writable_code = |header: &elf::ProgramHeader64<LE>| {
            header.p_type(LE) == elf::PT_LOAD && header.p_flags(LE).contains(elf::PF_X | elf::PF_W)
        };
        let relocates_code = self.dynamic(elf::DT_TEXTREL).is_some()
            || self.dynamic(elf::DT_FLAGS).is_some_and(|flags| flags & elf::DF_TEXTREL.0 != 0);
        let is_ocaml =
            || self.dynamic_symbols().is_some_and(|mut all| all.any(|(name, _)| name.ends_with(b"__frametable")));
        if self.is_go() {
            Some("holds Go code, whose small stacks have no room for hooks")
        } else if relocates_code || self.program_headers().iter().any(is_writable_code) {
            Some("has code that is written to at run time")
        } else if STACK_MAPS.iter().any(|name| self.section_header(name).is_some()) || is_ocaml() {
            Some("has a garbage collector that looks up return addresses")
        } else {
            None
        }
    }

    /// Where it describes its restartable sequences to the kernel, by their addresses.
    pub fn restartable_sequences(&self) -> Option<Range<FileAddress>> {
        let header = self.section_header("__rseq_cs")?;
        Some(FileAddress(header.sh_addr(LE))..FileAddress(header.sh_addr(LE).saturating_add(header.sh_size(LE))))
    }
}
