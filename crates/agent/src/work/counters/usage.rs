//! Page faults and context switches, which the kernel counts for every thread.

use super::{Counter, Slot};
use crate::sys;

pub struct PageFaults;

impl Counter for PageFaults {
    fn read(&self, _: Slot) -> Result<u64, isize> {
        sys::thread_usage().map(|usage| usage.faults.iter().sum())
    }
}

pub struct Switches;

impl Counter for Switches {
    fn read(&self, _: Slot) -> Result<u64, isize> {
        sys::thread_usage().map(|usage| usage.switches.iter().sum())
    }
}
