//! Clocks, in nanoseconds.

use crate::process::loader::Symbol;
use crate::{sys, x86_64::numbers::CLOCK_GETTIME};

const MONOTONIC_COARSE: i32 = 6;

static VDSO_CLOCK: Symbol = Symbol::new(c"__vdso_clock_gettime");
static VDSO_CORE: Symbol = Symbol::new(c"__vdso_getcpu");

/// The calling thread's own clocks, by the ids that the kernel gives them.
#[derive(Clone, Copy)]
#[repr(isize)]
pub enum ThreadClock {
    /// Exactly the time that it has run.
    Running = -2,
    /// The scheduler ticks that found it in user code.
    UserTicks = -3,
    /// The scheduler ticks that found it running.
    Ticks = -4,
}

fn nanoseconds([seconds, ns]: [u64; 2]) -> u64 {
    seconds * 1_000_000_000 + ns
}

fn ask_kernel(clock: isize) -> u64 {
    let mut time = [0; 2];
    // SAFETY: `time` is a `timespec`.
    unsafe { sys::call(CLOCK_GETTIME, [clock as usize, time.as_mut_ptr() as usize]) };
    nanoseconds(time)
}

impl ThreadClock {
    /// It costs a system call.
    pub fn read(self) -> u64 {
        ask_kernel(self as isize)
    }
}

/// `CLOCK_MONOTONIC`
#[inline]
pub fn now() -> u64 {
    const MONOTONIC: i32 = 1;
    read(MONOTONIC)
}

/// The same as of the last scheduler tick. It does not read the cycle counter, which a sandbox may forbid.
pub fn roughly_now() -> u64 {
    read(MONOTONIC_COARSE)
}

#[inline]
fn read(clock: i32) -> u64 {
    let mut time = [0; 2];
    // SAFETY: that is the function's type.
    match unsafe { VDSO_CLOCK.function::<extern "C" fn(i32, &mut [u64; 2]) -> i32>() } {
        Some(read) => read(clock, &mut time),
        None => return ask_kernel(clock as isize),
    };
    nanoseconds(time)
}

/// The time of the last scheduler tick, give or take a constant. It costs a system call.
pub fn last_tick() -> u64 {
    ask_kernel(MONOTONIC_COARSE as isize)
}

/// The core that the thread is on, or was a moment ago.
#[inline]
pub fn core() -> Option<u32> {
    let mut core = 0;
    // SAFETY: that is the function's type.
    let read = unsafe { VDSO_CORE.function::<extern "C" fn(&mut u32, usize, usize) -> i32>() }?;
    (read(&mut core, 0, 0) == 0).then_some(core)
}
