//! The shared records that are particular to x86-64.

pub mod syscalls;
pub mod unwind;

/// The size of a page.
pub const PAGE: u64 = 4096;
/// The size of a cache line.
pub const CACHE_LINE: u64 = 64;

/// The time-stamp counter.
#[inline]
#[allow(unsafe_code)]
pub fn cycles() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { core::arch::x86_64::_rdtsc() }
}
