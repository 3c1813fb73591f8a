//! The time that the thread has been off its core, blocked or preempted.

use super::{Counter, Slot};
use crate::x86_64::calls::with_own_arithmetic;

pub struct Descheduled;

impl Counter for Descheduled {
    fn open(&self, slot: Slot) -> Result<(), isize> {
        with_own_arithmetic(|| slot.thread.calls.clock.begin(&slot.context.link.published.stopwatch));
        super::cpu::Cpu.read(slot).map(drop)
    }

    fn read(&self, slot: Slot) -> Result<u64, isize> {
        let (stopwatch, mut ns) = (&slot.context.link.published.stopwatch, 0);
        with_own_arithmetic(|| {
            let reading = slot.thread.calls.clock.read(stopwatch, stopwatch.now());
            ns = (reading.preempted + reading.asleep) as u64;
        });
        Ok(ns)
    }
}
