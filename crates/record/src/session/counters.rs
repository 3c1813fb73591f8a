//! The memory in which threads count. `record` maps it too, so the counts outlive `_exit`, a crash and SIGKILL.

use super::locked;
use crate::sys::segment::Segment;
use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// One segment per block. A process reuses the blocks of its finished threads itself. Those of a finished process
/// are given out again, counts and all.
pub struct Pool {
    bytes: usize,
    blocks: Mutex<Vec<Block>>,
}

struct Block {
    segment: Arc<Segment>,
    /// The process that asked for it last.
    given_to: u32,
    /// The launcher whose threads count in it, by its module's number. Those counts may be dropped, so they never mix.
    launcher: Option<u32>,
}

impl Pool {
    pub fn new(bytes: usize) -> Self {
        Self { bytes, blocks: Mutex::default() }
    }

    /// The id of a block that nobody uses, for process `pid` of `group`.
    pub fn give(&self, pid: u32, group: Option<u32>, launcher: Option<u32>) -> io::Result<i32> {
        let mut blocks = locked(&self.blocks);
        // A block that was just given out is not attached yet, but its process still lives.
        let lives = |pid: u32| std::fs::exists(format!("/proc/{pid}")).unwrap_or(true);
        let is_free = |block: &Block| block.given_to != pid && block.segment.users() == 0 && !lives(block.given_to);
        let free = blocks.iter().position(|block| block.launcher == launcher && is_free(block));
        let alike = blocks.iter().filter(|block| block.launcher == launcher).count();
        let has_room = (blocks.len() + 1) * self.bytes <= crate::limits::address_space() / 2;
        let segment = match free.filter(|_| alike >= layout::channel::SEPARATE_THREADS || !has_room) {
            Some(index) => blocks.swap_remove(index).segment,
            None if !has_room => return Err(io::ErrorKind::OutOfMemory.into()),
            None => Segment::new(self.bytes, true)?.into(),
        };
        group.inspect(|&group| segment.admit(group));
        let id = segment.id();
        blocks.push(Block { segment, given_to: pid, launcher });
        Ok(id)
    }

    pub fn sparse_sums(&self, wanted: impl Fn(u32) -> bool, words: usize) -> Vec<(usize, u64)> {
        let mut sums = BTreeMap::<usize, u64>::new();
        for segment in self.segments(wanted) {
            for index in segment.touched_words(words).into_iter().flatten() {
                let count = segment.words()[index].load(Relaxed);
                if count != 0 {
                    sums.entry(index).and_modify(|sum| *sum = sum.saturating_add(count)).or_insert(count);
                }
            }
        }
        sums.into_iter().collect()
    }

    pub fn visit(&self, wanted: impl Fn(u32) -> bool, mut visit: impl FnMut(&[AtomicU64])) {
        self.segments(wanted).iter().for_each(|segment| visit(segment.words()));
    }

    /// Those of no launcher, or of a `wanted` one. They are read without the lock, for which a new thread of the
    /// program would have to wait.
    fn segments(&self, wanted: impl Fn(u32) -> bool) -> Vec<Arc<Segment>> {
        let blocks = locked(&self.blocks);
        blocks.iter().filter(|block| block.launcher.is_none_or(&wanted)).map(|block| block.segment.clone()).collect()
    }
}
