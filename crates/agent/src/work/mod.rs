//! Measures work items: the calls of probed functions, and the spans of markers.

mod counters;
pub mod functions;
mod items;
pub mod markers;
mod tallies;

use crate::link::Link;
use crate::sys;
use crate::thread::Thread;
use crate::x86_64::locals;
use crate::x86_64::numbers::GETPID;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use layout::work::{Block, COUNTERS, Settings};

/// One thread's private state. Zeroes are a valid first state.
pub(crate) struct Work {
    calls: functions::Calls,
    events: [counters::Event; COUNTERS],
}

/// What the calling thread works with.
#[derive(Clone, Copy)]
struct Context {
    link: Link,
    settings: &'static Settings,
    block: &'static Block,
}

impl Context {
    #[inline]
    fn current() -> Option<Self> {
        Self::of(Link::get()?)
    }

    /// See [`Link::for_counting`].
    fn for_counting() -> Option<Self> {
        Self::of(Link::for_counting()?)
    }

    #[inline]
    fn of(link: Link) -> Option<Self> {
        // SAFETY: as just checked.
        link.published.work.enabled.load(Relaxed).then(|| unsafe { Self::in_work_run(link) })?
    }

    /// # Safety
    /// The run must measure work. A thread's counter memory is then a block.
    #[inline(always)]
    unsafe fn in_work_run(link: Link) -> Option<Self> {
        // SAFETY: as the caller vouches.
        let block = unsafe { (locals().counters.get() as *const Block).as_ref()? };
        Some(Self { link, settings: &link.published.work, block })
    }
}

/// Adds to a word that only this thread writes, where no signal handler does.
#[inline]
fn add(word: &AtomicU64, amount: u64) {
    word.store(word.load(Relaxed).wrapping_add(amount), Relaxed);
}

/// Sets up a new thread, or the one thread of a new process.
pub(crate) fn begin(thread: &'static Thread) {
    let Some(context) = Context::current() else { return };
    let block = context.block;
    // What a dead process left open has its frames in that process.
    block.open().iter().for_each(|item| item.frame.store(0, Relaxed));
    context.leave_from(0);
    block.busy.store(0, Relaxed);
    block.serial.store(u64::from(thread.number.get()) << 44, Relaxed);
    block.threads.fetch_add(1, Relaxed);
    block.pid.store(sys::id(GETPID), Relaxed);
    block.tid.store(thread.tid.get(), Relaxed);
    context.open_counters(thread);
}

/// Closes the books of a thread that ends.
pub(crate) fn end(thread: &'static Thread) {
    if let Some(context) = Context::current() {
        context.block.last[0].store(context.settings.now(), Relaxed);
        context.leave_from(0);
        thread.work.events.iter().for_each(counters::Event::close);
    }
}
