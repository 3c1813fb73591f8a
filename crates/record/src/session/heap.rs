//! Appends tables and code to the published segment.

use crate::sys::segment::Segment;
use anyhow::{Result, ensure};
use layout::Published;
use layout::heap::{Plain, Span, bytes_of};
use std::sync::Arc;

/// The size of the published segment. It takes address space in the program, so it yields to `ulimit -v`.
/// Clones need more room.
pub fn capacity(has_clones: bool) -> usize {
    (crate::limits::address_space() / 16).clamp(8 << 20, if has_clones { 1 << 30 } else { 192 << 20 })
}

pub struct Heap {
    segment: Arc<Segment>,
    used: usize,
}

impl Heap {
    pub fn new(segment: Arc<Segment>) -> Self {
        Self { segment, used: size_of::<Published>() }
    }

    fn reserve(&mut self, bytes: usize, alignment: usize) -> Result<usize> {
        let (offset, capacity) = (self.used.next_multiple_of(alignment), self.segment.bytes());
        let end = (offset + bytes).next_multiple_of(alignment);
        ensure!(end <= capacity, "the {} MiB for tables and code are used up", capacity >> 20);
        self.used = end;
        Ok(offset)
    }

    pub fn store<T: Plain>(&mut self, items: &[T]) -> Result<Span<T>> {
        let offset = self.reserve(size_of_val(items), 16)?;
        self.segment.write(offset, bytes_of(items));
        Ok(Span::new(offset as u32, items.len() as u32))
    }

    /// Leaves room for `bytes`, on pages of their own.
    pub fn reserve_pages(&mut self, bytes: usize) -> Result<Span<u8>> {
        Ok(Span::new(self.reserve(bytes, layout::x86_64::PAGE as usize)? as u32, bytes as u32))
    }

    /// Writes `bytes` to the `room` that was left for them.
    pub fn fill(&self, room: Span<u8>, bytes: &[u8]) {
        self.segment.write(room.offset as usize, bytes);
    }
}
