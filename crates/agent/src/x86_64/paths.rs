//! The memory around `gs`, and the fast halves of the hooks that sampled paths call.

use super::{hooks, numbers, syscall};
use crate::paths::redirect::{KNOWN, SLOTS};
use core::arch::{asm, naked_asm};

/// The word `offset` bytes from the calling thread's [base](layout::paths), which must have been set.
#[inline]
pub fn load(offset: isize) -> u64 {
    let value;
    // SAFETY: the callers stay within what is mapped around the base.
    unsafe { asm!("mov {}, gs:[{}]", out(reg) value, in(reg) offset, options(nostack, readonly, preserves_flags)) };
    value
}

/// Sets what [`load`] reads.
#[inline]
pub fn store(offset: isize, value: u64) {
    // SAFETY: as in `load`.
    unsafe { asm!("mov gs:[{}], {}", in(reg) offset, in(reg) value, options(nostack, preserves_flags)) };
}

/// Where the `ucontext_t` at `context` keeps the program counter.
pub fn program_counter(context: u64) -> *mut usize {
    (context + layout::x86_64::unwind::UCONTEXT[2]) as _
}

/// Whether the processor checks the calling thread's return addresses against a copy.
pub fn has_shadow_stack() -> bool {
    const STATUS: usize = 0x5005;
    let mut features = 0u64;
    // SAFETY: the kernel writes that word or nothing.
    unsafe { syscall(numbers::ARCH_PRCTL, [STATUS, &raw mut features as usize, 0, 0, 0, 0]) };
    features & 1 != 0
}

/// [`Hook::RecordPath`](layout::island::Hook::RecordPath)
#[unsafe(naked)]
pub extern "C" fn record_path() {
    naked_asm!(
        ".cfi_startproc",
        "dec qword ptr gs:[{left}]; js {turn}",
        "inc qword ptr gs:[rcx]; ret",
        ".cfi_endproc",
        left = const layout::pacing::LEFT,
        turn = sym hooks::take_turn,
    )
}

/// [`Hook::Redirect`](layout::island::Hook::Redirect)
#[unsafe(naked)]
pub extern "C" fn redirect() {
    naked_asm!(
        ".cfi_startproc",
        ".irp r, rax, rcx, rdx", "push \\r; .cfi_adjust_cfa_offset 8", ".endr",
        "mov rdx, [rsp + 32]; lea rcx, [rip + {known}]; mov eax, edx",
        "2: and eax, {mask}; cmp [rcx + rax], rdx; jne 4f",
        "mov rax, [rcx + rax + 8]; test rax, rax; jz 5f",
        "mov [rsp + 32], rax; .cfi_remember_state",
        ".irp r, rdx, rcx, rax", "pop \\r; .cfi_adjust_cfa_offset -8", ".endr",
        "ret; .cfi_restore_state",
        "4: cmp qword ptr [rcx + rax], 0; lea eax, [rax + 16]; jne 2b",
        "5:",
        ".irp r, rdx, rcx, rax", "pop \\r; .cfi_adjust_cfa_offset -8", ".endr",
        "jmp {learn}",
        ".cfi_endproc",
        known = sym KNOWN,
        mask = const 16 * (SLOTS - 1),
        learn = sym hooks::learn_target,
    )
}
