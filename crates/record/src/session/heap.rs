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

    pub fn store<T: Plain>(&mut self, items: &[T]) -> Result<Span<T>> {
        let (offset, bytes) = (self.used.next_multiple_of(16), bytes_of(items));
        let capacity = self.segment.bytes();
        ensure!(offset + bytes.len() <= capacity, "the {} MiB for tables and code are used up", capacity >> 20);
        self.segment.write(offset, bytes);
        self.used = offset + bytes.len();
        Ok(Span::new(offset as u32, items.len() as u32))
    }
}
