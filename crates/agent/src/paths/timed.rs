//! Timed bursts. A burst lasts from one tick of a thread's CPU-time timer to the next.
//!
//! To begin one, the handler opens the thread's gate and moves its program counter and return addresses to the clones.
//! To end one, it only shuts the gate: each frame goes back by itself where its next path would begin.
//! A clone and its original keep the same registers and stack, so any mixture of the two runs correctly.

use super::{redirect, tally};
use crate::link::Link;
use crate::process::unwinders;
use crate::thread::Thread;
use crate::walk::Walker;
use crate::x86_64::paths::{has_shadow_stack, load, program_counter, store};
use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;
use layout::Stage;
use layout::crossing::Arrival;
use layout::pacing::{BURSTS, GATE, STRAYED, counter, draw};
use layout::x86_64::unwind::Registers;

/// Frames further out than this stay where they are.
const FRAMES: usize = 4096;

/// One thread's schedule. Zeroes are a valid first state.
pub struct Timed {
    /// The place of the next tick in its round, and that of the round's burst.
    ticks: Cell<(u64, u64)>,
    lot: Cell<u64>,
    has_shadow_stack: Cell<bool>,
    walker: Walker,
}

impl Timed {
    /// Starts the calling thread's schedule. The lot differs, or short-lived threads would all be seen alike.
    pub fn begin(&self) {
        self.ticks.set((0, 0));
        self.lot.set(crate::clock::now());
        self.has_shadow_stack.set(has_shadow_stack());
    }

    /// Whether a burst begins at this tick. One in each `round` does, drawn by lot so that none beats against a loop.
    fn is_due(&self, round: u64) -> bool {
        let ((tick, mut chosen), mut lot) = (self.ticks.get(), self.lot.get());
        if tick == 0 {
            chosen = draw(&mut lot, round);
        }
        self.lot.set(lot);
        self.ticks.set((if tick + 1 < round { tick + 1 } else { 0 }, chosen));
        tick == chosen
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

/// Ends the burst of the thread that a tick interrupted, and perhaps begins one.
pub fn on_tick(link: Link, context: u64) {
    let Some(thread) = Thread::existing().filter(|thread| thread.paths.is_own()) else { return };
    // SAFETY: the kernel passed a `ucontext_t`.
    let Some(registers) = Registers::interrupted(context, |address| Some(unsafe { *(address as *const u64) })) else {
        return;
    };
    let stage = link.published.stage();
    let is_due = stage == Stage::Measuring && thread.timed.is_due(link.published.path_round.load(Relaxed).into());
    let was_open = load(GATE as isize) != 0;
    store(GATE as isize, is_due.into());
    let clone = (was_open || is_due).then(|| redirect::find(link, Arrival::Interrupted, registers.pc as usize));
    if was_open && clone.flatten().is_some() {
        tally(counter(STRAYED));
    }
    if is_due {
        tally(counter(BURSTS));
        thread.timed.move_callers(link, registers);
        if let Some(clone) = clone.flatten() {
            // SAFETY: it is in the `ucontext_t`, and the clone carries on as the original would.
            unsafe { program_counter(context).write(clone) };
        }
    }
}
