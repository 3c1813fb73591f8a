//! The functions that programs annotated for Coz look up with `dlsym`.

use super::waits;
use crate::clock;
use crate::link::Link;
use crate::thread::Thread;
use core::ffi::{CStr, c_char};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use layout::Counter;
use layout::channel::Question;
use layout::x86_64::unwind::Registers;

/// The counter of the progress point with this `kind` and `name`, the same in every process of the run.
///
/// # Safety
/// `name` must be a C string.
#[cfg_attr(preload, unsafe(no_mangle))]
pub unsafe extern "C" fn _coz_get_counter(kind: i32, name: *const c_char) -> &'static Counter {
    // SAFETY: zeroes are valid atomics.
    static UNOBSERVED: Counter = unsafe { core::mem::zeroed() };
    // SAFETY: as the caller vouches.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    let ask = |link: Link| {
        link.shared.counters.get(link.ask(Question::ProgressPoint, [kind as u64, 0, 0], name)? as usize - 1)
    };
    Link::get().and_then(ask).unwrap_or(&UNOBSERVED)
}

/// The negated address of the first counter. Until it is set, no address that a program can use is taken for one.
pub(crate) static MINUS_COUNTERS: AtomicUsize = AtomicUsize::new(0);

/// Stamps a visit to the begin or the end of a request with the thread's virtual time. A segment ends there too.
pub(crate) fn stamp(counter: &Counter, caller: Registers) {
    let booked = sampled_thread().and_then(|(link, thread)| {
        waits::keeping_books(link, thread, |causal, _| {
            waits::begin_segment(link, causal, 0, caller);
            causal.pay(link);
            causal.clock.now_ns()
        })
    });
    let unbooked = || {
        let now = if Link::get().is_some() { clock::now() } else { clock::roughly_now() };
        now.wrapping_sub(Link::for_counting().map_or(0, |link| link.shared.ledger.inserted_ns.0.load(Relaxed)))
    };
    counter.stamps.fetch_add(layout::latency::stamp(booked.unwrap_or_else(unbooked)), Relaxed);
}

fn sampled_thread() -> Option<(Link, &'static Thread)> {
    let link = Link::get().filter(|link| link.sampling())?;
    Some((link, Thread::current(link)?))
}

/// The thread is about to wake another by means that the agent does not see.
#[cfg_attr(preload, unsafe(no_mangle))]
pub extern "C" fn _coz_add_delays() {
    if let Some((link, thread)) = sampled_thread() {
        waits::catch_up(link, thread);
    }
}

/// The thread is about to wait by means that the agent does not see.
#[cfg_attr(preload, unsafe(no_mangle))]
pub extern "C" fn _coz_pre_block() {
    if let Some((link, thread)) = sampled_thread() {
        waits::catch_up(link, thread);
        thread.causal.waits.declared.set(true);
    }
}

/// That wait is over. `woken` says that another thread ended it.
#[cfg_attr(preload, unsafe(no_mangle))]
pub extern "C" fn _coz_post_block(woken: i32) {
    if let Some((link, thread)) = sampled_thread() {
        if woken != 0 {
            waits::keeping_books(link, thread, |causal, _| causal.clock.forgive(link));
        }
        thread.causal.waits.declared.set(false);
    }
}
