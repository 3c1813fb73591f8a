//! Keeps the agent's large mappings, of which few pages are ever touched, from weighing on the program: `mlockall`
//! passes them by, and they leave it most of its `ulimit -v`.

use super::{limits, modules};
use crate::intercept::Call;
use crate::link::Link;
use crate::sys::{self, Descriptor};
use crate::thread;
use crate::x86_64::numbers::*;
use core::ops::Range;
use core::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::*};
use layout::x86_64::PAGE;

const MAPS: &core::ffi::CStr = c"/proc/self/maps";

const CURRENT: usize = 1;
const FUTURE: usize = 2;
const ON_FAULT: usize = 4;
/// The same for `mlock2`.
const ONCE_TOUCHED: usize = 1;

/// While new mappings are locked: the process, whose children do not inherit that, above the flags of `mlockall`.
static LOCKING: AtomicU64 = AtomicU64::new(0);
/// A thread has those flags changed for a moment.
static CHANGED: AtomicBool = AtomicBool::new(false);
/// The address space that threads have taken.
static TAKEN: AtomicUsize = AtomicUsize::new(0);

unsafe extern "C" {
    static __ehdr_start: u8;
    static _end: u8;
}

/// The address space that threads have taken. Most of it counts as data too.
pub fn taken() -> usize {
    TAKEN.load(Relaxed)
}

/// All the address space that the agent has.
pub fn mapped() -> usize {
    let fixed = Link::for_counting().into_iter().flat_map(Link::mappings).chain([image()]);
    taken() + fixed.chain(modules::all().map(|(loaded, _)| loaded.island())).map(|it| it.len()).sum::<usize>()
}

/// Has `map` make a mapping of `bytes` for a thread, unless all such would take more than half of the
/// [ceiling](limits::ceiling).
pub fn take(bytes: usize, map: impl FnOnce() -> Result<usize, isize>) -> Result<usize, isize> {
    let taken = TAKEN.fetch_add(bytes, Relaxed) + bytes;
    let mapped = if limits::ceiling().is_some_and(|ceiling| taken > ceiling / 2) {
        Err(sys::ENOMEM)
    } else {
        limits::adjust(None);
        unlocked(bytes, map)
    };
    mapped.inspect_err(|_| give_back(bytes))
}

/// Follows the unmapping of what was [taken](take).
pub fn give_back(bytes: usize) {
    TAKEN.fetch_sub(bytes, Relaxed);
    limits::adjust(None);
}

fn future_flags() -> Option<usize> {
    let locking = LOCKING.load(Relaxed);
    (locking != 0 && (locking >> 32) as u32 == sys::id(GETPID)).then_some(locking as u32 as usize)
}

/// Has `map` make a mapping of `bytes` that is neither locked nor filled, even if the program's new ones are.
pub fn unlocked(bytes: usize, map: impl FnOnce() -> Result<usize, isize>) -> Result<usize, isize> {
    let Some(flags) = future_flags() else { return map() };
    sys::without_signals(|| {
        while CHANGED.swap(true, Acquire) {
            sys::sleep(10_000);
        }
        // SAFETY: without `CURRENT` the flags concern only mappings to come, and this one is the agent's.
        unsafe {
            sys::call(MLOCKALL, [FUTURE | ON_FAULT]);
            let mapped = map().inspect(|&start| _ = sys::call(MUNLOCK, [start, bytes]));
            sys::call(MLOCKALL, [flags]);
            CHANGED.store(false, Release);
            mapped
        }
    })
}

/// Stands in for `mlockall`.
#[inline(never)]
pub fn lock_all(link: Link, call: &Call) -> isize {
    let flags = call.arguments[0] as u32 as usize;
    let locks_current = flags & !(FUTURE | ON_FAULT) == CURRENT;
    let result = match locks_current.then(|| Descriptor::read(MAPS)).flatten() {
        Some(_) if is_beyond_limit(link) => call.make(),
        Some(maps) => lock_current(link, &maps, flags),
        None => call.make(),
    };
    if result == 0 {
        let locking = u64::from(sys::id(GETPID)) << 32 | (flags & !CURRENT) as u64;
        if LOCKING.swap(if flags & FUTURE == 0 { 0 } else { locking }, Relaxed) >> 32 != locking >> 32 {
            CHANGED.store(false, Relaxed);
        }
    }
    result
}

/// Stands in for `mlockall` in a sandbox, which may forbid every other call. Pages are locked as they are touched, or
/// all that the agent has reserved would be filled.
pub fn lock_lazily(call: &Call) -> Option<isize> {
    let mut lazy = *call;
    lazy.arguments[0] |= ON_FAULT;
    (Link::for_counting().is_some() && call.arguments[0] & (CURRENT | FUTURE) != 0).then(|| lazy.make())
}

/// Whether the kernel would refuse to lock the program's own mappings. It then changes nothing, so neither may the agent.
fn is_beyond_limit(link: Link) -> bool {
    const LOCKED_MEMORY: usize = 8;
    let (limit, mut bytes) = (sys::limits(LOCKED_MEMORY)[0], 0);
    Descriptor::read(MAPS).inspect(|maps| each_own_range(link, maps, |range| bytes += range.len()));
    // Only a privileged process can lock more.
    let is_privileged = || {
        sys::map(0, limit + PAGE as usize).is_ok_and(|start| {
            // SAFETY: the mapping is new, and nothing uses it.
            unsafe {
                (
                    sys::call(MLOCK2, [start, limit + PAGE as usize, ONCE_TOUCHED]) == 0,
                    sys::unmap(start, limit + PAGE as usize),
                )
                    .0
            }
        })
    };
    bytes > limit && !is_privileged()
}

/// Follows `munlockall`.
pub fn unlock_all() {
    LOCKING.store(0, Relaxed);
}

/// Locks the program's mappings one by one. The kernel would hold the agent's against `ulimit -l` too.
fn lock_current(link: Link, maps: &Descriptor, flags: usize) -> isize {
    let mut failure = 0;
    // SAFETY: locking changes no content.
    unsafe {
        if flags & FUTURE == 0 && future_flags().is_some() {
            sys::call(MUNLOCKALL, []);
        }
        each_own_range(link, maps, |range| {
            let (start, bytes) = (range.start, range.len());
            let result = sys::call(MLOCK2, [start, bytes, ONCE_TOUCHED]);
            // Another thread may have unmapped it, and the kernel lists a page of its own.
            if result != 0 && sys::call(MSYNC, [start, bytes, 0]) == 0 {
                failure = result;
            } else if flags & ON_FAULT == 0 {
                // As for `mlockall`, a page that cannot be filled is no failure.
                sys::call(MLOCK, [start, bytes]);
            }
        });
        match (failure, flags & FUTURE) {
            (0, 0) => 0,
            (0, _) => sys::call(MLOCKALL, [flags & !CURRENT]),
            _ => (sys::call(MUNLOCKALL, []), unlock_all(), failure).2,
        }
    }
}

fn image() -> Range<usize> {
    &raw const __ehdr_start as usize..&raw const _end as usize
}

fn agents(link: Link) -> impl Iterator<Item = Range<usize>> {
    link.mappings().into_iter().chain([image()]).chain(thread::mappings(link))
}

/// Shows `visit` the parts of the mappings in `maps` that are not the agent's.
fn each_own_range(link: Link, maps: &Descriptor, mut visit: impl FnMut(Range<usize>)) {
    each_mapping(maps, |mut rest| {
        while !rest.is_empty() {
            let ours = agents(link).filter(|it| it.start < rest.end && it.end > rest.start).min_by_key(|it| it.start);
            let ours = ours.unwrap_or(rest.end..rest.end);
            visit(rest.start..ours.start.max(rest.start));
            rest.start = ours.end.next_multiple_of(PAGE as usize);
        }
    });
}

/// Shows `visit` the range with which each line of `maps` starts.
fn each_mapping(maps: &Descriptor, mut visit: impl FnMut(Range<usize>)) {
    let (mut buffer, mut ends, mut field) = ([0u8; 256], [0usize; 2], 0);
    // SAFETY: the buffer has that much room.
    while let length @ 1.. = unsafe { sys::call(READ, [maps.0, buffer.as_mut_ptr() as usize, buffer.len()]) } {
        for &byte in buffer.iter().take(length as usize) {
            match (char::from(byte).to_digit(16), ends.get_mut(field)) {
                (Some(digit), Some(end)) => *end = *end << 4 | digit as usize,
                _ if byte == b'\n' => (ends, field) = (visit(ends[0]..ends[1]), ([0; 2], 0)).1,
                _ => field += 1,
            }
        }
    }
}
