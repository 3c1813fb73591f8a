//! The memory in which threads count. `record` maps it too, so the counts outlive `_exit`, a crash and SIGKILL.

use super::locked;
use crate::sys::segment::Segment;
use std::collections::BTreeSet;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// One segment per block. A process reuses the blocks of its finished threads itself. Those of a finished process
/// are given out again, counts and all.
pub struct Pool {
    bytes: usize,
    blocks: Mutex<Vec<Block>>,
}

/// The indices and values of counters at one time, apart for each launcher, whose counts may yet be dropped.
#[derive(Default)]
pub struct Snapshot(pub(super) Vec<(Option<u32>, Sums)>);

type Sums = Vec<(usize, u64)>;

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

    /// Whose blocks there are: launchers, and `None` for all other programs.
    pub fn owners(&self) -> BTreeSet<Option<u32>> {
        locked(&self.blocks).iter().map(|block| block.launcher).collect()
    }

    pub fn sparse_sums(&self, wanted: impl Fn(Option<u32>) -> bool, words: usize) -> Sums {
        let mut sums = Vec::new();
        for segment in self.segments(wanted) {
            for page in segment.touched_words(words) {
                let counts = segment.words()[page.clone()].iter().map(|count| count.load(Relaxed));
                page.zip(counts).filter(|&(_, count)| count != 0).for_each(|count| sums.push(count));
            }
            sums.sort_by_key(|&(index, _)| index);
            sums.dedup_by(|more, sum| (more.0 == sum.0).then(|| sum.1 = more.1.saturating_add(sum.1)).is_some());
        }
        sums
    }

    pub fn visit(&self, wanted: impl Fn(Option<u32>) -> bool, mut visit: impl FnMut(&[AtomicU64])) {
        self.segments(wanted).iter().for_each(|segment| visit(segment.words()));
    }

    /// Those of the `wanted` owners. They are read without the lock, for which a new thread of the
    /// program would have to wait.
    fn segments(&self, wanted: impl Fn(Option<u32>) -> bool) -> Vec<Arc<Segment>> {
        let blocks = locked(&self.blocks);
        blocks.iter().filter(|block| wanted(block.launcher)).map(|block| block.segment.clone()).collect()
    }
}
