//! The sampling signal and its stack, both hidden from the program.

use super::sample;
use crate::intercept::Call;
use crate::link::Link;
use crate::process::retirement;
use crate::sys;
use crate::thread::Thread;
use crate::x86_64::{self, numbers::*};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use layout::samples::{Activity, SIGNAL};

/// The kernel's `struct sigaction`: handler, flags, restorer and mask.
type Action = [usize; 4];

/// A `stack_t`: base, flags and size.
pub type Stack = [usize; 3];

const DEFAULT: usize = 0;
const IGNORE: usize = 1;
const STACK_IN_USE: usize = 1;

/// What the program, or rather glibc, believes the action for [`SIGNAL`] to be.
static THEIRS: [AtomicUsize; 4] = [const { AtomicUsize::new(0) }; 4];

/// The start of a `siginfo_t`.
#[repr(C)]
struct Info {
    _signal_and_errno: [i32; 2],
    code: i32,
}

type Handler = extern "C" fn(i32, &Info, u64);

fn set_action(action: &Action) -> Action {
    let mut old = Action::default();
    // SAFETY: both are `Action`s, and the callers give a sound handler.
    unsafe { sys::call(RT_SIGACTION, [SIGNAL as usize, action.as_ptr() as usize, old.as_mut_ptr() as usize, 8]) };
    old
}

fn remember(action: Action) {
    THEIRS.iter().zip(action).for_each(|(place, word)| place.store(word, Relaxed));
}

/// Takes the signal. All others are blocked during the handler, so none of the program's runs on top of it.
pub fn install() {
    const INFO_RESTORER_ONSTACK_RESTART: usize = 0x1c00_0004;
    let ours = handle as Handler as usize;
    let restorer = x86_64::signal_return_after_nop as *const () as usize + 1;
    let old = set_action(&[ours, INFO_RESTORER_ONSTACK_RESTART, restorer, usize::MAX]);
    if old[0] != ours {
        remember(old);
    }
}

extern "C" fn handle(signal: i32, info: &Info, context: u64) {
    const TIMER: i32 = -2;
    match (info.code, THEIRS[0].load(Relaxed)) {
        (TIMER, _) => Link::get().into_iter().for_each(|link| on_tick(link, context)),
        // POLL_IN to POLL_HUP
        (1..=6, _) => sample::on_signal(Activity::Perf, context),
        (_, IGNORE) => {}
        (_, DEFAULT) => {
            set_action(&Action::default());
            // SAFETY: it ends the process once this handler returns, as the signal would have.
            unsafe { sys::call(TKILL, [sys::id(GETTID) as usize, SIGNAL as usize]) };
        }
        // SAFETY: it was given as a handler for this signal.
        (_, theirs) => unsafe { core::mem::transmute::<usize, Handler>(theirs)(signal, info, context) },
    }
}

fn on_tick(link: Link, context: u64) {
    let is_over = retirement::if_over(link);
    if link.published.times_paths() {
        crate::paths::on_tick(link, context);
    } else if link.sampling() {
        sample::on_signal(Activity::Tick, context);
    }
    if let Some(thread) = Thread::existing().filter(|_| is_over) {
        thread.causal.stop_ticks();
    }
}

/// Stands in for `rt_sigaction` on the sampling signal.
pub fn action(call: &Call) -> Option<isize> {
    let [signal, new, old, ..] = call.arguments;
    if signal as i32 != SIGNAL {
        return None;
    }
    let previous = THEIRS.each_ref().map(|word| word.load(Relaxed));
    // SAFETY: the program passes these to the kernel as null or as actions.
    unsafe {
        if new != 0 {
            remember((new as *const Action).read_unaligned());
        }
        if old != 0 {
            (old as *mut Action).write_unaligned(previous);
        }
    }
    Some(0)
}

/// Drops the samples that wait behind a mask. They would outlive `execve`, and end a program that has no agent.
pub fn discard_pending() {
    let (set, at_once) = (1u64 << (SIGNAL - 1), sys::timespec(0));
    // SAFETY: the set and the `timespec` outlive the calls.
    while unsafe { sys::call(RT_SIGTIMEDWAIT, [&raw const set as usize, 0, at_once.as_ptr() as usize, 8]) } > 0 {}
}

/// Gives the thread the agent's signal stack unless it has one that can hold a sample. Samples then need no room on a
/// small stack.
pub fn offer_stack(thread: &Thread) {
    /// With AVX-512 the kernel's frame alone is larger than the 2 KiB that `MINSIGSTKSZ` used to be.
    const SAMPLE_BYTES: usize = 6 << 10;
    let (mut present, ours) = (Stack::default(), thread.signal_stack());
    // SAFETY: both are `Stack`s, and the memory is this thread's.
    unsafe {
        sys::call(SIGALTSTACK, [0, present.as_mut_ptr() as usize]);
        // A disabled stack has no size.
        if present[2] < SAMPLE_BYTES {
            thread.replaced_stack.set(present);
            sys::call(SIGALTSTACK, [[ours.start, 0, ours.len()].as_ptr() as usize]);
        }
    }
}

/// Makes the program's `sigaltstack`, to which the agent's stack looks like the one that it replaced, unless the
/// program is running on it.
pub fn stack(thread: &Thread, call: &Call) -> Option<isize> {
    let (result, old) = (call.make(), call.arguments[1] as *mut Stack);
    if result == 0 && !old.is_null() {
        // SAFETY: the kernel has just written it.
        unsafe {
            let [base, flags, _] = old.read_unaligned();
            if base == thread.signal_stack().start && flags & STACK_IN_USE == 0 {
                old.write_unaligned(thread.replaced_stack.get());
            }
        }
    }
    offer_stack(thread);
    Some(result)
}
