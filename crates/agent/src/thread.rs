//! What the agent keeps for each thread, from its first instruction to its last.

use crate::causal::Causal;
use crate::link::Link;
use crate::process::{footprint, limits, retirement};
use crate::x86_64::locals;
use crate::x86_64::numbers::{GETTID, MADVISE, SHMDT};
use crate::{paths, sys};
use core::cell::Cell;
use core::ops::Range;
use core::sync::atomic::{AtomicBool, AtomicPtr, Ordering::*};
use layout::channel::Question;
use layout::x86_64::PAGE;

/// Handlers of the program that ask for a signal stack and have none run on the agent's, so it is roomy.
const SIGNAL_STACK_BYTES: usize = 256 << 10;

const MAPPING_BYTES: usize = PAGE as usize + SIGNAL_STACK_BYTES + size_of::<Thread>();

/// In [`Locals::thread`](crate::x86_64::Locals): the thread has ended, or there was no memory for it.
const WITHOUT: usize = 1;

/// Every `Thread` that this process ever made. They are reused, never freed.
static ALL: AtomicPtr<Thread> = AtomicPtr::new(core::ptr::null_mut());

/// A flag in a page that the kernel wipes in the child of a fork, however that fork was made.
static NOT_FORKED: AtomicPtr<AtomicBool> = AtomicPtr::new(core::ptr::null_mut());

/// One thread's state. It sits above a guard page and the thread's signal stack. Zeroes are a valid first state.
pub struct Thread {
    next: Cell<*const Thread>,
    in_use: AtomicBool,
    /// No other thread of the run has this number, which is never zero.
    pub number: Cell<u32>,
    pub tid: Cell<u32>,
    /// A `vfork` child is running on this thread's memory, and must leave it as it is.
    pub lent: Cell<bool>,
    /// The signal stack that the program believes it has while it has the agent's.
    pub replaced_stack: Cell<crate::causal::signal::Stack>,
    scratch: Cell<(usize, usize)>,
    /// The address of the thread's counter memory, or zero.
    counters: Cell<usize>,
    pub causal: Causal,
    pub calls: crate::calls::Calls,
    pub paths: paths::Memory,
    pub timed: paths::Timed,
    pub work: crate::work::Work,
}

fn all() -> impl Iterator<Item = &'static Thread> {
    // SAFETY: the list holds only mapped `Thread`s, whose links never change.
    core::iter::successors(unsafe { ALL.load(Acquire).as_ref() }, |thread| unsafe { thread.next.get().as_ref() })
}

/// Where the threads have their memory.
pub fn mappings(link: Link) -> impl Iterator<Item = Range<usize>> {
    let counter_bytes = link.published.thread_counter_bytes.load(Relaxed) as usize;
    all().flat_map(move |thread| {
        let (start, counters) = (thread.signal_stack().start - PAGE as usize, thread.counters.get());
        let counters = if counters == 0 { thread.paths.mapping() } else { counters..counters + counter_bytes };
        [start..start + MAPPING_BYTES, counters, thread.calls.frames.mapping()]
    })
}

fn not_forked() -> Option<&'static AtomicBool> {
    // SAFETY: the page is never unmapped.
    unsafe { NOT_FORKED.load(Relaxed).as_ref() }
}

/// Deletes the timer of every thread, and ends the bursts that the next tick would have ended.
pub fn stop_all_ticks(link: Link) {
    for thread in all().filter(|thread| thread.in_use.load(Relaxed)) {
        thread.causal.stop_ticks();
        if link.published.times_paths() {
            thread.paths.shut_gate();
        }
    }
}

/// Sets up a new program's first thread.
pub fn begin_process(link: Link) {
    const WIPE_ON_FORK: usize = 18;
    if let Ok(page) = sys::map(0, PAGE as usize) {
        // SAFETY: the page is the agent's.
        unsafe { sys::call(MADVISE, [page, PAGE as usize, WIPE_ON_FORK]) };
        NOT_FORKED.store(page as _, Relaxed);
    }
    Thread::current(link);
}

impl Thread {
    /// The calling thread's state, if it has any already.
    #[inline]
    pub fn existing() -> Option<&'static Self> {
        let address = locals().thread.get();
        // SAFETY: any larger number is the address of a `Thread`.
        (address > WITHOUT).then(|| unsafe { &*(address as *const Self) })
    }

    /// The calling thread's state. A new thread, and the one thread of a forked child, is set up here.
    #[inline]
    pub fn current(link: Link) -> Option<&'static Self> {
        let flag = not_forked()?;
        if !flag.load(Relaxed) || locals().thread.get() == 0 {
            Self::set_up(link, !flag.swap(true, Relaxed));
        }
        Self::existing()
    }

    #[cold]
    fn set_up(link: Link, new_process: bool) {
        let inherited = Self::existing();
        locals().thread.set(WITHOUT);
        if new_process {
            for thread in all() {
                thread.in_use.store(inherited.is_some_and(|ours| core::ptr::eq(ours, thread)), Relaxed);
            }
        }
        if retirement::if_over(link) && inherited.is_none() {
            return;
        }
        let Some(thread) = inherited.or_else(|| Self::claim(link)) else { return };
        thread.number.set(link.shared.ledger.threads.fetch_add(1, Relaxed).wrapping_add(1).max(1));
        thread.tid.set(sys::id(GETTID));
        thread.lent.set(false);
        thread.get_counters(link, new_process);
        crate::calls::begin(link, thread, new_process);
        crate::work::begin(thread);
        if link.sampling() {
            thread.causal.begin(link, thread, new_process);
        } else if link.published.signals_threads() {
            thread.timed.begin();
            thread.causal.start_ticks(link, thread, new_process);
        }
        locals().thread.set(&raw const *thread as usize);
    }

    fn claim(link: Link) -> Option<&'static Self> {
        // Only visits are counted in a causal run, and nobody asks whose they are.
        let may_mix = link.sampling()
            || limits::ceiling().is_some()
            || all().nth(layout::channel::SEPARATE_THREADS - 1).is_some();
        let is_free = |thread: &Self| !thread.in_use.load(Relaxed) && (may_mix || thread.counters.get() == 0);
        if let Some(free) = all().find(|thread| is_free(thread) && !thread.in_use.swap(true, Acquire)) {
            return Some(free);
        }
        let guard = footprint::take(MAPPING_BYTES, || sys::map(0, MAPPING_BYTES));
        let guard = guard.inspect_err(|&errno| link.report(Question::NoThreadMemory, errno)).ok()?;
        let address = (guard + PAGE as usize + SIGNAL_STACK_BYTES) as *mut Self;
        // SAFETY: the memory is new and zeroed, and nothing uses its first page.
        let thread = unsafe {
            let _ = sys::protect(guard, PAGE as usize, 0);
            &*address
        };
        thread.in_use.store(true, Relaxed);
        let _ = ALL.try_update(Release, Relaxed, |first| (thread.next.set(first), Some(address)).1);
        Some(thread)
    }

    /// Gives the thread memory to count in, if the mode counts. It stays with this `Thread` when that is reused.
    /// A forked child lets go of its parent's. Without an answer from `record`, the counts go to private memory.
    fn get_counters(&self, link: Link, new_process: bool) {
        let bytes = link.published.thread_counter_bytes.load(Relaxed) as usize;
        if bytes == 0 {
            return;
        }
        if link.published.counts_paths.load(Relaxed) != 0 {
            let others = all().filter(|other| new_process && !core::ptr::eq(*other, self));
            others.for_each(|other| other.paths.release());
            return self.paths.begin(link, new_process);
        }
        let parents = self.counters.get();
        if new_process || parents == 0 {
            let shared = link.counter_memory(|id| footprint::take(bytes, || sys::attach(id, true)));
            self.counters.set(shared.or_else(|| footprint::take(bytes, || sys::map(0, bytes)).ok()).unwrap_or(parents));
        }
        locals().counters.set(self.counters.get());
        if new_process {
            let others = all().filter(|other| !core::ptr::eq(*other, self)).map(|other| other.counters.take());
            for address in others.chain([parents]).filter(|&address| address != 0 && address != self.counters.get()) {
                // SAFETY: no thread of this process counts there any more.
                unsafe { sys::call(SHMDT, [address]) };
                footprint::give_back(bytes);
            }
        }
    }

    /// Whether the caller is this thread, and not a child that shares its memory.
    pub fn is_caller(&self) -> bool {
        sys::id(GETTID) == self.tid.get()
    }

    /// Gives the state up. The thread makes no more use of it.
    pub fn end(&'static self, link: Link) {
        locals().thread.set(WITHOUT);
        crate::calls::end(link, self);
        crate::work::end(self);
        if link.published.signals_threads() {
            self.causal.end();
        }
        self.in_use.store(false, Release);
    }

    /// The thread's own signal stack.
    pub fn signal_stack(&self) -> Range<usize> {
        let end = &raw const *self as usize;
        end - SIGNAL_STACK_BYTES..end
    }

    /// At least `bytes` of page-aligned memory, valid until the next call. It is kept, so that a `vfork` child that
    /// never returns leaks nothing into its parent.
    pub fn scratch(&self, bytes: usize) -> Option<*mut [u8]> {
        let (old, old_bytes) = self.scratch.get();
        if old_bytes < bytes {
            self.scratch.set((sys::map(0, 2 * bytes).ok()?, 2 * bytes));
            // SAFETY: whoever had the old memory is done with it.
            unsafe { sys::unmap(old, old_bytes) };
        }
        Some(core::ptr::slice_from_raw_parts_mut(self.scratch.get().0 as *mut u8, bytes))
    }
}
