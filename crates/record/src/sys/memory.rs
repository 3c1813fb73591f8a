//! whyprof's own heap.

/// Keeps glibc from reserving 64 MiB of address space for each thread's heap.
pub fn share_one_heap() {
    // SAFETY: it takes no pointer.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
}
