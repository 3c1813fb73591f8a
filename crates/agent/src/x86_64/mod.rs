//! All that the agent knows of x86-64.

pub mod calls;
mod hooks;
#[cfg(preload)]
mod memory;
pub mod numbers;
pub mod paths;
pub mod work;

pub use hooks::hook_address;

use core::arch::{asm, global_asm, naked_asm};

/// What a seccomp filter is told of the architecture.
pub const AUDIT_ARCHITECTURE: u32 = 0xc000_003e;

/// The address of the loader's `_r_debug`, or zero in a program without libc, which does not bring the loader into
/// scope. The reference is weak so that such a program still starts.
pub fn rendezvous() -> usize {
    let address;
    // SAFETY: the loader has filled that entry of the global offset table.
    unsafe {
        asm!(".weak _r_debug", "mov {}, [rip + _r_debug@GOTPCREL]", out(reg) address, options(nostack, readonly, pure));
    }
    address
}

/// Makes a system call. The result is `-errno` on failure.
///
/// # Safety
/// The arguments must be valid for the call.
#[inline]
pub unsafe fn syscall(number: usize, [a, b, c, d, e, f]: [usize; 6]) -> isize {
    let result;
    // SAFETY: this is the kernel's calling convention, and the caller vouches for the arguments.
    unsafe {
        asm!("syscall", inlateout("rax") number => result, in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d,
            in("r8") e, in("r9") f, lateout("rcx") _, lateout("r11") _, options(nostack));
    }
    result
}

/// Where a signal handler returns to. Unwinders and debuggers know a signal frame by these very bytes, as long as
/// no call frame information covers them or the byte before.
#[unsafe(naked)]
pub extern "C" fn signal_return_after_nop() {
    naked_asm!("nop", "mov rax, 15", "syscall")
}

/// Sets the calling thread's `gs` base, which the ABI leaves unused.
pub fn set_path_base(base: usize) {
    const SET_GS: usize = 0x1001;
    // SAFETY: only clones address memory from there.
    unsafe { syscall(numbers::ARCH_PRCTL, [SET_GS, base, 0, 0, 0, 0]) };
}

/// Inverts the `bits` of the word at `address` all at once, even if it is not aligned.
///
/// # Safety
/// The word must be writable.
pub unsafe fn flip_bits(address: usize, bits: u64) {
    // SAFETY: as the caller vouches.
    unsafe { asm!("lock xor [{}], {}", in(reg) address, in(reg) bits, options(nostack)) };
}

/// A jump that is to stand at `address` and lead to `target`, which is within its reach.
pub fn jump(address: usize, target: usize) -> [u8; 5] {
    let [a, b, c, d] = (target.wrapping_sub(address + 5) as u32).to_le_bytes();
    [0xe9, a, b, c, d]
}

/// Ends the process with `SIGILL`.
#[cfg(preload)]
pub fn trap() -> ! {
    // SAFETY: `ud2` never returns.
    unsafe { asm!("ud2", options(noreturn)) }
}

/// The agent's thread-local words. They are few, because they come out of each thread's stack.
#[repr(C)]
pub struct Locals {
    /// The address of the thread's [`Thread`](crate::thread::Thread), or a small number if it has none.
    pub thread: core::cell::Cell<usize>,
    /// The address of the thread's counter memory, or zero.
    pub counters: core::cell::Cell<usize>,
    /// The `pause` instructions since the thread last kept its books.
    pub spins: core::cell::Cell<u64>,
}

global_asm!(
    ".pushsection .tbss,\"awT\",@nobits",
    ".balign 8",
    ".globl whyprof_locals",
    ".hidden whyprof_locals",
    "whyprof_locals: .zero {size}",
    ".popsection",
    size = const size_of::<Locals>(),
);

/// This thread's [`Locals`].
#[inline]
pub fn locals() -> &'static Locals {
    let address: *const Locals;
    // SAFETY: this is the initial-exec TLS sequence, and a preloaded object's TLS is static. Zeroes are valid
    // `Locals`, and since they are not `Sync` the reference stays with the thread.
    unsafe {
        asm!("mov {0}, fs:[0]", "add {0}, [rip + whyprof_locals@GOTTPOFF]", out(reg) address, options(nostack, readonly, pure));
        &*address
    }
}

/// How far [`Locals::counters`] is from the thread pointer. It is the same in every thread.
pub fn counters_offset() -> u64 {
    let offset: u64;
    // SAFETY: the loader has filled that entry of the global offset table.
    unsafe { asm!("mov {}, [rip + whyprof_locals@GOTTPOFF]", out(reg) offset, options(nostack, readonly, pure)) };
    offset.wrapping_add(core::mem::offset_of!(Locals, counters) as u64)
}

/// The same for [`Locals::spins`].
pub fn spins_offset() -> u64 {
    counters_offset()
        .wrapping_add((core::mem::offset_of!(Locals, spins) - core::mem::offset_of!(Locals, counters)) as u64)
}
