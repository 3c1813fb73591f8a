//! The functions behind `whyprof.h` and the `whyprof-markers` crate, which find [`whyprof_markers_v1`] with `dlsym`.
//! Programs are built against this table, so it never changes.

use super::Context;
use crate::link::Link;
use crate::thread::Thread;
use crate::x86_64::locals;
use crate::x86_64::work::{here, increase};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use layout::channel::Question;
use layout::work::{COUNTERS, Gate, marker};

/// The markers' interface.
#[repr(C)]
pub struct Markers {
    /// The number of the [`marker`] with this name, or zero if this run has no use for it.
    number: unsafe extern "C" fn(u32, *const u8, usize) -> u32,
    /// Visits a progress point.
    visit: extern "C" fn(u32),
    /// Begins a span. The result is its token, or zero if it need not be ended.
    begin: extern "C" fn(u32) -> u64,
    /// Ends a span.
    end: extern "C" fn(u64),
    /// Adds to a counter.
    add: extern "C" fn(u32, u64),
    /// Starts the measuring, or with zero stops it.
    measure: extern "C" fn(u32),
}

/// The one instance.
#[cfg_attr(preload, unsafe(no_mangle))]
#[allow(non_upper_case_globals)]
pub static whyprof_markers_v1: Markers = Markers { number, visit, begin, end, add, measure };

/// The names that were asked for: 48 bits of a hash, and the answer.
static KNOWN: [AtomicU64; 1 << 17] = [const { AtomicU64::new(0) }; 1 << 17];
/// A name is sought in this many places.
const PROBES: usize = 64;

fn hash(class: u32, name: &[u8]) -> u64 {
    let mix = |hash: u64, word: u64| {
        let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
        (product >> 64) as u64 ^ product as u64
    };
    let (words, rest) = name.as_chunks();
    let start = mix(class.into(), (name.len() as u64) << 8);
    let hash = words.iter().fold(start, |hash, &word| mix(hash, u64::from_le_bytes(word)));
    mix(mix(hash, rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte))), 0)
}

unsafe extern "C" fn number(class: u32, name: *const u8, length: usize) -> u32 {
    let question = |link: Link| match class {
        marker::PROGRESS..=marker::END => link.sampling().then_some(Question::ProgressPoint),
        _ => link.published.work.enabled.load(Relaxed).then_some(Question::WorkName),
    };
    let Some((link, question)) = Link::get().and_then(|link| Some((link, question(link)?))) else { return 0 };
    // SAFETY: the marker gives its name.
    let name = unsafe { core::slice::from_raw_parts(name, length) };
    let key = hash(class, name) >> 16 | 1 << 47;
    let places = (0..PROBES).map(|step| &KNOWN[(key as usize + step) % KNOWN.len()]);
    let Some(place) = places.into_iter().find(|place| [0, key].contains(&(place.load(Relaxed) >> 16))) else {
        return 0;
    };
    let known = place.load(Relaxed);
    if known >> 16 == key {
        return u32::from(known as u16);
    }
    let ask = || {
        let answer = link.ask(question, [class.into(), 0, 0], name).unwrap_or(0) as u16;
        let _ = place.compare_exchange(0, key << 16 | u64::from(answer), Relaxed, Relaxed);
        answer.into()
    };
    Context::current().and_then(|context| context.exclusively(|| Some(context.unobserved(ask)))).unwrap_or_else(ask)
}

extern "C" fn visit(number: u32) {
    let index = (number as usize).wrapping_sub(1) % layout::COUNTERS;
    let Some(counter) = Link::for_counting().map(|link| &link.shared.counters[index]) else { return };
    // SAFETY: a point has a number only in a causal run, where a thread's counter memory is its visits.
    match unsafe { (locals().counters.get() as *const layout::Visits).as_ref() } {
        Some(visits) if counter.timed.load(Relaxed) == 0 => increase(&visits[index], 1),
        _ => visit_shared(counter),
    }
}

/// Visits the begin or the end of a request, or any point on a thread that has no counter memory.
#[inline(never)]
fn visit_shared(counter: &layout::Counter) {
    if counter.timed.load(Relaxed) != 0 {
        crate::causal::coz::stamp(counter, here());
    }
    counter.visits.fetch_add(1, Relaxed);
}

extern "C" fn begin(kind: u32) -> u64 {
    // SAFETY: a span has a number only in a run that measures work.
    let Some(context) = Link::get().and_then(|link| unsafe { Context::in_work_run(link) }) else { return adopt(kind) };
    context.count(kind as u16).and_then(|()| context.exclusively(|| context.begin(kind as u16, 0))).unwrap_or(0)
}

/// Begins the first span of a thread whose start the agent has not seen. A dormant agent only counts it.
#[cold]
#[inline(never)]
fn adopt(kind: u32) -> u64 {
    let Some(link) = Link::get() else {
        Context::for_counting().and_then(|context| context.count(kind as u16));
        return 0;
    };
    Thread::current(link).and_then(|_| Context::current()).map_or(0, |_| begin(kind))
}

extern "C" fn end(token: u64) {
    // SAFETY: a token comes from `begin`.
    let context = Link::get().and_then(|link| unsafe { Context::in_work_run(link) });
    context.and_then(|context| context.exclusively(|| context.end(token)));
}

extern "C" fn add(counter: u32, amount: u64) {
    Context::current().inspect(|context| increase(&context.block.amounts[counter as usize % COUNTERS], amount));
}

extern "C" fn measure(start: u32) {
    let Some(Gate(gate)) = Link::get().map(|link| &link.shared.gate) else { return };
    if start != 0 {
        gate.store(Gate::STARTED, Relaxed);
    } else {
        gate.fetch_or(Gate::STOPPED, Relaxed);
    }
}
