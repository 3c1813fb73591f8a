//! An ELF file as the loader sees it: through its program headers.

use crate::spans::covering;
use crate::{cfi, sys, x86_64};
use layout::FileAddress;
use layout::x86_64::unwind::Row;
use object::LittleEndian as LE;
use object::elf::{self, DynamicTag, FileHeader64, NoteType, ProgramHeader64};
use object::read::elf::{Dyn, FileHeader, NoteIterator, ProgramHeader, SectionHeader};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fmt, io};

pub(crate) type Header = FileHeader64<LE>;

/// Why a file cannot be opened as an [`Elf`].
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The system refused.
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// It is something else, or its headers are damaged.
    #[error("{} is not a sound 64-bit ELF file: {cause}", path.display())]
    Malformed {
        /// The file.
        path: PathBuf,
        /// What the parser said.
        cause: object::Error,
    },
}

/// A part of the file that the loader maps (`PT_LOAD`).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    /// Where it starts.
    pub address: FileAddress,
    /// Where its bytes are in the file.
    pub file_offset: u64,
    /// How many bytes come from the file.
    pub file_size: u64,
    /// How many bytes it takes in memory.
    pub memory_size: u64,
    /// Whether it holds code.
    pub executable: bool,
}

/// A 64-bit little-endian ELF file. Opening one reads only its headers.
pub struct Elf {
    path: PathBuf,
    data: Box<dyn AsRef<[u8]> + Send + Sync>,
    segments: Vec<Segment>,
    function_ranges: OnceLock<Vec<Range<FileAddress>>>,
}

impl fmt::Debug for Elf {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Elf").field(&self.path).finish()
    }
}

impl Elf {
    /// Maps the file at `path`.
    pub fn open(path: &Path) -> Result<Elf, Error> {
        Self::new(path, sys::map(path).map_err(|cause| Error::Unreadable { path: path.into(), cause })?)
    }

    /// An image that has no file, such as the vDSO.
    pub fn from_bytes(name: &Path, bytes: Vec<u8>) -> Result<Elf, Error> {
        Self::new(name, bytes)
    }

    pub(crate) fn new(path: &Path, data: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Elf, Error> {
        let headers = program_headers(data.as_ref()).map_err(|cause| Error::Malformed { path: path.into(), cause })?;
        let segments = headers
            .iter()
            .filter(|header| header.p_type(LE) == elf::PT_LOAD)
            .map(|header| Segment {
                address: FileAddress(header.p_vaddr(LE)),
                file_offset: header.p_offset(LE),
                file_size: header.p_filesz(LE),
                memory_size: header.p_memsz(LE),
                executable: header.p_flags(LE).contains(elf::PF_X),
            })
            .collect();
        Ok(Elf { path: path.into(), data: Box::new(data), segments, function_ranges: OnceLock::new() })
    }

    /// The path that it was opened by.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The whole file.
    pub fn data(&self) -> &[u8] {
        (*self.data).as_ref()
    }

    /// The GNU build id.
    pub fn build_id(&self) -> Option<&[u8]> {
        self.note(elf::ELF_NOTE_GNU, elf::NT_GNU_BUILD_ID).filter(|id| !id.is_empty())
    }

    /// What tells this build from others, in hexadecimal: the build id or, without one, a hash of the file.
    pub fn identity(&self) -> String {
        let hexadecimal = |id: &[u8]| id.iter().map(|byte| format!("{byte:02x}")).collect();
        self.build_id().map_or_else(|| format!("{:032x}", xxhash_rust::xxh3::xxh3_128(self.data())), hexadecimal)
    }

    /// The name by which other modules ask for this library.
    pub fn soname(&self) -> Option<&str> {
        let strings = self.bytes_from(FileAddress(self.dynamic(elf::DT_STRTAB)?))?;
        let name = object::Bytes(strings).read_string_at(self.dynamic(elf::DT_SONAME)? as usize).ok()?;
        str::from_utf8(name).ok()
    }

    /// Whether it holds the Go runtime.
    pub fn is_go(&self) -> bool {
        self.note(elf::ELF_NOTE_GO, elf::NT_GO_BUILD_ID).is_some() || self.section_header(".go.buildinfo").is_some()
    }

    /// What the loader maps, in the order of the program headers.
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// The bytes from `address` to the end of what the file holds of its segment.
    pub fn bytes_from(&self, address: FileAddress) -> Option<&[u8]> {
        self.segments.iter().find_map(|segment| {
            let skipped = address.0.checked_sub(segment.address.0).filter(|&skipped| skipped < segment.file_size)?;
            self.data().get(segment.file_offset as usize..)?.get(skipped as usize..segment.file_size as usize)
        })
    }

    /// The code that each entry of `.eh_frame` covers, sorted and disjoint. Stripping leaves these.
    pub fn function_ranges(&self) -> &[Range<FileAddress>] {
        self.function_ranges.get_or_init(|| cfi::eh_frame(self).map_or_default(|frames| frames.ranges()))
    }

    /// The start of the entry of [`Elf::function_ranges`] that holds `address`.
    pub fn function_start(&self, address: FileAddress) -> Option<FileAddress> {
        covering(self.function_ranges(), address.0, |range| range.start.0..range.end.0).map(|range| range.start)
    }

    /// The call frame information, flattened for the agent's stack walker.
    pub fn unwind_table(&self) -> Vec<Row> {
        x86_64::unwind_table(self)
    }

    /// Whether `range` is non-empty and inside one executable segment. Linkers leave records of discarded code
    /// behind at address zero, where the ELF header is.
    pub(crate) fn holds_code(&self, range: &Range<u64>) -> bool {
        let inside = |segment: &Segment| {
            segment.executable
                && segment.address.0 <= range.start
                && range.end - segment.address.0 <= segment.memory_size
        };
        range.start != 0 && range.start < range.end && self.segments.iter().any(inside)
    }

    pub(crate) fn program_headers(&self) -> &[ProgramHeader64<LE>] {
        program_headers(self.data()).unwrap_or_default()
    }

    /// The value of an entry of the dynamic segment.
    pub(crate) fn dynamic(&self, tag: DynamicTag) -> Option<u64> {
        let entries = self.program_headers().iter().find_map(|header| header.dynamic(LE, self.data()).ok()?)?;
        let mut entries = entries.iter().take_while(|entry| entry.tag(LE) != elf::DT_NULL);
        Some(entries.find(|entry| entry.tag(LE) == tag)?.val(LE))
    }

    fn note<'a>(&'a self, owner: &[u8], kind: NoteType) -> Option<&'a [u8]> {
        let search = |notes: object::Result<Option<NoteIterator<'a, Header>>>| {
            let mut notes = notes.ok()??.map_while(Result::ok);
            Some(notes.find(|note| note.name() == owner && note.n_type(LE) == kind)?.desc())
        };
        // Sections come first: the program headers of a separate debug file may describe the stripped file.
        let in_section = self.sections().iter().find_map(|header| search(header.notes(LE, self.data())));
        in_section.or_else(|| self.program_headers().iter().find_map(|header| search(header.notes(LE, self.data()))))
    }
}

fn program_headers(data: &[u8]) -> object::Result<&[ProgramHeader64<LE>]> {
    let header = Header::parse(data)?;
    header.program_headers(header.endian()?, data)
}
