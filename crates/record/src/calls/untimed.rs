//! Which functions must see their true return address, and so are counted and not timed.

use binary::{Elf, Export};
use layout::FileAddress;
use layout::calls::treatment;
use rayon::prelude::*;
use rewrite::Callees;

/// Functions that return twice, never or on another stack, or that walk the stack. Leading underscores are left out.
const NAMES: [&str; 27] = [
    "setjmp",
    "sigsetjmp",
    "longjmp",
    "siglongjmp",
    "longjmp_chk",
    "vfork",
    "clone",
    "getcontext",
    "setcontext",
    "swapcontext",
    "dlopen",
    "dlmopen",
    "dl_iterate_phdr",
    "backtrace",
    "libc_start_main",
    "cxa_throw",
    "cxa_rethrow",
    "pthread_exit",
    "pthread_unwind_next",
    "mcount",
    "fentry__",
    "morestack",
    "exit",
    "Exit",
    "quick_exit",
    "abort",
    "fexecve",
];
const PREFIXES: [&str; 10] =
    ["Unwind_", "unw_", "Ux86_64_", "ULx86_64_", "execv", "execl", "asan_", "tsan_", "msan_", "sanitizer_"];

/// How calls to `name` are treated, whatever its code is.
pub fn by_name(name: &str) -> u8 {
    match name.trim_start_matches('_') {
        "dlsym" | "dlvsym" => treatment::LOOK_UP,
        bare if NAMES.contains(&bare) || PREFIXES.iter().any(|prefix| bare.starts_with(prefix)) => treatment::COUNT,
        _ => treatment::TIME,
    }
}

/// Those of `functions` of `elf` that read their return address, or end in a function that does.
pub fn by_code<T: Send>(elf: &Elf, functions: Vec<(T, FileAddress)>) -> Vec<T> {
    if functions.is_empty() {
        return Vec::new();
    }
    let (callees, imports) = (Callees::new(elf), elf.imports());
    let import = |slot| imports.binary_search_by_key(&slot, |import| import.slot).ok().map(|index| imports[index]);
    let by_name = |slot| import(slot).is_some_and(|import| by_name(import.name) != treatment::TIME);
    let slot_does = |slot| {
        by_name(slot)
            || import(slot).and_then(|it| it.own).is_some_and(|own| callees.reads_return_address(own, by_name))
    };
    functions
        .into_par_iter()
        .with_min_len(8)
        .filter(|(_, entry)| callees.reads_return_address(*entry, slot_does))
        .map(|(it, _)| it)
        .collect()
}

/// What in a module rules out timing any call.
pub fn forbids_timing(elf: &Elf, exports: &[Export]) -> Option<&'static str> {
    // Of Boehm's collector, Ruby, Mono, D, GAP and JavaScriptCore. A timed call keeps its caller's `rbx` off the stack.
    const COLLECTORS: [&str; 6] =
        ["GC_malloc", "rb_gc_mark", "mono_gc_collect", "_d_allocmemory", "CollectBags", "JSGarbageCollect"];
    const OILPAN: &str = "_ZN5cppgc";
    const BOEHM_LINKED_IN: &[u8] = b"GC_INITIAL_HEAP_SIZE";
    if elf.soname().is_some_and(|name| name.starts_with("libunwind") && name.ends_with(".so.8")) {
        return Some("an unwinder that cannot pass a timed call");
    }
    let collects = exports.iter().any(|export| COLLECTORS.contains(&export.name) || export.name.starts_with(OILPAN))
        || memchr::memmem::find(elf.read_only_data(), BOEHM_LINKED_IN).is_some()
        || rewrite::spills_registers(elf).is_some();
    collects.then_some("a garbage collector that searches stacks, and could miss a pointer during a timed call")
}
