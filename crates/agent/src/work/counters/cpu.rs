//! The time that the thread has run, in the program and in the kernel.

use super::{Counter, Slot};
use crate::clock::ThreadClock;
use crate::sys;

pub struct Cpu;

impl Counter for Cpu {
    fn read(&self, _: Slot) -> Result<u64, isize> {
        // A thread that asks has run. Only a seccomp filter can refuse it an answer.
        Some(ThreadClock::Running.read()).filter(|&ns| ns > 0).ok_or(sys::EPERM)
    }
}
