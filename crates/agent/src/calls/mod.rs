//! Times calls between modules. Generated stubs count them, and come here only for those that are sampled.

mod account;
pub mod enter;
pub mod frames;
pub mod leave;
mod pace;
mod tallies;

use crate::descheduling::Descheduling;
use crate::link::Link;
use crate::thread::Thread;
use crate::x86_64::locals;
use core::cell::Cell;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use frames::{Frame, Pool};
use layout::Stage;
use layout::calls::{Block, Settings};
use layout::stopwatch::Stopwatch;

/// The address of [`Settings::tick`], for the assembly.
pub static TICK: AtomicUsize = AtomicUsize::new(0);

/// One thread's private state.
pub struct Calls {
    pub frames: Pool,
    pub clock: Descheduling,
    /// The innermost timed call that is open.
    top: Cell<Option<&'static Frame>>,
    /// The time spent in this module, which is taken off the calls around it.
    overhead: Cell<f64>,
    /// What timing a function that does nothing reads, and its last reading.
    empty_ns: Cell<f64>,
    last_empty_ns: Cell<f64>,
    /// The process's serial time at the last reading.
    serial: Cell<f64>,
    /// When the last watched call that stalled ended, and its time running and away.
    last_stall: Cell<(f64, [f64; 2])>,
    /// How many functions are past their first bursts.
    hot_functions: Cell<u32>,
    random: Cell<u64>,
}

/// What the calling thread works with.
#[derive(Clone, Copy)]
struct Context {
    link: Link,
    settings: &'static Settings,
    stopwatch: &'static Stopwatch,
    thread: &'static Thread,
    calls: &'static Calls,
    block: &'static Block,
}

impl Context {
    #[inline]
    fn of(link: Link, thread: &'static Thread) -> Option<Self> {
        let (settings, stopwatch) = (&link.published.calls, &link.published.stopwatch);
        // SAFETY: when calls are profiled, a thread's counter memory is a block.
        let block =
            settings.enabled.load(Relaxed).then(|| unsafe { (locals().counters.get() as *const Block).as_ref() });
        Some(Self { link, settings, stopwatch, thread, calls: &thread.calls, block: block?? })
    }

    #[inline]
    fn current() -> Option<Self> {
        let link = Link::get()?;
        Self::of(link, Thread::current(link)?)
    }

    fn is_measuring(&self) -> bool {
        self.link.published.stage() == Stage::Measuring
    }
}

/// Sets up a new thread, or the one thread of a new process.
pub fn begin(link: Link, thread: &'static Thread, new_process: bool) {
    let Some(context) = Context::of(link, thread) else { return };
    TICK.store(context.settings.tick.as_ptr() as usize, Relaxed);
    context.calls.top.set(None);
    context.calls.random.set(layout::x86_64::cycles() | 1);
    crate::x86_64::calls::with_own_arithmetic(|| context.open_account(new_process));
}

/// Closes the account of a thread that ends.
pub fn end(link: Link, thread: &'static Thread) {
    if let Some(context) = Context::of(link, thread) {
        crate::x86_64::calls::with_own_arithmetic(|| context.close_account());
    }
}
