//! The trampolines through which the agent sees a call return.
//!
//! Overwriting a return address would spoil the processor's prediction and every unwinder's walk. So a trampoline
//! moves the address to a [`Frame`], points `rbx` at that, and calls the function from the very stack slot that the
//! caller used, which leaves the stack arguments in place. Its call frame information reads the frame.

use crate::calls::frames::{Frame, TIMED};
use crate::calls::{TICK, enter, leave};
use crate::thread::Thread;
use core::arch::{asm, global_asm};
use core::mem::offset_of;
use core::ops::Range;
use layout::calls::flag;

unsafe extern "C" {
    /// [`Hook::TimeCall`](layout::island::Hook)
    pub safe fn whyprof_time_call();
    /// [`Hook::WatchCall`](layout::island::Hook)
    pub safe fn whyprof_watch_call();
    safe fn whyprof_time_nothing();
    safe fn whyprof_trampolines();
    safe fn whyprof_trampolines_end();
}

/// `MXCSR` with every exception masked, rounding to nearest.
const DEFAULT_MXCSR: u32 = 0x1f80;

/// The stack while the agent looks at a call.
#[repr(C)]
pub struct Entry {
    /// `rax`, `rdi`, `rsi`, `rdx`, `rcx`, `r8`, `r9` and `r10`.
    registers: [usize; 8],
    r11: usize,
    rbx: usize,
    /// `r12` to `r15`.
    preserved: [usize; 4],
    rbp: usize,
    /// Where the call goes on.
    pub target: usize,
    /// The site's number and flags.
    pub site: usize,
    pub return_address: usize,
}

impl Entry {
    /// One of the six that are passed in registers, from 0.
    pub fn argument(&self, index: usize) -> usize {
        self.registers[1 + index % 6]
    }

    /// Wipes the function's address from the register in which lazy binding leaves it.
    pub fn forget_binding(&mut self) {
        self.r11 = 0;
    }

    /// The frame of the call that this is a tail call of.
    fn continued(&self) -> Option<&Frame> {
        // SAFETY: a function restores `rbx` before a tail call, and a trampoline had pointed it at its frame.
        is_trampoline(self.return_address).then(|| unsafe { &*(self.rbx as *const Frame) })
    }

    /// Where the call would return to without the agent.
    pub fn true_return_address(&self) -> usize {
        self.continued().map_or(self.return_address, true_return_address)
    }

    /// The caller's stack pointer.
    pub fn sp(&self) -> usize {
        &raw const self.return_address as usize + 8
    }

    /// See [`Frame::cfa`]. There is none for the eighth tail call in a row.
    pub fn cfa(&self) -> Option<usize> {
        Some(self.continued().map_or(self.sp() + 7, |frame| frame.cfa.get() - 1)).filter(|&cfa| cfa > self.sp())
    }

    /// Puts into `frame` what the trampoline needs.
    pub fn fill(&self, frame: &Frame, cfa: usize) {
        frame.return_address.set(self.return_address);
        frame.callers_rbx.set(self.rbx);
        frame.sp.set(self.sp());
        frame.cfa.set(cfa);
        frame.target.set(self.target);
        frame.site.set(self.site);
    }
}

/// Whether `address` is one that a timed or watched call returns to.
pub fn is_trampoline(address: usize) -> bool {
    (whyprof_trampolines as *const () as usize..whyprof_trampolines_end as *const () as usize).contains(&address)
        || address == super::work::whyprof_work_return as *const () as usize
}

/// Where the call of `frame` would return to without the agent.
pub fn true_return_address(mut frame: &Frame) -> usize {
    while is_trampoline(frame.return_address.get()) {
        // SAFETY: as in `Entry::continued`.
        frame = unsafe { &*(frame.callers_rbx.get() as *const Frame) };
    }
    frame.return_address.get()
}

/// What kind of instruction made a call.
pub struct CallInstruction {
    pub indirect: bool,
    pub through_r11: bool,
    /// Where it led, if it used a register that functions preserve.
    pub target: Option<usize>,
}

/// The instruction before `return_address`, which is in a module's `text` or in generated code.
///
/// # Safety
/// It must have made the call of `entry`, or one that ended in that.
pub unsafe fn call_before(entry: &Entry, return_address: usize, text: Option<&Range<usize>>) -> CallInstruction {
    let start = return_address.wrapping_sub(5);
    if !text.map_or_else(|| crate::sys::is_readable(start as u64), |text| text.contains(&start)) {
        return CallInstruction { indirect: true, through_r11: false, target: None };
    }
    // SAFETY: as just checked.
    let [opcode, displacement @ ..] = unsafe { *(start as *const [u8; 5]) };
    // Read as a displacement, the end of an indirect call leads far away.
    let is_near = i32::from_le_bytes(displacement).unsigned_abs() < 1 << 28;
    let target = match displacement {
        [_, 0x41, 0xff, operand @ 0xd4..=0xd7] => Some(entry.preserved[usize::from(operand & 3)]),
        [_, _, 0xff, 0xd3] => Some(entry.rbx),
        [_, _, 0xff, 0xd5] => Some(entry.rbp),
        _ => None,
    };
    let through_r11 = displacement[1..] == [0x41, 0xff, 0xd3];
    let indirect = opcode != 0xe8 || (!is_near && displacement[2] == 0xff);
    CallInstruction { indirect, through_r11, target: target.filter(|_| !through_r11) }
}

/// Times a call to a function that does nothing.
pub fn time_nothing() {
    whyprof_time_nothing();
}

/// Runs `work`, whose arithmetic then neither traps nor shows in the program's floating-point flags.
pub fn with_own_arithmetic(work: impl FnOnce()) {
    #[inline(never)]
    fn apart(work: impl FnOnce()) {
        work();
    }
    let mut theirs = 0u32;
    // SAFETY: Rust expects the default, and no arithmetic of the agent follows the change back.
    unsafe {
        asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut theirs, in(reg) &DEFAULT_MXCSR, options(nostack));
        apart(work);
        asm!("ldmxcsr [{}]", in(reg) &raw const theirs, options(nostack));
    }
}

extern "C" fn on_enter(entry: &mut Entry) {
    entry.site = enter::enter(entry).map_or(0, |frame| core::ptr::from_ref(frame).addr());
}

extern "C" fn on_leave(entry: &Entry) {
    // SAFETY: the trampoline left its frame in `r11`.
    leave::leave(unsafe { &*(entry.r11 as *const Frame) });
}

global_asm!(
    include_str!("calls.s"),
    include_str!("work.s"),
    on_work_enter = sym super::work::on_enter,
    on_work_leave = sym super::work::on_leave,
    on_work_unwind = sym super::work::on_unwind,
    on_enter = sym on_enter,
    on_leave = sym on_leave,
    tick_address = sym TICK,
    confined = sym crate::sys::CONFINED,
    default_mxcsr = const DEFAULT_MXCSR,
    empty = const enter::EMPTY,
    watch = const flag::WATCH,
    timed = const TIMED as i64,
    target = const offset_of!(Frame, target),
    site = const offset_of!(Frame, site),
    next_free = const offset_of!(Frame, next_free),
    tick = const offset_of!(Frame, tick),
    spill = const offset_of!(Frame, spill),
    began = const offset_of!(Frame, began),
    ended = const offset_of!(Frame, ended),
    free = const offset_of!(Thread, calls.frames.free),

);
