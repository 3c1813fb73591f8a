//! Finds the frame description entries (FDEs) of `.eh_frame` and `.debug_frame`.

use crate::Elf;
use gimli::{BaseAddresses, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, LittleEndian, UnwindOffset, UnwindSection};
use layout::FileAddress;
use object::LittleEndian as LE;
use object::read::elf::ProgramHeader;
use std::ops::Range;

pub(crate) type Slice<'a> = gimli::EndianSlice<'a, LittleEndian>;
pub(crate) type Cie<'a> = gimli::CommonInformationEntry<Slice<'a>>;
pub(crate) type Fde<'a> = gimli::FrameDescriptionEntry<Slice<'a>>;

/// Where an FDE is, and the code that it covers.
pub(crate) struct Entry {
    pub code: Range<u64>,
    offset: usize,
}

/// A section of call frame information.
pub(crate) struct Frames<'a, S> {
    pub section: S,
    pub bases: BaseAddresses,
    /// Sorted by offset.
    cies: Vec<Cie<'a>>,
    /// Sorted by address, and disjoint.
    pub entries: Vec<Entry>,
}

/// The file's `.eh_frame`.
pub(crate) fn eh_frame(elf: &Elf) -> Option<Frames<'_, EhFrame<Slice<'_>>>> {
    let (address, bytes) = elf.section(".eh_frame").or_else(|| eh_frame_by_segment(elf))?;
    Some(Frames::new(elf, EhFrame::new(bytes, LittleEndian), BaseAddresses::default().set_eh_frame(address)))
}

/// `bytes` as the `.debug_frame` of `elf`.
pub(crate) fn debug_frame<'a>(elf: &Elf, bytes: &'a [u8]) -> Frames<'a, DebugFrame<Slice<'a>>> {
    Frames::new(elf, DebugFrame::new(bytes, LittleEndian), BaseAddresses::default())
}

fn eh_frame_by_segment(elf: &Elf) -> Option<(u64, &[u8])> {
    let segment = elf.program_headers().iter().find(|header| header.p_type(LE) == object::elf::PT_GNU_EH_FRAME)?;
    let bases = BaseAddresses::default().set_eh_frame_hdr(segment.p_vaddr(LE));
    let header = EhFrameHdr::new(segment.data(LE, elf.data()).ok()?, LittleEndian).parse(&bases, 8).ok()?;
    let address = header.eh_frame_ptr().direct().ok()?;
    Some((address, elf.bytes_from(FileAddress(address))?))
}

impl<'a, S: UnwindSection<Slice<'a>>> Frames<'a, S> {
    fn new(elf: &Elf, section: S, bases: BaseAddresses) -> Self {
        let (mut cies, mut entries) = (Vec::new(), Vec::new());
        let mut records = section.entries(&bases);
        while let Ok(Some(record)) = records.next() {
            match record {
                CieOrFde::Cie(cie) => cies.push(cie),
                CieOrFde::Fde(partial) => {
                    let Ok(fde) = partial.parse(|section, bases, at| cie_at(&cies, section, bases, at)) else {
                        continue;
                    };
                    let code = fde.initial_address()..fde.end_address();
                    if elf.holds_code(&code) {
                        entries.push(Entry { code, offset: fde.offset() });
                    }
                }
            }
        }
        entries.sort_by_key(|entry| entry.code.start);
        entries.dedup_by(|later, earlier| later.code.start < earlier.code.end);
        Self { section, bases, cies, entries }
    }

    pub fn fde(&self, entry: &Entry) -> gimli::Result<Fde<'a>> {
        let cie = |section: &S, bases: &BaseAddresses, at| cie_at(&self.cies, section, bases, at);
        self.section.fde_from_offset(&self.bases, entry.offset.into(), cie)
    }

    pub fn ranges(&self) -> Vec<Range<FileAddress>> {
        self.entries.iter().map(|entry| FileAddress(entry.code.start)..FileAddress(entry.code.end)).collect()
    }
}

fn cie_at<'a, S: UnwindSection<Slice<'a>>>(
    parsed: &[Cie<'a>],
    section: &S,
    bases: &BaseAddresses,
    offset: S::Offset,
) -> gimli::Result<Cie<'a>> {
    match parsed.binary_search_by_key(&UnwindOffset::into(offset), Cie::offset) {
        Ok(index) => Ok(parsed[index].clone()),
        Err(_) => section.cie_from_offset(bases, offset),
    }
}
