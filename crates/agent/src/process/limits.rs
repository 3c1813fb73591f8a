//! Keeps the agent's memory from counting against the limits that a program puts on its address space and its data.
//!
//! The kernel gets a soft limit that is higher by what the agent has mapped, and the program reads back what it set.
//! A hard limit cannot be raised again, so the kernel's is kept out of the way: higher by a constant, which leaves it
//! to the kernel to say who may raise it.

use super::footprint;
use crate::intercept::Call;
use crate::sys;
use crate::x86_64::numbers::{GETPID, GETRLIMIT, PRLIMIT, SETRLIMIT};
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::*};

/// A soft and a hard limit.
type Pair = [usize; 2];
/// What the program believes each of the [`LIMITS`] to be.
pub type Wanted = [Pair; 2];

/// More than a process can map.
const OUT_OF_THE_WAY: usize = 1 << 57;

struct Limit {
    resource: usize,
    /// How much of it the agent takes.
    taken: fn() -> usize,
    wanted: [AtomicUsize; 2],
    /// What the kernel was given for that. If it has something else, that was set from outside, and stands.
    given: [AtomicUsize; 2],
}

static LIMITS: [Limit; 2] = [Limit::new(9, footprint::mapped), Limit::new(2, footprint::taken)];
/// The process in which a thread is at the limits. In its forked child that means nothing.
static HOLDER: AtomicU32 = AtomicU32::new(0);

fn exclusively<T>(work: impl FnOnce() -> T) -> T {
    sys::without_signals(|| {
        let process = sys::id(GETPID);
        while HOLDER.swap(process, Acquire) == process {
            sys::sleep(10_000);
        }
        (work(), HOLDER.store(0, Release)).0
    })
}

fn load(words: &[AtomicUsize; 2]) -> Pair {
    words.each_ref().map(|word| word.load(Relaxed))
}

impl Limit {
    const fn new(resource: usize, taken: fn() -> usize) -> Self {
        Self { resource, taken, wanted: [const { AtomicUsize::new(0) }; 2], given: [const { AtomicUsize::new(0) }; 2] }
    }

    /// What the program believes it to be, and what the kernel has.
    fn read(&self) -> [Pair; 2] {
        let real = sys::limits(self.resource);
        [if real == load(&self.given) { load(&self.wanted) } else { real }, real]
    }

    /// Has the kernel enforce `wanted`, with `ceiling` as its hard limit. Returns what that says.
    fn put(&self, wanted: Pair, ceiling: usize) -> isize {
        let given = [wanted[0].saturating_add((self.taken)()).min(ceiling), ceiling];
        let result = if given == sys::limits(self.resource) { 0 } else { sys::set_limits(self.resource, given) };
        let words = self.wanted.iter().zip(wanted).chain(self.given.iter().zip(given));
        words.filter(|_| result == 0).for_each(|(word, value)| word.store(value, Relaxed));
        result
    }

    /// Does as `prlimit` with a new value.
    fn set(&self, wanted @ [soft, hard]: Pair) -> isize {
        let [[_, old_hard], [_, ceiling]] = self.read();
        let raised = hard.saturating_add(OUT_OF_THE_WAY);
        if soft > hard {
            sys::EINVAL
        } else {
            self.put(wanted, if hard > old_hard { raised } else { raised.min(ceiling) })
        }
    }
}

/// The most address space that the program and the agent can have together, if there is a limit.
pub fn ceiling() -> Option<usize> {
    Some(sys::limits(LIMITS[0].resource)[1]).filter(|&bytes| bytes < OUT_OF_THE_WAY)
}

/// Whether a new program could attach a segment of `bytes`, and keep most of its address space.
pub fn has_room_for(bytes: usize) -> bool {
    let [soft, hard] = sys::limits(LIMITS[0].resource);
    bytes < soft && bytes <= hard / 8
}

/// The limits as the program knows them.
pub fn wanted() -> Wanted {
    LIMITS.each_ref().map(|limit| limit.read()[0])
}

/// Follows a change in what the agent has mapped. A new program also gets the limits that the last one `handed_on`.
pub fn adjust(handed_on: Option<Wanted>) {
    exclusively(|| {
        for (limit, wanted) in LIMITS.iter().zip(handed_on.unwrap_or_else(wanted)) {
            limit.put(wanted, limit.read()[1][1]);
        }
    });
}

/// Gives the kernel the limits as they were `wanted`, for a program that goes without the agent.
pub fn surrender(wanted: Wanted) {
    for (limit, wanted) in LIMITS.iter().zip(wanted).filter(|(limit, wanted)| sys::limits(limit.resource) != *wanted) {
        sys::set_limits(limit.resource, wanted);
    }
}

/// Stands in for a call that reads or sets one of these limits. A `vfork` child, which is `lent` its parent's memory,
/// sets its own in the kernel alone.
#[inline(never)]
pub fn stand_in(call: &Call, lent: bool) -> Option<isize> {
    let [first, second, third, fourth, ..] = call.arguments;
    let (resource, new, old) = match call.number {
        GETRLIMIT => (first, 0, second),
        SETRLIMIT if second != 0 => (first, second, 0),
        PRLIMIT if [0, sys::id(GETPID)].contains(&(first as u32)) => (second, third, fourth),
        _ => return None,
    };
    let limit = LIMITS.iter().find(|limit| limit.resource == resource as u32 as usize)?;
    let is_readable = |at: usize| sys::is_readable(at as u64) && sys::is_readable(at as u64 + 8);
    (new == 0 || is_readable(new) && !lent).then_some(())?;
    // SAFETY: both ends of the pair can be read.
    let new = (new != 0).then(|| unsafe { (new as *const Pair).read_unaligned() });
    let [before, _] = exclusively(|| limit.read());
    let result = new.map_or(0, |new| exclusively(|| limit.set(new)));
    if result != 0 || new.is_some() && old == 0 {
        return Some(result);
    }
    let mut reading = *call;
    reading.arguments[2] = 0;
    let result = reading.make();
    if result == 0 && old != 0 {
        // SAFETY: the kernel has just written a pair there.
        unsafe { (old as *mut Pair).write_unaligned(before) };
    }
    Some(result)
}
