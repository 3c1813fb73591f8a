//! Hints to the kernel's scheduler.

/// Asks for the shortest time slice, with which Linux 6.12 and later let the calling thread preempt others when it
/// wakes. It needs no privilege, and older kernels ignore it.
pub fn wake_promptly() {
    const SHORTEST_SLICE_NS: u64 = 100_000;
    let size = size_of::<libc::sched_attr>();
    // SAFETY: zeroes are a valid `sched_attr`, and both calls are given its size.
    unsafe {
        let mut attributes: libc::sched_attr = std::mem::zeroed();
        if libc::syscall(libc::SYS_sched_getattr, 0, &mut attributes, size, 0) == 0 {
            attributes.sched_runtime = SHORTEST_SLICE_NS;
            libc::syscall(libc::SYS_sched_setattr, 0, &attributes, 0);
        }
    }
}
