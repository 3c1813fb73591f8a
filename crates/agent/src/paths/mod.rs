//! Gives each thread the [memory that clones count in](layout::paths).

mod counted;
pub mod redirect;
mod schedule;
mod targets;
mod timed;

pub use counted::take_turn;
pub use targets::record_target;
pub use timed::{Timed, burst_goes_on, on_tick};

use crate::link::Link;
use crate::process::footprint;
use crate::sys::{self, DONT_DUMP};
use crate::x86_64;
use crate::x86_64::numbers::{MADVISE, MMAP, SHMAT};
use core::cell::Cell;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use layout::channel::Question;
use layout::pacing::{GATE, LANES, Pacing, lane};
use layout::paths::{ABOVE, BELOW, COUNTER_BYTES};

/// The base that [`begin_process`] reserved, until the first thread takes it.
static FIRST: AtomicUsize = AtomicUsize::new(0);

/// Makes sure that clones can run, before any is installed. If they cannot, the process must be left alone.
pub fn begin_process(link: Link) -> bool {
    if link.published.counts_paths.load(Relaxed) == 0 {
        return true;
    }
    reserve(link).inspect(|&base| x86_64::set_path_base(base)).map(|base| FIRST.store(base, Relaxed)).is_some()
}

fn reserve(link: Link) -> Option<usize> {
    const NO_HUGE_PAGES: usize = 15;
    let start = footprint::take(BELOW + ABOVE, || sys::map(0, BELOW + ABOVE));
    let start = start.inspect_err(|&errno| link.report(Question::NoPathMemory, errno)).ok()?;
    for advice in [NO_HUGE_PAGES, DONT_DUMP] {
        // SAFETY: the mapping is the agent's.
        unsafe { sys::call(MADVISE, [start, BELOW + ABOVE, advice]) };
    }
    Some(start + BELOW)
}

/// Adds to the calling thread's counter at `offset` from its base.
fn tally(offset: isize, amount: u64) {
    x86_64::paths::store(offset, x86_64::paths::load(offset).wrapping_add(amount));
}

/// One thread's base, or zero. It stays with the [`Thread`](crate::thread::Thread) when that is reused.
pub struct Memory(Cell<usize>);

impl Memory {
    /// Makes it the calling thread's. A forked child keeps its parent's sums and gets counters of its own.
    /// A thread for which there is no room shares its creator's memory, which can only spoil counts.
    pub fn begin(&self, link: Link, new_process: bool) {
        let is_new = self.0.get() == 0;
        if is_new {
            let Some(base) = Some(FIRST.swap(0, Relaxed)).filter(|&base| base != 0).or_else(|| reserve(link)) else {
                return;
            };
            self.0.set(base);
        }
        if is_new || new_process {
            replace_counters(link, self.0.get() - COUNTER_BYTES);
        }
        x86_64::set_path_base(self.0.get());
        counted::set(Pacing::default());
        x86_64::paths::store(GATE as isize, 0);
    }

    /// Whether the thread does not share its creator's.
    fn is_own(&self) -> bool {
        self.0.get() != 0
    }

    /// Ends the thread's timed burst, from any thread.
    pub fn shut_gate(&self) {
        for offset in core::iter::once(GATE).chain((0..LANES).map(lane)).filter(|_| self.is_own()) {
            // SAFETY: the word is in this memory, and any value is sound there.
            unsafe { AtomicUsize::from_ptr(self.0.get().wrapping_add_signed(offset as isize) as _) }.store(0, Relaxed);
        }
    }

    /// Lets go of the memory of a thread that was not forked along.
    pub fn release(&self) {
        if let base @ 1.. = self.0.take() {
            // SAFETY: no thread of this process has that base.
            unsafe { sys::unmap(base - BELOW, BELOW + ABOVE) };
            footprint::give_back(BELOW + ABOVE);
        }
    }

    /// Where it is.
    pub fn mapping(&self) -> core::ops::Range<usize> {
        if self.is_own() { self.0.get() - BELOW..self.0.get() + ABOVE } else { 0..0 }
    }
}

/// Maps counters at `address`. Without an answer from `record`, they are private.
fn replace_counters(link: Link, address: usize) {
    const REPLACE: usize = 0o40000;
    const PRIVATE_FIXED_ANONYMOUS_UNRESERVED: usize = 0x4032;
    // SAFETY: these addresses are the agent's, and each call swaps what is mapped there in one step.
    unsafe {
        let replace =
            |number, arguments| footprint::unlocked(COUNTER_BYTES, || sys::checked(sys::call(number, arguments)));
        if link.counter_memory(|id| replace(SHMAT, [id, address, REPLACE, 0, 0])).is_none() {
            let _ = replace(
                MMAP,
                [address, COUNTER_BYTES, sys::READ_WRITE, PRIVATE_FIXED_ANONYMOUS_UNRESERVED, usize::MAX],
            );
        }
        sys::call(MADVISE, [address, COUNTER_BYTES, DONT_DUMP]);
    }
}
