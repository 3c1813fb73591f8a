//! The one notion of a thread blocking and waking: what happens around an intercepted system call.
//!
//! Locks, channels, stdio and OpenMP all end in these calls when they wait, and make none when they do not.

use super::sample::{self, Weight};
use super::{Causal, Phase};
use crate::intercept::Call;
use crate::link::Link;
use crate::sys::{self, Status};
use crate::thread::Thread;
use crate::x86_64::locals;
use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;
use layout::Stage;
use layout::delays::mix;
use layout::samples::Activity;
use layout::x86_64::syscalls::{Blocking, number};
use layout::x86_64::unwind::Registers;

/// How many frames tell sites apart.
const SITE_FRAMES: usize = 12;
/// Calls that follow each other more closely than this share a site, which bounds the cost of walking.
const SHORTEST_SEGMENT_NS: u64 = 3_000;
/// Code that runs for less than this was hardly preempted.
const UNPREEMPTED_NS: u64 = 50_000;
/// A call that takes less than this did not block.
const UNBLOCKED_NS: u64 = 4_000;
/// A wait this long is always sampled, and a shorter one in proportion.
const WAIT_SAMPLE_NS: u64 = 2_000_000;
/// A thread that runs less than this between two time-outs found nothing to do.
const IDLE_TURN_NS: u64 = 50_000;

/// What a thread remembers from call to call. Zeroes are a valid first state.
pub struct History {
    /// How often the thread has blocked.
    pub blocks: Cell<u32>,
    /// When the stack was last walked for a site.
    walked_ns: Cell<u64>,
    /// The program has said that the thread is waiting, so it need not pause.
    pub declared: Cell<bool>,
    /// How many the thread has received.
    datagrams: Cell<u32>,
}

impl History {
    pub fn begin(&self) {
        self.walked_ns.set(0);
        self.declared.set(false);
    }
}

/// Runs `books` if the thread is being measured and is not at its books already.
#[inline]
pub fn keeping_books<T>(link: Link, thread: &Thread, books: impl FnOnce(&Causal, u64) -> T) -> Option<T> {
    let causal = &thread.causal;
    if causal.phase.get() != Phase::Program || link.published.stage() != Stage::Measuring {
        return None;
    }
    causal.enter(Phase::Agent);
    let running_ns = causal.clock.lap(UNPREEMPTED_NS).running_ns;
    causal.clock.queued(link);
    causal.clock.ran(link, thread.number.get(), causal.site.get(), running_ns);
    let spun_ns = locals().spins.take().saturating_mul(link.published.experiment.spin_ps.load(Relaxed)) / 1000;
    causal.clock.spun(link, spun_ns.min(running_ns));
    let result = books(causal, running_ns);
    causal.enter(Phase::Program);
    Some(result)
}

impl Causal {
    #[inline]
    pub(super) fn pay(&self, link: Link) {
        if !self.waits.declared.get() {
            self.clock.pay(link);
        }
    }
}

/// Settles the thread's delays before it does something that other threads see.
pub fn catch_up(link: Link, thread: &Thread) {
    keeping_books(link, thread, |causal, _| {
        causal.pay(link);
        causal.clock.will_wake(link);
    });
}

/// Makes `call` between two segments.
#[inline]
pub fn around(link: Link, thread: &Thread, call: &Call, kind: Blocking) -> Option<isize> {
    let unseen = || link.published.experiment.resting.load(Relaxed) != 0 || link.published.stage() == Stage::Waiting;
    let booked = if unseen() {
        None
    } else {
        keeping_books(link, thread, |_, segment_ns| make(link, thread, call, kind, segment_ns))
    };
    let result = booked.unwrap_or_else(|| {
        let result = call.make();
        // The wait may have lasted into an experiment.
        if thread.causal.phase.get() == Phase::Program && !unseen() {
            thread.causal.clock.forgive(link);
        }
        result
    });
    super::peers::note(link, call, result, &thread.causal.waits.datagrams);
    Some(result)
}

#[inline]
fn make(link: Link, thread: &Thread, call: &Call, kind: Blocking, segment_ns: u64) -> isize {
    let (causal, clock) = (&thread.causal, &thread.causal.clock);
    begin_segment(link, causal, call.number, call.caller);
    // Programs count on a signal to end the other kinds of call. One that came during a pause would be handled
    // too early, and the call would wait for ever. Their debt is carried through the wait instead.
    match kind {
        Blocking::Wakes | Blocking::Sends => causal.pay(link),
        Blocking::Locks if !clock.has_idled() => causal.pay(link),
        _ => {}
    }
    if !matches!(kind, Blocking::Sleeps | Blocking::Polls | Blocking::Yields) {
        clock.will_wake(link);
    }

    let began_ns = clock.lapped_ns.get();
    causal.enter(if call.number == number::FUTEX { Phase::Futex } else { Phase::Syscall });
    let result = call.make();
    causal.enter(Phase::Agent);

    let may_block = !matches!(kind, Blocking::Wakes | Blocking::Yields);
    let lap = clock.lap(if may_block { UNBLOCKED_NS } else { UNPREEMPTED_NS });
    let timed_out =
        matches!(result, sys::ETIMEDOUT | sys::EAGAIN | sys::EINTR) || (kind, result) == (Blocking::Polls, 0);
    if !may_block || lap.off_ns <= UNBLOCKED_NS / 4 {
        clock.queued(link);
    } else if timed_out || waits_for_world(call, kind, lap.off_ns) {
        note_wait(link, thread, call, Activity::WaitForWorld, lap.off_ns);
        clock.slept(link, causal.site.get(), lap.off_ns);
    } else {
        note_wait(link, thread, call, Activity::WaitForThread, lap.off_ns);
        clock.was_woken(link, lap.off_ns);
    }
    clock.ran(link, thread.number.get(), causal.site.get(), lap.running_ns);
    if kind == Blocking::Yields {
        clock.spun(link, lap.running_ns + if segment_ns < SHORTEST_SEGMENT_NS { segment_ns } else { 0 });
    } else if matches!(call.number, number::NANOSLEEP | number::CLOCK_NANOSLEEP) && result == 0 {
        causal.pace.slept(link, call, call.number == number::CLOCK_NANOSLEEP, began_ns);
    }
    // An idle thread must stay ready for work. Its debt stands until it does some.
    let found_no_work =
        segment_ns < IDLE_TURN_NS && (timed_out && kind != Blocking::Sleeps || kind == Blocking::Yields);
    if !found_no_work {
        causal.pay(link);
    }
    result
}

/// Starts a segment at `caller`. The `kind` tells apart what else differs.
#[inline]
pub fn begin_segment(link: Link, causal: &Causal, kind: usize, caller: Registers) {
    let now = causal.clock.lapped_ns.get();
    if now.wrapping_sub(causal.waits.walked_ns.get()) >= SHORTEST_SEGMENT_NS {
        causal.waits.walked_ns.set(now);
        let mut site = kind as u64;
        causal.walker.walk(link, caller, SITE_FRAMES, |location| site = mix(site, location.0));
        causal.site.set(site);
    }
}

/// Whether a call that blocked for `ns` waited for a timer or a disk.
fn waits_for_world(call: &Call, kind: Blocking, ns: u64) -> bool {
    const QUICKEST_DISK_NS: u64 = 50_000;
    match kind {
        Blocking::Sleeps => true,
        Blocking::Sends | Blocking::Receives if ns >= QUICKEST_DISK_NS => {
            Status::of(call.arguments[0]).is_some_and(|status| status.is_on_disk())
        }
        _ => false,
    }
}

/// Counts a wait, and samples it with a chance in proportion to its length.
fn note_wait(link: Link, thread: &Thread, call: &Call, activity: Activity, ns: u64) {
    let causal = &thread.causal;
    causal.waits.blocks.set(causal.waits.blocks.get().wrapping_add(1));
    if mix(causal.clock.lapped_ns.get(), thread.number.get().into()) % WAIT_SAMPLE_NS < ns {
        let weight = Weight { activity, ns: ns.max(WAIT_SAMPLE_NS), kernel_ns: 0 };
        sample::write(link, thread, &causal.walker, call.caller, weight);
    }
}
