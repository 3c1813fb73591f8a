//! What the program adds to with a marker, or its allocator with a probe.

use super::{Counter, Slot};
use core::sync::atomic::Ordering::Relaxed;

pub struct Amount;

impl Counter for Amount {
    fn read(&self, slot: Slot) -> Result<u64, isize> {
        Ok(slot.context.block.amounts[slot.index].load(Relaxed))
    }
}
