//! The entry points that islands call. [`Hook`] states what each must preserve.

use crate::intercept::{self, Call};
use core::arch::naked_asm;
use layout::island::Hook;
use layout::x86_64::unwind::Registers;

/// The address of the hook numbered `number`.
pub fn hook_address(number: u16) -> Option<u64> {
    let hooks: [(Hook, extern "C" fn()); _] = [
        (Hook::Syscall, syscall),
        (Hook::Cloned, cloned),
        (Hook::Visit, visit),
        (Hook::CancellableSyscall, cancellable_syscall),
        (Hook::TimeCall, super::calls::whyprof_time_call),
        (Hook::WatchCall, super::calls::whyprof_watch_call),
        (Hook::RecordPath, super::paths::record_path),
        (Hook::CheckBurst, check_burst),
        (Hook::RecordTarget, record_target),
        (Hook::Redirect, super::paths::redirect),
        (Hook::WorkCall, super::work::whyprof_work_call),
    ];
    hooks.into_iter().find(|&(hook, _)| hook as u16 == number).map(|(_, entry)| entry as usize as u64)
}

/// What a hook has pushed.
#[repr(C)]
struct Frame {
    rax: usize,
    /// `rdi`, `rsi`, `rdx`, `r10`, `r8` and `r9`.
    arguments: [usize; 6],
    r11: usize,
    rcx: usize,
    flags: usize,
    rbp: u64,
    return_address: u64,
}

impl Frame {
    fn caller(&self) -> Registers {
        Registers {
            pc: self.return_address.wrapping_sub(1),
            sp: &raw const self.return_address as u64 + 8,
            fp: self.rbp,
        }
    }
}

/// A hook that hands `$handler` its [`Frame`] and restores all registers from it.
/// The agent is compiled for SSE2 alone, which leaves the upper halves of the vector registers as they are.
macro_rules! hook {
    ($name:ident, $handler:ident) => {
        #[unsafe(naked)]
        pub(super) extern "C" fn $name() {
            naked_asm!(
                ".cfi_startproc",
                "push rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16",
                "mov rbp, rsp; .cfi_def_cfa_register rbp",
                "pushfq; push rcx; push r11; push r9; push r8; push r10; push rdx; push rsi; push rdi; push rax",
                "mov rdi, rsp; and rsp, -16; sub rsp, 256",
                ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", "movaps [rsp + 16 * \\n], xmm\\n", ".endr",
                "cld; call {handler}",
                ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", "movaps xmm\\n, [rsp + 16 * \\n]", ".endr",
                "lea rsp, [rbp - 80]",
                "pop rax; pop rdi; pop rsi; pop rdx; pop r10; pop r8; pop r9; pop r11; pop rcx; popfq",
                "pop rbp; .cfi_def_cfa rsp, 8; .cfi_same_value rbp",
                "ret",
                ".cfi_endproc",
                handler = sym $handler,
            )
        }
    };
}

hook!(syscall, on_syscall);
hook!(cloned, on_cloned);
hook!(cancellable_syscall, on_cancellable_syscall);
hook!(take_turn, on_turn);
hook!(check_burst, on_burst_check);
hook!(record_target, on_target);
hook!(learn_target, on_unknown_target);

extern "C" fn on_turn(frame: &mut Frame) {
    crate::paths::take_turn(frame.rcx as isize);
}

extern "C" fn on_burst_check(frame: &mut Frame) {
    const ZERO: usize = 1 << 6;
    frame.flags = frame.flags & !ZERO | if crate::paths::burst_goes_on() { 0 } else { ZERO };
}

extern "C" fn on_target(frame: &mut Frame) {
    // SAFETY: the caller pushed them.
    let [site, target] = unsafe { (frame.caller().sp as *const [usize; 2]).read_unaligned() };
    crate::paths::record_target(site as isize, frame.return_address as usize, target);
}

extern "C" fn on_unknown_target(frame: &mut Frame) {
    let target = frame.caller().sp as *mut usize;
    // SAFETY: the caller pushed it.
    unsafe { target.write_unaligned(crate::paths::redirect::learn(target.read_unaligned())) };
}

extern "C" fn on_syscall(frame: &mut Frame) {
    let call = Call { number: frame.rax, arguments: frame.arguments, caller: frame.caller(), bridge: None };
    let result = intercept::syscall(&call);
    frame.rcx = result.is_none().into();
    frame.rax = result.map_or(frame.rax, |result| result as usize);
}

hook!(timed_visit, on_timed_visit);

/// Most of the additions that come here are not to a counter, so this turns them away without touching the flags.
#[unsafe(naked)]
extern "C" fn visit() {
    const _: () = assert!(size_of::<[layout::Counter; layout::COUNTERS]>() == 1 << 16);
    naked_asm!(
        ".cfi_startproc",
        "push rcx; .cfi_def_cfa_offset 16",
        "mov rcx, [rip + {minus_counters}]; lea rcx, [rcx + rax]; mov cx, 0; jrcxz 3f",
        "2: .cfi_remember_state; pop rcx; .cfi_def_cfa_offset 8",
        "ret; .cfi_restore_state",
        "3: mov rcx, [rax + {timed}]; jrcxz 2b",
        "pop rcx; .cfi_def_cfa_offset 8",
        "jmp {timed_visit}",
        ".cfi_endproc",
        minus_counters = sym crate::causal::coz::MINUS_COUNTERS,
        timed = const core::mem::offset_of!(layout::Counter, timed),
        timed_visit = sym timed_visit,
    )
}

extern "C" fn on_timed_visit(frame: &mut Frame) {
    // SAFETY: `visit` has found that it points at a counter.
    crate::causal::coz::stamp(unsafe { &*(frame.rax as *const layout::Counter) }, frame.caller());
}

extern "C" fn on_cloned(frame: &mut Frame) {
    intercept::cloned(frame.rax as isize);
}

/// The C arguments are the cancellation word, the number, and six for the call, of which two are on the stack.
extern "C" fn on_cancellable_syscall(frame: &mut Frame) {
    let [word, number, a, _, c, d] = frame.arguments;
    let caller = frame.caller();
    // SAFETY: the caller pushed two arguments, and `r11` holds the function that they were meant for.
    let ([e, f], bridge) =
        unsafe { (*(caller.sp as *const [usize; 2]), core::mem::transmute::<usize, intercept::Bridge>(frame.r11)) };
    let call = Call { number, arguments: [a, frame.rcx, c, d, e, f], caller, bridge: Some((bridge, word)) };
    frame.rax = intercept::syscall(&call).unwrap_or_else(|| call.make()) as usize;
}
