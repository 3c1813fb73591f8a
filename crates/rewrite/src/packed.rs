//! All that is made of one file as one block of bytes, which an agent can use in place and a cache can keep.
//! Only the build that packed a block can read it.
//!
//! The block holds the arrays, then its [`Contents`], and then where those start.

use crate::{CountedModule, Counting, Island, Skipped};
use layout::heap::{Module, Plain, Span, bytes_of};
use layout::x86_64::unwind::Row;
use serde::{Deserialize, Serialize};

/// What a block holds.
#[derive(Debug, Serialize, Deserialize)]
pub struct Contents {
    /// The offset and the number of items of each array.
    arrays: [(u32, u32); 9],
    eh_frame_hdr: u32,
    /// The system calls that could not be hooked.
    pub unhooked: Vec<Skipped>,
    /// What its path counters mean.
    pub counted: CountedModule,
}

fn append<T: Plain>(block: &mut Vec<u8>, items: &[T]) -> (u32, u32) {
    let offset = block.len().next_multiple_of(16);
    block.resize(offset, 0);
    block.extend_from_slice(bytes_of(items));
    (offset as u32, items.len() as u32)
}

/// Packs `island`, with the module's own call frame information.
pub fn pack(island: Island, counting: Counting, rows: &[Row], unhooked: Vec<Skipped>) -> Vec<u8> {
    let mut block = if island.is_unused() { Vec::new() } else { island.bytes };
    let arrays = [
        (0, block.len() as u32),
        append(&mut block, &island.fixups),
        append(&mut block, &island.patches),
        append(&mut block, &island.origins),
        append(&mut block, &island.crossings),
        append(&mut block, &counting.references),
        append(&mut block, rows),
        append(&mut block, &island.exits),
        append(&mut block, &counting.graphs),
    ];
    let end = block.len() as u64;
    let contents = Contents { arrays, eh_frame_hdr: island.eh_frame_hdr, unhooked, counted: counting.module };
    postcard::to_extend(&contents, &mut block).expect("it is plain data");
    block.extend(end.to_le_bytes());
    block
}

impl Contents {
    /// Those of `block`, unless it is something else.
    pub fn of(block: &[u8]) -> Option<Self> {
        let (block, start) = block.split_last_chunk()?;
        postcard::from_bytes(block.get(u64::from_le_bytes(*start) as usize..)?).ok()
    }

    fn span<T>(&self, array: usize, start: u32) -> Span<T> {
        Span::new(start + self.arrays[array].0, self.arrays[array].1)
    }

    /// Where the agent finds the arrays of a block that is at `start` in the heap.
    pub fn describe(&self, start: u32) -> Module {
        Module {
            eh_frame_hdr: self.eh_frame_hdr,
            island: self.span(0, start),
            fixups: self.span(1, start),
            patches: self.span(2, start),
            origins: self.span(3, start),
            crossings: self.span(4, start),
            references: self.span(5, start),
            rows: self.span(6, start),
            exits: self.span(7, start),
            ..Module::default()
        }
    }

    /// The part of `block` that [`CountedFunction::decode`](crate::CountedFunction::decode) needs.
    pub fn graphs<'a>(&self, block: &'a [u8]) -> &'a [u8] {
        &block[self.arrays[8].0 as usize..]
    }
}
