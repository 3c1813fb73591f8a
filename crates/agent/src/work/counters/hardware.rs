//! A perf event that the processor counts, read as perf_event_open(2) describes.

use super::{Counter, Slot};
use crate::sys;
use crate::x86_64::work::performance_counter;
use core::sync::atomic::{Ordering::*, compiler_fence};
use layout::x86_64::cycles;

const CAN_READ_COUNTER: u64 = 1 << 2;
const CAN_TELL_TIME: u64 = 1 << 3;

pub struct Hardware;

impl Counter for Hardware {
    fn open(&self, slot: Slot) -> Result<(), isize> {
        slot.open_event()
    }

    fn read(&self, slot: Slot) -> Result<u64, isize> {
        let page = slot.page()?;
        let reading = loop {
            let sequence = page.lock.load(Relaxed);
            compiler_fence(SeqCst);
            let capabilities = page.capabilities.load(Relaxed);
            (capabilities & CAN_READ_COUNTER != 0).ok_or(sys::EOPNOTSUPP)?;
            let [mut count, mut wanted, mut counted] =
                [&page.offset, &page.time_enabled, &page.time_running].map(|field| field.load(Relaxed));
            let scaled = u128::from(cycles()) * u128::from(page.time_mult.load(Relaxed));
            let since = (scaled >> (page.time_shift.load(Relaxed) % 64)) as u64;
            let since = since.wrapping_add(page.time_offset.load(Relaxed));
            let since = if capabilities & CAN_TELL_TIME != 0 { since } else { 0 };
            wanted = wanted.wrapping_add(since);
            if let Some(register) = page.index.load(Relaxed).checked_sub(1) {
                let unused = 64u32.wrapping_sub(page.width.load(Relaxed).into());
                // SAFETY: the kernel has just said that the thread may read that register.
                let value = unsafe { performance_counter(register) } as i64;
                count = count.wrapping_add_signed(value.wrapping_shl(unused).wrapping_shr(unused));
                counted = counted.wrapping_add(since);
            }
            compiler_fence(SeqCst);
            if page.lock.load(Relaxed) == sequence {
                break [count, wanted, counted];
            }
        };
        let scaled = slot.event().scaled.get().after(reading);
        slot.event().scaled.set(scaled);
        if scaled.multiplexed {
            slot.context.block.multiplexed[slot.index].store(1, Relaxed);
        }
        Ok(scaled.value)
    }
}
