//! Shows the islands to the program's own unwinder, through the two functions with which unwinders find call frame
//! information. Cancellation, exceptions and backtraces can then pass through generated code.

use super::loader::Symbol;
use super::modules::{self, Loaded};
use crate::link::Link;
use core::ffi::c_char;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use layout::heap::Module;
use layout::island::Origin;

static WAS_ASKED: AtomicBool = AtomicBool::new(false);

/// Whether the program has ever looked for call frame information. Until then, no exception is in flight.
pub(crate) fn may_have_unwound() -> bool {
    WAS_ASKED.load(Relaxed)
}

/// Writes only once, so that threads can share the cache line.
fn note_asked() {
    if !may_have_unwound() {
        WAS_ASKED.store(true, Relaxed);
    }
}

/// The start of `struct dl_find_object`.
#[repr(C)]
pub struct Found {
    flags: u64,
    start: usize,
    end: usize,
    link_map: usize,
    eh_frame_hdr: usize,
}

/// # Safety
/// As glibc's.
#[cfg_attr(preload, unsafe(no_mangle))]
pub unsafe extern "C" fn _dl_find_object(address: usize, found: *mut Found) -> i32 {
    static NEXT: Symbol = Symbol::new(c"_dl_find_object");
    note_asked();
    // SAFETY: that is its type, and `found` is writable.
    unsafe {
        let Some(next) = NEXT.function::<unsafe extern "C" fn(usize, *mut Found) -> i32>() else { return -1 };
        if next(address, found) == 0 {
            return 0;
        }
        match modules::holding(address) {
            Some((entry, module)) if next(entry.text().start, found) == 0 => {
                let island = entry.island();
                ((*found).start, (*found).end) = (island.start, island.end);
                (*found).eh_frame_hdr = island.start + module.eh_frame_hdr as usize;
                0
            }
            _ => -1,
        }
    }
}

/// `struct dl_phdr_info`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Headers {
    bias: usize,
    name: *const c_char,
    headers: usize,
    count: u16,
    loads_and_unloads: [u64; 2],
    thread_storage: [usize; 2],
}

type Visitor = unsafe extern "C" fn(*const Headers, usize, usize) -> i32;

/// Visits each island right after its module, while the loader's lock keeps both from being unloaded.
///
/// # Safety
/// As glibc's.
#[cfg_attr(preload, unsafe(no_mangle))]
pub unsafe extern "C" fn dl_iterate_phdr(visitor: Visitor, data: usize) -> i32 {
    static NEXT: Symbol = Symbol::new(c"dl_iterate_phdr");

    unsafe extern "C" fn visit_both(real: *const Headers, size: usize, theirs: usize) -> i32 {
        // SAFETY: `theirs` is the pair below, and the loader gives valid headers.
        unsafe {
            let (visitor, data) = *(theirs as *const (Visitor, usize));
            let stop = visitor(real, size, data);
            match modules::all().find(|(entry, _)| entry.bias() == (*real).bias && !entry.island().is_empty()) {
                Some((entry, module)) if stop == 0 => {
                    visitor(&describe(entry, module, *real), size_of::<Headers>(), data)
                }
                _ => stop,
            }
        }
    }

    note_asked();
    let theirs = (visitor, data);
    // SAFETY: that is its type, and `theirs` outlives the call.
    unsafe {
        let next = NEXT.function::<unsafe extern "C" fn(Visitor, usize) -> i32>();
        next.map_or(0, |next| next(visit_both, &raw const theirs as usize))
    }
}

/// Names the original code for an address in an island, such as the return address of a call that a clone made.
///
/// # Safety
/// As glibc's.
#[cfg_attr(preload, unsafe(no_mangle))]
pub unsafe extern "C" fn dladdr(address: usize, info: usize) -> i32 {
    static NEXT: Symbol = Symbol::new(c"dladdr");
    let original = || {
        let (entry, module) = modules::holding(address).filter(|(entry, _)| entry.island().contains(&address))?;
        let offset = (address - entry.island().start).saturating_sub(1);
        Some(entry.bias() + Origin::find(Link::for_counting()?.heap(module.origins), offset as u32)?.address as usize)
    };
    // SAFETY: that is its type, and the arguments are the caller's.
    unsafe {
        let next = NEXT.function::<unsafe extern "C" fn(usize, usize) -> i32>();
        next.map_or(0, |next| next(original().unwrap_or(address), info))
    }
}

/// The island as an object with two program headers, which unwinders may keep pointers to.
fn describe(entry: &Loaded, module: &Module, real: Headers) -> Headers {
    const LOAD_READ_EXECUTE: u64 = 1 | 5 << 32;
    const GNU_EH_FRAME_READ: u64 = 0x6474_e550 | 4 << 32;
    let island = entry.island();
    let header = |kind, at: u64| [kind, at, at, at, island.len() as u64 - at, island.len() as u64 - at, 1];
    let words = [header(LOAD_READ_EXECUTE, 0), header(GNU_EH_FRAME_READ, module.eh_frame_hdr.into())];
    entry.headers.iter().zip(words.as_flattened()).for_each(|(place, &word)| place.store(word, Relaxed));
    let headers = entry.headers.as_ptr() as usize;
    Headers { bias: island.start, name: c"[whyprof]".as_ptr(), headers, count: 2, thread_storage: [0; 2], ..real }
}
