//! Takes samples of a thread's stack.
//!
//! Every thread has a CPU-time timer, which fires at the scheduler's ticks and sees time in the kernel too. Where it
//! may, `record` adds a perf event from outside. Both signal on the way back to user code, so neither can make a
//! system call fail with `EINTR`.

use super::Phase;
use crate::clock::ThreadClock;
use crate::link::Link;
use crate::sys;
use crate::thread::Thread;
use crate::walk::Walker;
use crate::x86_64::numbers::{TIMER_CREATE, TIMER_DELETE, TIMER_SETTIME};
use core::cell::Cell;
use core::sync::atomic::{Ordering::*, fence};
use layout::Stage;
use layout::channel::Question;
use layout::samples::{Activity, CELLS, FRAMES, SIGNAL, TIMER_NS};
use layout::x86_64::unwind::Registers;

/// A timer that only waits for the end of the window fires this seldom.
const WATCH_NS: u64 = 50_000_000;

/// A signal that comes this soon after a pause was sent during it.
const BACKLOG_NS: u64 = 30_000;

pub struct Sampler {
    /// When the handler last paused.
    paused_until_ns: Cell<u64>,
    /// The timer's id plus one.
    timer: Cell<usize>,
    /// [`ThreadClock::UserTicks`] and [`ThreadClock::Ticks`] at the last tick.
    ticks: Cell<[u64; 2]>,
    walker: Walker,
}

fn read_ticks() -> [u64; 2] {
    [ThreadClock::UserTicks.read(), ThreadClock::Ticks.read()]
}

impl Sampler {
    pub fn begin(&self, link: Link, thread: &Thread) {
        const NOTIFY_THREAD: u32 = 4;
        self.timer.set(0);
        if link.published.stage() == Stage::Over {
            return;
        }
        self.ticks.set(read_ticks());
        let mut event = [0u32; 16];
        event[2..5].copy_from_slice(&[SIGNAL as u32, NOTIFY_THREAD, thread.tid.get()]);
        let period_ns = if link.sampling() || link.published.times_paths() { TIMER_NS } else { WATCH_NS };
        let (mut id, times) = (0u32, [sys::timespec(period_ns), sys::timespec(1)]);
        // SAFETY: these are a `sigevent`, a `timer_t` and an `itimerspec`.
        unsafe {
            let result =
                sys::call(TIMER_CREATE, [ThreadClock::Ticks as usize, event.as_ptr() as usize, &raw mut id as usize]);
            if result != 0 {
                link.report(Question::NoTimer, result);
            } else {
                self.timer.set(id as usize + 1);
                sys::call(TIMER_SETTIME, [id as usize, 0, times.as_ptr() as usize]);
            }
        }
    }

    pub fn stop(&self) {
        // SAFETY: the timer is the agent's. A `vfork` child cannot delete it, and leaves that to its parent.
        if self.timer.get().checked_sub(1).is_some_and(|id| unsafe { sys::call(TIMER_DELETE, [id]) } == 0) {
            self.timer.set(0);
        }
    }

    /// The time in user code and in the kernel that the ticks since the last call stand for.
    fn ticked(&self) -> (u64, u64) {
        let now = read_ticks();
        let before = self.ticks.replace(now);
        let [user, all] = [0, 1].map(|clock| now[clock].saturating_sub(before[clock]));
        (user, all.saturating_sub(user))
    }
}

/// Samples the thread that a signal interrupted, then lets it settle its delays.
pub fn on_signal(activity: Activity, context: u64) {
    let (Some(link), Some(thread)) = (Link::get(), Thread::existing()) else { return };
    let causal = &thread.causal;
    crate::process::withdrawal::catch_up(link);
    let (ns, kernel_ns) = if activity == Activity::Tick { causal.sampler.ticked() } else { (0, 0) };
    match link.published.stage() {
        // The time before the window must not be booked in it.
        Stage::Waiting => return causal.clock.begin(link),
        Stage::Over => return,
        Stage::Measuring => {}
    }
    // SAFETY: the kernel passed a `ucontext_t`.
    let Some(registers) = Registers::interrupted(context, |address| Some(unsafe { *(address as *const u64) })) else {
        return;
    };
    // A `longjmp` out of one of the program's handlers can leave the phase behind.
    if causal.phase.get() != Phase::Program && !causal.sampler.walker.walk(link, registers, 64, |_| ()) {
        causal.enter(Phase::Program);
    }
    let sample = |activity| write(link, thread, &causal.sampler.walker, registers, Weight { activity, ns, kernel_ns });
    match causal.phase.get() {
        Phase::Futex if activity == Activity::Tick => sample(Activity::FutexTick),
        Phase::Futex | Phase::Syscall => sample(activity),
        Phase::Agent | Phase::Program => {}
    }
    super::waits::keeping_books(link, thread, |causal, _| {
        // Signals wait while the handler pauses, and then stand for time that was not the program's.
        let began_ns = causal.clock.lapped_ns.get();
        if began_ns.wrapping_sub(causal.sampler.paused_until_ns.get()) > BACKLOG_NS {
            sample(activity);
        }
        causal.pay(link);
        if causal.clock.lapped_ns.get() != began_ns {
            causal.sampler.paused_until_ns.set(causal.clock.lapped_ns.get());
        }
    });
}

/// The time that a sample stands for.
pub struct Weight {
    pub activity: Activity,
    pub ns: u64,
    pub kernel_ns: u64,
}

/// Puts the stack at `registers` in the ring.
#[inline(never)]
pub fn write(link: Link, thread: &Thread, walker: &Walker, registers: Registers, weight: Weight) {
    let ring = &link.shared.samples;
    let number = ring.begun.fetch_add(1, Relaxed);
    let cell = &ring.cells[number as usize % CELLS];
    cell.sequence.store(0, Relaxed);
    fence(Release);
    let mut depth = 0;
    walker.walk(link, registers, FRAMES, |location| {
        cell.frames[depth % FRAMES].store(location.0, Relaxed);
        depth += 1;
    });
    cell.depth.store(depth as u32, Relaxed);
    cell.site.store(thread.causal.site.get(), Relaxed);
    cell.ns.store(weight.ns, Relaxed);
    cell.ran_ns.store(thread.causal.clock.ran_ns.get(), Relaxed);
    cell.kernel_ns.store(weight.kernel_ns.try_into().unwrap_or(u32::MAX), Relaxed);
    cell.activity.store(weight.activity as u32, Relaxed);
    cell.thread.store(thread.number.get(), Relaxed);
    cell.tid.store(thread.tid.get(), Relaxed);
    cell.name.iter().zip(sys::thread_name()).for_each(|(place, word)| place.store(word, Relaxed));
    cell.executable.store(crate::process::modules::executable(), Relaxed);
    cell.blocks.store(thread.causal.waits.blocks.get(), Relaxed);
    cell.sequence.store(number.wrapping_add(1), Release);
}
