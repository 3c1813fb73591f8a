//! The part of whyprof that runs inside the profiled program.
//!
//! Cargo builds this crate only to check it. `whyprof-record` compiles it again with `--cfg preload`, into a shared
//! object that needs no other library, not even libc, and embeds that.
//!
//! The program must behave as it does alone. So code in this crate:
//!
//! 1. Never allocates from the program's heap, takes a lock that it can hold, panics or unwinds. Any of it may run in
//!    a signal handler, be interrupted by one that enters it again, or be left by `longjmp`. That may spoil a number and
//!    nothing else: per-thread state is in `Cell`s, and every index is bounded where it is used.
//! 2. Makes system calls directly, so `errno` never changes, and keeps no descriptor open.
//! 3. Uses little of the program's stack: buffers are in shared memory or in the [`thread::Thread`].
//! 4. Decides nothing. It counts, times, samples and delays as `record` says, and stops when `record` is gone.
#![no_std]
#![allow(unsafe_code)]

mod calls;
pub mod causal;
mod clock;
mod descheduling;
mod intercept;
mod link;
mod paths;
pub mod process;
mod sys;
mod thread;
mod walk;
pub mod work;
mod x86_64;

#[cfg(preload)]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    x86_64::trap()
}
