//! A perf event of the calling thread. Its mapping keeps it alive, so it needs no descriptor.

use super::Slot;
use crate::sys::{self, Descriptor};
use crate::x86_64::numbers::{MMAP, PERF_EVENT_OPEN};
use core::cell::Cell;
use core::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};
use layout::work::Scaled;
use layout::x86_64::PAGE;

/// The header, and the smallest ring.
const BYTES: usize = 2 * PAGE as usize;

/// `struct perf_event_mmap_page`
#[repr(C)]
pub struct Page {
    _versions: [u32; 2],
    pub lock: AtomicU32,
    pub index: AtomicU32,
    pub offset: AtomicU64,
    pub time_enabled: AtomicU64,
    pub time_running: AtomicU64,
    pub capabilities: AtomicU64,
    pub width: AtomicU16,
    pub time_shift: AtomicU16,
    pub time_mult: AtomicU32,
    pub time_offset: AtomicU64,
    _reserved: [u64; 120],
    pub data_head: AtomicU64,
}

pub struct Event {
    page: Cell<usize>,
    pub(super) scaled: Cell<Scaled>,
}

impl Event {
    pub fn close(&self) {
        if let page @ 1.. = self.page.take() {
            // SAFETY: only this thread read it.
            unsafe { sys::unmap(page, BYTES) };
        }
    }
}

impl Slot {
    pub(super) fn event(self) -> &'static Event {
        &self.thread.work.events[self.index]
    }

    /// Whatever the slot held belongs to the parent of a fork, which leaves no mapping of it to the child.
    pub(super) fn open_event(self) -> Result<(), isize> {
        const CLOSE_ON_EXEC: usize = 8;
        const SHARED: usize = 1;
        let (event, attributes) = (self.event(), &self.context.settings.counters[self.index].attributes);
        event.page.set(0);
        event.scaled.take();
        // SAFETY: the attributes state their size, and the kernel picks a free address.
        unsafe {
            let arguments = [attributes.as_ptr() as usize, 0, usize::MAX, usize::MAX, CLOSE_ON_EXEC];
            let descriptor = Descriptor(sys::checked(sys::call(PERF_EVENT_OPEN, arguments))?);
            event.page.set(sys::checked(sys::call(MMAP, [0, BYTES, sys::READ, SHARED, descriptor.0, 0]))?);
        }
        Ok(())
    }

    pub(super) fn page(self) -> Result<&'static Page, isize> {
        // SAFETY: it is zero or mapped until the thread ends.
        unsafe { (self.event().page.get() as *const Page).as_ref() }.ok_or(sys::EINVAL)
    }
}
