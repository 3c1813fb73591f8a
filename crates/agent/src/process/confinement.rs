//! Lets go of a process that is about to forbid what the agent does, and might be killed for it.
//!
//! Its code stays instrumented, since counting needs no system call. Nothing is sampled, timed or followed any more.

use crate::intercept::Call;
use crate::link::Link;
use crate::sys::{self, Descriptor};
use crate::x86_64::numbers::{OWN, PERF_EVENT_OPEN, PRCTL};
use crate::{thread, x86_64};
use layout::channel::Question;

/// `struct sock_filter`
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Instruction {
    code: u16,
    /// How many instructions to skip if a test holds, and if it does not.
    skips: [u8; 2],
    operand: u32,
}

/// Comes before the program's `prctl` or `seccomp`.
#[cold]
pub fn before(link: Link, call: &Call) {
    let [operation, second, filter, ..] = call.arguments;
    let confines = match (call.number == PRCTL, operation as u32, second as u32) {
        // Strict mode, or a fault at each reading of the cycle counter.
        (true, 22, 1) | (false, 0, 0) | (true, 26, 2) => true,
        (true, 22, 2) | (false, 1, _) => instructions(filter).is_some_and(|filter| !spares_agent(filter)),
        _ => false,
    };
    if confines {
        Link::let_go();
        thread::stop_all_ticks(link);
        // `record` answers once its perf events can send no more signals.
        let program = Descriptor::locate(sys::CURRENT_FOLDER, c"/proc/self/exe".as_ptr() as usize);
        let _ = program
            .and_then(|program| link.ask_about(Question::Confined, program.0))
            .or_else(|| link.ask(Question::Confined, [0; 3], b""));
        sys::refuse_calls();
    }
}

/// What the `struct sock_fprog` at `address` holds. Libraries pass none to learn whether the kernel has filters.
fn instructions(address: usize) -> Option<&'static [Instruction]> {
    let is_readable = |start: usize, bytes: usize| {
        (start..start.saturating_add(bytes)).step_by(8).all(|word| sys::is_readable(word as u64))
    };
    // SAFETY: all of it can be read, and any bytes are an `Instruction`.
    unsafe {
        let [length, start] = is_readable(address, 16).then(|| (address as *const [usize; 2]).read_unaligned())?;
        let length = usize::from(length as u16);
        (length > 0 && is_readable(start, 8 * length)).then(|| core::slice::from_raw_parts(start as _, length))
    }
}

fn spares_agent(filter: &[Instruction]) -> bool {
    const FAIL: u32 = 0x0005;
    const LOG: u32 = 0x7ffc;
    const ALLOW: u32 = 0x7fff;
    OWN.iter().all(|&number| match verdict(filter, number as u32).map(|verdict| verdict >> 16) {
        Some(ALLOW | LOG) => true,
        action => (number, action) == (PERF_EVENT_OPEN, Some(FAIL)),
    })
}

/// What `filter` returns for system call `number`, unless that depends on more than the number.
fn verdict(filter: &[Instruction], number: u32) -> Option<u32> {
    const LOAD: u16 = 0x20;
    const JUMP: u16 = 0x05;
    const IF_EQUAL: u16 = 0x15;
    const IF_GREATER: u16 = 0x25;
    const IF_NOT_LESS: u16 = 0x35;
    const IF_ANY_BIT: u16 = 0x45;
    const RETURN: u16 = 0x06;
    let (mut at, mut value) = (0, 0);
    loop {
        let Instruction { code, skips, operand } = *filter.get(at)?;
        let skip = |holds: bool| usize::from(skips[usize::from(!holds)]);
        at += 1 + match (code, operand) {
            (LOAD, 0 | 4) => {
                value = if operand == 0 { number } else { x86_64::AUDIT_ARCHITECTURE };
                0
            }
            (JUMP, _) => operand as usize,
            (IF_EQUAL, _) => skip(value == operand),
            (IF_GREATER, _) => skip(value > operand),
            (IF_NOT_LESS, _) => skip(value >= operand),
            (IF_ANY_BIT, _) => skip(value & operand != 0),
            (RETURN, _) => return Some(operand),
            _ => return None,
        };
    }
}
