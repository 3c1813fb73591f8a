//! The sections of an ELF file, which may be absent, damaged or compressed.

use crate::elf::{Elf, Header};
use crate::sys::Shared;
use object::LittleEndian as LE;
use object::elf::{self, CompressionType, SectionHeader64};
use object::read::elf::{CompressionHeader, FileHeader, SectionHeader, SectionTable};
use std::borrow::Cow;
use std::sync::Arc;

/// A section's contents, with shared ownership.
pub(crate) type Reader = gimli::EndianReader<gimli::LittleEndian, Shared>;

/// Deflate cannot expand more than this, and no real DWARF does under zstd. It keeps a damaged size from
/// becoming a huge allocation.
const GREATEST_EXPANSION: usize = 1032;

/// A section whose contents cannot be had.
#[derive(Debug, thiserror::Error)]
#[error("section {0} is damaged")]
pub(crate) struct Damaged(String);

impl Elf {
    /// The section table, empty if it is missing or damaged: a program runs without one.
    pub(crate) fn sections(&self) -> SectionTable<'_, Header> {
        Header::parse(self.data()).and_then(|header| header.sections(LE, self.data())).unwrap_or_default()
    }

    pub(crate) fn section_header(&self, name: &str) -> Option<&SectionHeader64<LE>> {
        Some(self.sections().section_by_name(LE, name.as_bytes())?.1)
    }

    /// Whether it was linked with `--emit-relocs`.
    pub fn keeps_relocations(&self) -> bool {
        self.section_header(".rela.text").is_some()
    }

    /// The address and bytes of a section that is never compressed, unless it is absent or empty.
    pub(crate) fn section(&self, name: &str) -> Option<(u64, &[u8])> {
        let header = self.section_header(name)?;
        Some((header.sh_addr(LE), header.data(LE, self.data()).ok().filter(|bytes| !bytes.is_empty())?))
    }

    /// The decompressed contents of a `.debug_` section, empty if there is none.
    pub(crate) fn debug_section(&self, name: &str) -> Result<Cow<'_, [u8]>, Damaged> {
        let contents = if let Some(header) = self.section_header(name) {
            self.contents(header)
        } else if let Some((_, bytes)) = self.section(&name.replacen('.', ".z", 1)) {
            inflate_zdebug(bytes).map(Cow::Owned)
        } else {
            Some(Cow::default())
        };
        contents.ok_or_else(|| Damaged(name.into()))
    }

    /// A reader of `contents`, which if borrowed are part of this file.
    pub(crate) fn share(self: &Arc<Self>, contents: Cow<[u8]>) -> Reader {
        match contents {
            Cow::Borrowed(part) => {
                let start = part.first().and_then(|first| self.data().element_offset(first)).unwrap_or(0);
                Reader::new(Shared::File(self.clone()), gimli::LittleEndian).range(start..start + part.len())
            }
            Cow::Owned(bytes) => Reader::new(Shared::Decompressed(bytes.into()), gimli::LittleEndian),
        }
    }

    /// Whether the file has units of debug information of its own.
    pub(crate) fn has_dwarf(&self) -> bool {
        self.section(".debug_info").or_else(|| self.section(".zdebug_info")).is_some()
    }

    fn contents(&self, header: &SectionHeader64<LE>) -> Option<Cow<'_, [u8]>> {
        let bytes = header.data(LE, self.data()).ok()?;
        let Some((compression, ..)) = header.compression(LE, self.data()).ok()? else {
            return Some(Cow::Borrowed(bytes));
        };
        decompress(compression.ch_type(LE), bytes.get(size_of_val(compression)..)?, compression.ch_size(LE) as usize)
            .map(Cow::Owned)
    }
}

fn inflate_zdebug(bytes: &[u8]) -> Option<Vec<u8>> {
    let (size, packed) = bytes.strip_prefix(b"ZLIB")?.split_first_chunk()?;
    decompress(elf::ELFCOMPRESS_ZLIB, packed, usize::from_be_bytes(*size))
}

fn decompress(format: CompressionType, packed: &[u8], size: usize) -> Option<Vec<u8>> {
    if size / GREATEST_EXPANSION > packed.len() {
        return None;
    }
    Vec::<u8>::new().try_reserve_exact(size).ok()?;
    let mut plain = vec![0; size];
    let written = match format {
        elf::ELFCOMPRESS_ZLIB => libdeflater::Decompressor::new().zlib_decompress(packed, &mut plain).ok()?,
        elf::ELFCOMPRESS_ZSTD => zstd::bulk::decompress_to_buffer(packed, &mut plain).ok()?,
        _ => return None,
    };
    (written == size).then_some(plain)
}
