//! Tunes glibc's allocator for whyprof's own heap.

fn set(parameter: libc::c_int, value: libc::c_int) {
    // SAFETY: it takes no pointer.
    unsafe { libc::mallopt(parameter, value) };
}

/// Keeps glibc from reserving 64 MiB of address space for each thread's heap.
pub fn share_one_heap() {
    set(libc::M_ARENA_MAX, 1);
}

/// Has each thread's heap grow in large steps. By default it takes a system call for every page.
pub fn grow_in_large_steps() {
    // Setting the first stops glibc from raising the second by itself.
    set(libc::M_TOP_PAD, 1 << 20);
    set(libc::M_MMAP_THRESHOLD, 4 << 20);
}
