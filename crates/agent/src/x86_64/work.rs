//! The instructions that work items need, and the handlers of their trampoline, `work.s`.

use super::calls::Entry;
use crate::calls::frames::Frame;
use crate::work::functions;
use core::arch::asm;
use core::sync::atomic::AtomicU64;
use layout::x86_64::unwind::Registers;

unsafe extern "C" {
    /// [`Hook::WorkCall`](layout::island::Hook)
    pub safe fn whyprof_work_call();
    /// Where the call returns to.
    pub safe fn whyprof_work_return();
}

/// Adds to a word that only this thread writes. No signal handler can come between the load and the store.
#[inline(always)]
pub fn increase(word: &AtomicU64, amount: u64) {
    // SAFETY: the word is writable, and others only read it.
    unsafe { asm!("add [{}], {}", in(reg) word.as_ptr(), in(reg) amount, options(nostack)) };
}

#[inline(always)]
pub fn stack_pointer() -> u64 {
    let sp;
    // SAFETY: it only reads a register.
    unsafe { asm!("mov {}, rsp", out(reg) sp, options(nostack, nomem, preserves_flags)) };
    sp
}

/// Where a stack walk starts that is made before the calling function returns.
#[inline(always)]
pub fn here() -> Registers {
    let (pc, sp, fp);
    // SAFETY: it only reads registers. It may use the stack, so it comes after the function's prologue.
    unsafe { asm!("lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp", out("rax") pc, out("rcx") sp, out("rdx") fp) };
    Registers { pc, sp, fp }
}

/// # Safety
/// The kernel must allow the thread to read `register`.
pub unsafe fn performance_counter(register: u32) -> u64 {
    let (low, high): (u32, u32);
    // SAFETY: as the caller vouches.
    unsafe { asm!("rdpmc", in("ecx") register, out("eax") low, out("edx") high, options(nostack, preserves_flags)) };
    u64::from(high) << 32 | u64::from(low)
}

pub extern "C" fn on_enter(entry: &mut Entry) {
    entry.site = functions::enter(entry).map_or(0, |frame| core::ptr::from_ref(frame).addr());
}

pub extern "C" fn on_leave(entry: &Entry) {
    // SAFETY: the trampoline left its frame in the place of the site.
    functions::leave(unsafe { &*(entry.site as *const Frame) });
}

/// The trampoline's personality routine, which an unwinder calls as an exception passes.
pub extern "C" fn on_unwind(_version: i32, actions: i32) -> i32 {
    const CLEANUP_PHASE: i32 = 2;
    const CONTINUE_UNWIND: i32 = 8;
    if actions & CLEANUP_PHASE != 0 {
        functions::unwind();
    }
    CONTINUE_UNWIND
}
