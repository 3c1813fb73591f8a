//! Copies samples out of the ring, whose writers may be slow, dead or wild.

use super::Owner;
use layout::Location;
use layout::samples::{Activity, CELLS, Ring};
use std::sync::atomic::{Ordering::*, fence};

/// No tick stands for longer, and no wait does, however the numbers were scribbled on.
const LONGEST_NS: u64 = 1 << 48;

/// A copy of a [`Cell`](layout::samples::Cell).
pub struct Raw {
    pub activity: Activity,
    pub site: u64,
    pub ns: u64,
    pub kernel_ns: u64,
    pub ran_ns: u64,
    pub thread: u32,
    pub tid: u32,
    pub owner: Owner,
    pub blocks: u32,
    pub frames: Vec<Location>,
}

#[derive(Default)]
pub struct Reader {
    next: u64,
    /// Samples that were being written at the last look. They get one more.
    late: Vec<u64>,
    pub read: u64,
    pub lost: u64,
}

impl Reader {
    pub fn drain(&mut self, ring: &Ring, mut receive: impl FnMut(&Raw)) {
        let begun = ring.begun.load(Acquire);
        let first = self.next.clamp(begun.saturating_sub(CELLS as u64), begun);
        self.lost = self.lost.saturating_add(first.saturating_sub(self.next));
        for number in std::mem::take(&mut self.late).into_iter().chain(first..begun) {
            match copy(ring, number) {
                Some(raw) => {
                    self.read += 1;
                    receive(&raw);
                }
                None if number >= first => self.late.push(number),
                None => self.lost = self.lost.saturating_add(1),
            }
        }
        self.next = begun;
    }
}

fn copy(ring: &Ring, number: u64) -> Option<Raw> {
    let cell = &ring.cells[number as usize % CELLS];
    let is_whole = || cell.sequence.load(Acquire) == number.wrapping_add(1);
    is_whole().then_some(())?;
    let frames = cell.frames.iter().take(cell.depth.load(Relaxed) as usize);
    let raw = Raw {
        activity: Activity::from_number(cell.activity.load(Relaxed))?,
        site: cell.site.load(Relaxed),
        ns: Some(cell.ns.load(Relaxed)).filter(|&ns| ns < LONGEST_NS)?,
        kernel_ns: cell.kernel_ns.load(Relaxed).into(),
        ran_ns: cell.ran_ns.load(Relaxed),
        thread: cell.thread.load(Relaxed),
        tid: cell.tid.load(Relaxed),
        owner: Owner {
            executable: cell.executable.load(Relaxed),
            name: cell.name.each_ref().map(|it| it.load(Relaxed)),
        },
        blocks: cell.blocks.load(Relaxed),
        frames: frames.map(|frame| Location(frame.load(Relaxed))).collect(),
    };
    fence(Acquire);
    is_whole().then_some(raw)
}
