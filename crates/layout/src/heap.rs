//! Tables and code that `record` appends to the published segment and never changes.
#![allow(unsafe_code)]

use crate::crossing::Crossing;
use crate::island::{Exit, Fixup, Origin, Patch};
use crate::x86_64::unwind::Row;
use core::marker::PhantomData;

/// A type that can be stored in the heap.
///
/// # Safety
/// It has no padding, no pointers and an alignment of at most 8.
pub unsafe trait Plain: Copy {}

macro_rules! plain {
    ($($record:ty),*) => {
        // SAFETY: each is `repr(C)` and made of integers, with its gaps filled by named fields.
        $(unsafe impl Plain for $record {})*
    };
}
plain!(u8, u32, Row, Fixup, Patch, Origin, Exit, Crossing, Text, Module);

/// The bytes that `items` are stored as.
pub fn bytes_of<T: Plain>(items: &[T]) -> &[u8] {
    // SAFETY: every byte of a `Plain` value is initialised.
    unsafe { core::slice::from_raw_parts(items.as_ptr().cast(), size_of_val(items)) }
}

/// A slice in the heap.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Span<T> {
    /// Bytes from the start of the published segment.
    pub offset: u32,
    /// How many items.
    pub length: u32,
    items: PhantomData<T>,
}

impl<T> Default for Span<T> {
    fn default() -> Self {
        Self::new(0, 0)
    }
}

impl<T> Span<T> {
    /// `length` items at `offset`.
    pub fn new(offset: u32, length: u32) -> Self {
        Self { offset, length, items: PhantomData }
    }

    /// The span as one word, which is zero only if it is empty.
    pub fn to_bits(self) -> u64 {
        u64::from(self.length) << 32 | u64::from(self.offset)
    }

    /// Undoes [`Span::to_bits`].
    pub fn from_bits(bits: u64) -> Self {
        Self::new(bits as u32, (bits >> 32) as u32)
    }
}

/// An executable segment, widened to whole pages.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Text {
    /// Where it starts in the file.
    pub file_offset: u64,
    /// The file address of the file's first page. It lies above all code if that page is not loaded.
    pub header: u64,
    /// Its first file address.
    pub start: u32,
    /// The file address after its last.
    pub end: u32,
}

/// A part of the heap that `record` has left empty, because a file holds the same. Each agent maps that file in its
/// place or, if it cannot, [asks](crate::channel::Question::Fill) for the part to be filled.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Overlay {
    /// It starts on a page, and shares none with other things. It is empty if there is no such file.
    pub part: Span<u8>,
    /// The file's absolute path, with its NUL.
    pub path: Span<u8>,
    /// Its device and inode.
    pub identity: [u64; 2],
}

/// All that the agent needs for one ELF file, in any process.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Module {
    /// What [`Location`](crate::Location)s call it.
    pub number: u32,
    /// Where in `island` its `.eh_frame_hdr` is.
    pub eh_frame_hdr: u32,
    /// Its executable segments, in order. There is at least one.
    pub text: Span<Text>,
    /// Its call frame information.
    pub rows: Span<Row>,
    /// Its [island](crate::island), which is empty if there is nothing to instrument.
    pub island: Span<u8>,
    /// For the island.
    pub fixups: Span<Fixup>,
    /// Sorted by address.
    pub patches: Span<Patch>,
    /// For the island.
    pub origins: Span<Origin>,
    /// For the island.
    pub crossings: Span<Crossing>,
    /// For the island.
    pub exits: Span<Exit>,
    /// Where in the island the 32-bit offsets of path counters are, as if the first were
    /// [`FIRST_PATH`](crate::pacing::FIRST_PATH).
    pub references: Span<u32>,
    /// How many bytes further on its path counters are.
    pub counter_shift: u64,
    /// Where all of these but `text` may be.
    pub overlay: Overlay,
}
