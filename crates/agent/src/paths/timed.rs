//! Timed bursts, which begin at ticks of a thread's CPU-time timer.
//!
//! To begin one, the handler opens the thread's gate and moves its program counter and return addresses to the clones.
//! To end one, the gate is only shut: each frame goes back by itself where its next path would begin.
//! A clone and its original keep the same registers and stack, so any mixture of the two runs correctly.

use super::schedule::{Burst, Schedule};
use super::{redirect, tally};
use crate::clock::{self, ThreadClock};
use crate::link::Link;
use crate::process::unwinders;
use crate::thread::Thread;
use crate::walk::Walker;
use crate::x86_64::paths::{has_shadow_stack, load, program_counter, store};
use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;
use layout::Stage;
use layout::crossing::Arrival;
use layout::pacing::{BURST_NS, BURSTS, GATE, GATES, LANES, STRAYED, counter, lane};
use layout::x86_64::unwind::Registers;

/// Frames further out than this stay where they are.
const FRAMES: usize = 4096;

/// A short burst looks at the clock about this many times.
const CHECKS: u64 = 12;
/// How many paths a lane may pass between two such looks.
const STRIDES: core::ops::RangeInclusive<u64> = 16..=1024;

/// No lane passes this many in a long burst.
const LONG: u64 = u32::MAX as u64;

/// One thread's bursts. Zeroes are a valid first state.
pub struct Timed {
    schedule: Schedule,
    /// When a short burst ends if the thread keeps running, and the time that it will have run by then.
    ends_ns: Cell<(u64, u64)>,
    /// When the lanes were last set.
    set_ns: Cell<u64>,
    has_shadow_stack: Cell<bool>,
    walker: Walker,
}

/// Lets each lane pass so many paths. With none, the gate is shut.
fn set_gate(paths: u64) {
    if let given @ 1.. = load(GATE as isize) {
        // A handler may set the gate while this is reading it.
        let passed = (0..LANES).map(|index| (given as i64).wrapping_sub(load(lane(index) as isize) as i64).max(0));
        tally(counter(GATES), passed.filter(|&passed| passed < LONG as i64 / 2).sum::<i64>() as u64);
    }
    store(GATE as isize, paths);
    (0..LANES).for_each(|index| store(lane(index) as isize, paths));
}

impl Timed {
    /// Starts the calling thread's schedule.
    pub fn begin(&self) {
        self.schedule.begin();
        self.has_shadow_stack.set(has_shadow_stack());
    }

    fn open(&self, burst: Burst, short_ns: u64) {
        let (running, now) = (ThreadClock::Running.read(), clock::now());
        self.ends_ns.set((now + short_ns, running + short_ns));
        self.set_ns.set(now);
        set_gate(if burst == Burst::Short { *STRIDES.start() } else { LONG });
    }

    /// How many more paths each lane may pass in a short burst.
    fn next_stride(&self, short_ns: u64) -> u64 {
        let (now, (ends, ends_running), step) = (clock::now(), self.ends_ns.get(), short_ns / CHECKS);
        // The next look would come later than the end by more than this one comes before it.
        if now + step / 2 >= ends {
            let left = ends_running.saturating_sub(ThreadClock::Running.read());
            if left <= step {
                return 0;
            }
            self.ends_ns.set((now + left, ends_running));
        }
        let (since, paths) = (self.set_ns.replace(now), load(GATE as isize));
        let fitting = (paths * step / now.wrapping_sub(since).max(1)).min(4 * paths);
        fitting.clamp(*STRIDES.start(), *STRIDES.end())
    }

    /// Has the callers of the interrupted code carry on in their clones.
    fn move_callers(&self, link: Link, registers: Registers) {
        // Only a walk that comes to a proper end shows that the call frame information on its way was true.
        if self.has_shadow_stack.get() || !self.walker.return_addresses(link, registers, FRAMES, |_, _| {}) {
            return;
        }
        self.walker.return_addresses(link, registers, FRAMES, |slot, address| {
            let find = |arrival| redirect::find(link, arrival, address as usize);
            // An exception in flight knows its handler's frame by an address that differs between the two.
            let to_handler = || (!unwinders::may_have_unwound()).then(|| find(Arrival::ReturningToHandler))?;
            if let Some(clone) = find(Arrival::Returning).or_else(to_handler) {
                // SAFETY: it is a return address of this thread, and the clone carries on as the original would.
                unsafe { (slot as *mut usize).write_volatile(clone) };
            }
        });
    }
}

/// Whether the calling thread's burst goes on, now that a lane has run out.
pub fn burst_goes_on() -> bool {
    let stride = || Some(Thread::existing()?.timed.next_stride(Link::get()?.published.path_burst_ns.load(Relaxed)));
    let paths = (load(GATE as isize) != 0).then(stride).flatten().unwrap_or(0);
    set_gate(paths);
    paths != 0
}

/// Ends the burst of the thread that a tick interrupted, and perhaps begins one.
pub fn on_tick(link: Link, context: u64) {
    let Some(thread) = Thread::existing().filter(|thread| thread.paths.is_own()) else { return };
    // SAFETY: the kernel passed a `ucontext_t`.
    let Some(registers) = Registers::interrupted(context, |address| Some(unsafe { *(address as *const u64) })) else {
        return;
    };
    let stage = link.published.stage();
    let (round, short_ns) = (link.published.path_round.load(Relaxed), link.published.path_burst_ns.load(Relaxed));
    let due = (stage == Stage::Measuring).then(|| thread.timed.schedule.tick(round.into(), short_ns)).flatten();
    let was_open = load(GATE as isize) != 0;
    set_gate(0);
    let clone = (was_open || due.is_some()).then(|| redirect::find(link, Arrival::Interrupted, registers.pc as usize));
    if was_open && clone.flatten().is_some() {
        tally(counter(STRAYED), 1);
    }
    if let Some(burst) = due {
        tally(counter(BURSTS), 1);
        thread.timed.move_callers(link, registers);
        if let Some(clone) = clone.flatten() {
            // SAFETY: it is in the `ucontext_t`, and the clone carries on as the original would.
            unsafe { program_counter(context).write(clone) };
        }
        tally(counter(BURST_NS), if burst == Burst::Short { short_ns } else { short_ns * u64::from(round) });
        thread.timed.open(burst, short_ns);
    }
}
