//! The functions that allocate memory, whichever module has them.

use super::counters::ALLOCATIONS;
use crate::session::{Module, State};
use anyhow::{Result, bail};
use layout::FileAddress;
use layout::work::site::SIZE_ARGUMENT;
use profile::work::Work;
use std::sync::atomic::Ordering::Relaxed;

/// Each with a mask of the arguments whose product is the size. `operator new` and Rust's default allocator use them.
const FUNCTIONS: [(&str, u32); 15] = [
    ("malloc", 0b1),
    ("calloc", 0b11),
    ("realloc", 0b10),
    ("reallocarray", 0b110),
    ("aligned_alloc", 0b10),
    ("memalign", 0b10),
    ("posix_memalign", 0b100),
    ("valloc", 0b1),
    ("pvalloc", 0b1),
    ("mallocx", 0b1),
    ("rallocx", 0b10),
    ("zalloc", 0b1),
    ("malloc_aligned", 0b1),
    ("zalloc_aligned", 0b1),
    ("realloc_aligned", 0b10),
];
/// What jemalloc, mimalloc and tcmalloc put before those names.
const PREFIXES: [&str; 4] = ["je_", "_rjem_", "mi_", "tc_"];
/// The allocators that replace `operator new` do not call `malloc` from it.
const OPERATORS: [&str; 2] = ["_Znwm", "_Znam"];

/// Whether the run counts allocations or their bytes.
pub fn are_counted(state: &State) -> bool {
    state.published().work.allocations.iter().any(|counter| counter.load(Relaxed) != 0)
}

/// The module's allocating functions with their [site](layout::work::site) bits, if allocations are counted.
pub fn of(module: &Module, state: &State) -> Vec<(FileAddress, u32)> {
    if !are_counted(state) {
        return Vec::new();
    }
    let size = |symbol: &str| {
        let prefixed = PREFIXES.iter().find_map(|prefix| symbol.strip_prefix(prefix));
        // Programs have a `zalloc` of their own, with other arguments.
        let known = if prefixed.is_some() { &FUNCTIONS[..] } else { &FUNCTIONS[..11] };
        let mask = known.iter().find(|it| it.0 == prefixed.unwrap_or(symbol)).map(|it| it.1);
        mask.or_else(|| OPERATORS.iter().any(|operator| symbol.starts_with(operator)).then_some(0b1))
    };
    let symbols = module.symbols();
    let own = symbols.functions().iter().filter_map(|it| Some((it.range.start, size(&it.name)?)));
    let exported = module.elf.exports().into_iter().filter(|it| !it.is_indirect);
    let all = own.chain(exported.filter_map(|it| Some((it.address, size(it.name)?))));
    all.map(|(address, mask)| (address, mask * SIZE_ARGUMENT)).collect()
}

/// Drops the counters of allocations, and fails, if there was nothing to count them by.
pub fn check(state: &State, work: &mut Work) -> Result<()> {
    if are_counted(state) && !state.work_names().has_allocator {
        ALLOCATIONS.iter().for_each(|name| super::harvest::drop_counter(work, name));
        bail!("allocations cannot be counted: no malloc of the program could be probed");
    }
    Ok(())
}
