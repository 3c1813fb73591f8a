//! A perf event that the kernel counts. Each one writes an empty sample to a ring that overwrites itself, so the
//! ring's head tells the count without a system call.

use super::{Counter, Slot};
use core::sync::atomic::Ordering::Relaxed;

const SAMPLE_BYTES: u64 = 8;

pub struct Software;

impl Counter for Software {
    fn open(&self, slot: Slot) -> Result<(), isize> {
        slot.open_event()
    }

    fn read(&self, slot: Slot) -> Result<u64, isize> {
        Ok(slot.page()?.data_head.load(Relaxed) / SAMPLE_BYTES)
    }
}
