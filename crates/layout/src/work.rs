//! What `whyprof work` keeps in shared memory.
//!
//! An *item* is one call of a chosen function, or one span. `record` numbers their *kinds* from 1. A thread tallies
//! its items by kind and by the kind of the item around them, so a kind's own share of any counter is its sum less
//! that of the tallies inside it. That holds whichever items are timed.
#![allow(unsafe_code)]

use crate::histogram::BUCKETS;
use core::sync::atomic::{AtomicBool, AtomicI64, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

/// One more than the number of kinds that a run may have.
pub const KINDS: usize = 1 << 16;
/// How many counters a run may have. The first is always wall time.
pub const COUNTERS: usize = 16;
/// One more than the number of [`Tally`]s, and of [`Meter`]s, that a thread may have.
pub const TALLIES: usize = 1 << 14;
/// Items that are nested deeper than this are counted and not timed.
pub const DEPTH: usize = 1 << 12;

/// What a probe tells the agent of its function, beside the kind in the low 16 bits.
pub mod site {
    /// The function must see its true return address.
    pub const COUNT_ONLY: u32 = 1 << 16;
    /// The function allocates. Shifted left by `n`, argument `n` is a factor of the size.
    pub const SIZE_ARGUMENT: u32 = 1 << 17;
}

/// What a marker's name is the name of. The numbers are part of the markers' interface.
pub mod marker {
    /// A progress point. It and the next two are as Coz numbers them.
    pub const PROGRESS: u32 = 1;
    /// The end of a latency, which follows its beginning.
    pub const END: u32 = 3;
    /// A kind of span.
    pub const SPAN: u32 = 4;
    /// A counter of the program's own.
    pub const COUNTER: u32 = 5;
}

/// Where a counter's readings come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Source {
    /// [`Block::amounts`]
    Amount,
    /// The thread's CPU clock.
    Cpu,
    /// The descheduling clock.
    Descheduled,
    /// The kernel's count of the thread's page faults.
    PageFaults,
    /// The kernel's count of the thread's context switches.
    Switches,
    /// A perf event that the kernel counts.
    SoftwareEvent,
    /// A perf event that the processor counts.
    HardwareEvent,
}

/// One counter.
#[repr(C)]
pub struct Counter {
    /// Its [`Source`].
    pub source: AtomicU32,
    /// The start of a perf event's `perf_event_attr`.
    pub attributes: [AtomicU64; 8],
}

/// What `record` tells the agents.
#[repr(C, align(64))]
pub struct Settings {
    /// Whether this run measures work.
    pub enabled: AtomicBool,
    /// Whether the program has an unwinder that cannot pass a timed call.
    pub count_only: AtomicBool,
    /// How many kinds have been named.
    pub kinds_used: AtomicU32,
    /// How many of `counters` there are. It grows as the program names its own.
    pub counters_used: AtomicU32,
    /// The counters of allocations and of their bytes, or zero.
    pub allocations: [AtomicU32; 2],
    /// Nanoseconds per 2^32 cycles. Whole numbers leave the program's floating-point flags alone.
    pub rate: AtomicU64,
    /// The period and the burst.
    pub bursts: [AtomicU64; 2],
    /// The first is wall time, whatever it says.
    pub counters: [Counter; COUNTERS],
}

impl Settings {
    /// The wall time in nanoseconds, from an arbitrary start.
    #[inline]
    pub fn now(&self) -> u64 {
        ((u128::from(crate::x86_64::cycles()) * u128::from(self.rate.load(Relaxed))) >> 32) as u64
    }
}

/// The switch by which the program starts and stops the measuring. Zero means that it has not been touched.
#[repr(C, align(64))]
pub struct Gate(pub AtomicU32);

impl Gate {
    /// The program has started the measuring, so what came before is void.
    pub const STARTED: u32 = 1;
    /// The program has stopped it.
    pub const STOPPED: u32 = 2;

    /// Whether the program has stopped the measuring.
    pub fn is_stopped(&self) -> bool {
        self.0.load(Relaxed) & Self::STOPPED != 0
    }
}

/// One thread's account of one kind.
#[repr(C)]
pub struct Kind {
    /// The items that began.
    pub count: AtomicU64,
    /// How many are open.
    pub open: AtomicU16,
    /// Its first tally, or zero.
    pub first: AtomicU16,
}

/// The items of one kind that lie directly inside items of another.
#[repr(C, align(128))]
pub struct Tally {
    /// The outer kind or zero, plus [`Tally::RECURSIVE`].
    pub place: AtomicU32,
    /// Their kind.
    pub kind: AtomicU16,
    /// The kind's next tally, or zero.
    pub next: AtomicU16,
    /// How many began.
    pub count: AtomicU64,
    /// The [sampler](crate::bursts)'s.
    pub countdown: AtomicI64,
    /// See [`Next`](crate::bursts::Next).
    pub recorded: AtomicU64,
    /// How many had the counters read as they began.
    pub timed: AtomicU64,
    /// How many were left without being ended.
    pub left: AtomicU64,
    /// By counter: its meter, or zero.
    pub meters: [AtomicU16; COUNTERS],
}

impl Tally {
    /// In [`Tally::place`]: they are somewhere inside another item of their own kind.
    pub const RECURSIVE: u32 = 1 << 16;
}

/// What one counter measured of one tally's items.
#[repr(C)]
pub struct Meter {
    /// Over the items that ended.
    pub sum: AtomicU64,
    /// The complement of the least value, so that zero stands for none.
    pub least: AtomicU64,
    /// The greatest value.
    pub greatest: AtomicU64,
    /// Over the items that were left, up to the last reading inside each.
    pub partial: AtomicU64,
    /// The [histogram](crate::histogram) of the items that ended.
    pub buckets: [AtomicU64; BUCKETS],
}

/// An item that is open.
#[repr(C, align(256))]
pub struct Item {
    /// What ends it. Its depth is in the low bits.
    pub token: AtomicU64,
    /// The agent's record of the call, or zero for a span.
    pub frame: AtomicU64,
    /// Its kind.
    pub kind: AtomicU16,
    /// Its tally.
    pub tally: AtomicU16,
    /// How many counters were read as it began. Those that were named later stood at zero.
    pub counters: AtomicU32,
    /// Their readings.
    pub began: [AtomicU64; COUNTERS],
}

/// One thread's counter memory. Number zero of each table is unused.
#[repr(C)]
pub struct Block {
    /// How many of `items` are open.
    pub depth: AtomicU32,
    /// The state of the [`Gate`] under which it was filled.
    pub gate: AtomicU32,
    /// The last token that was given out, less its depth.
    pub serial: AtomicU64,
    /// While the agent updates the block, its stack pointer. A signal handler that comes then only counts.
    pub busy: AtomicU64,
    /// Each counter's last reading.
    pub last: [AtomicU64; COUNTERS],
    /// By counter: what the program has added.
    pub amounts: [AtomicU64; COUNTERS],
    /// By counter: the `errno` for which it could not be read.
    pub failures: [AtomicU32; COUNTERS],
    /// By counter: whether it shared its register with others, and was scaled.
    pub multiplexed: [AtomicU32; COUNTERS],
    /// How many threads have counted here.
    pub threads: AtomicU32,
    /// The last one's process.
    pub pid: AtomicU32,
    /// The last one.
    pub tid: AtomicU32,
    /// How many tallies were asked for.
    pub tallies_used: AtomicU32,
    /// How many meters were.
    pub meters_used: AtomicU32,
    /// How long it takes to read the counters at both ends of an item, once one has been inside another.
    pub item_cost_ns: AtomicU32,
    /// Tallies that were used lately, by a hash of their kind and place.
    pub recent: [AtomicU16; TALLIES],
    /// Outermost first.
    pub items: [Item; DEPTH],
    /// By number.
    pub kinds: [Kind; KINDS],
    /// In the order of first use, so that only their first pages are touched.
    pub tallies: [Tally; TALLIES],
    /// As `tallies`.
    pub meters: [Meter; TALLIES],
}

impl Block {
    /// The block that `words` hold, if they are enough and aligned.
    pub fn of(words: &[AtomicU64]) -> Option<&Self> {
        let block = words.as_ptr().cast::<Self>();
        // SAFETY: it fits, is aligned, and holds only atomic integers.
        (size_of_val(words) >= size_of::<Self>() && block.is_aligned()).then(|| unsafe { &*block })
    }

    /// The items that are open, outermost first.
    #[inline]
    pub fn open(&self) -> &[Item] {
        &self.items[..(self.depth.load(Relaxed) as usize).min(DEPTH)]
    }

    /// The tally with this number.
    #[inline]
    pub fn tally(&self, number: u16) -> &Tally {
        &self.tallies[usize::from(number) % TALLIES]
    }

    /// The meter with this number.
    #[inline]
    pub fn meter(&self, number: u16) -> &Meter {
        &self.meters[usize::from(number) % TALLIES]
    }
}

/// A perf event's count, which grows only while the event has a register, scaled up to all the time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Scaled {
    /// The estimate.
    pub value: u64,
    /// Whether it is one.
    pub multiplexed: bool,
    /// The count, and the times for which it was wanted and had a register, when it last had one.
    last: [u64; 3],
}

impl Scaled {
    /// After another reading of those three.
    pub fn after(self, now: [u64; 3]) -> Self {
        let [count, wanted, counted] = [0, 1, 2].map(|field| now[field].saturating_sub(self.last[field]));
        let multiplexed = self.multiplexed || wanted > counted;
        match (u128::from(count) * u128::from(wanted)).checked_div(counted.into()) {
            _ if wanted <= counted => Self { value: self.value.wrapping_add(count), multiplexed, last: now },
            Some(scaled) => Self { value: self.value.wrapping_add(scaled as u64), multiplexed, last: now },
            None => Self { multiplexed, ..self },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_register_is_scaled_and_flagged() {
        let alone = Scaled::default().after([100, 10, 10]);
        assert_eq!((alone.value, alone.multiplexed), (100, false));
        let off = alone.after([100, 20, 10]);
        assert_eq!((off.value, off.multiplexed), (100, true));
        assert_eq!(off.after([150, 30, 15]).value, 300);
    }
}
