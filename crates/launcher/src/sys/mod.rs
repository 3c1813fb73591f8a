//! The launcher: a program of a few pages, without libc. The build script compiles it on its own.
//!
//! Its stdin is a socket on which it takes a [`Request`] and answers with a [`Reply`]. Commands inherit its stdout and
//! stderr. It ends when the socket is closed.
#![cfg_attr(launcher, no_std, no_main, no_builtins)]

pub mod protocol;
mod x86_64;

use core::{mem::MaybeUninit, ptr::null};
use protocol::{Reply, Request};
use x86_64::{number::*, syscall, vfork};

const SOCKET: usize = 0;

/// What the child needs between `vfork` and `execve`.
struct Start {
    program: *const u8,
    folder: *const u8,
    arguments: *const *const u8,
    environment: *const *const u8,
    input: usize,
    signal_mask: u64,
    errno: *mut u64,
}

/// # Safety
/// This is the whole process, and the other end of its stdin keeps to the protocol.
unsafe extern "C" fn serve() -> ! {
    let (all_signals, mut signal_mask, default_action) = (u64::MAX, 0u64, &[0u64; 4]);
    let (mut memory, mut capacity) = (0, 0);
    // SAFETY: every call gets pointers to memory of the size that it uses. `memory` holds a pointer for each string
    // and two nulls, and after those the strings.
    unsafe {
        syscall(PRCTL, [PR_SET_CHILD_SUBREAPER, 1]);
        syscall(SIGPROCMASK, [SIG_SETMASK, &raw const all_signals as usize, &raw mut signal_mask as usize, 8]);
        // If this signal were ignored, there would be no child to wait for.
        syscall(SIGACTION, [SIGCHLD, default_action.as_ptr() as usize, 0, 8]);
        loop {
            let mut request = Request { bytes: 0, strings: 0, arguments: 0 };
            transfer(READ, &raw mut request as usize, size_of::<Request>());
            let table_bytes = (request.strings + 2) * size_of::<usize>();
            if table_bytes + request.bytes > capacity {
                syscall(MUNMAP, [memory, capacity]);
                capacity = table_bytes + request.bytes + 4096;
                memory = syscall(MMAP, [0, capacity, READ_WRITE, PRIVATE_ANONYMOUS, usize::MAX, 0]) as usize;
            }
            transfer(READ, memory + table_bytes, request.bytes);
            let (table, mut next) = (memory as *mut *const u8, (memory + table_bytes) as *const u8);
            for slot in 0..request.strings + 2 {
                if slot == 3 + request.arguments || slot == request.strings + 1 {
                    *table.add(slot) = null();
                    continue;
                }
                *table.add(slot) = next;
                while *next != 0 {
                    next = next.add(1);
                }
                next = next.add(1);
            }
            let mut reply = MaybeUninit::<Reply>::uninit();
            run(table, request.arguments, signal_mask, reply.as_mut_ptr());
            transfer(WRITE, reply.as_ptr() as usize, size_of::<Reply>());
        }
    }
}

/// Reads or writes all of a message, or else ends the process.
unsafe fn transfer(call: usize, mut address: usize, mut bytes: usize) {
    while bytes > 0 {
        // SAFETY: the caller owns `bytes` at `address`.
        let Ok(done @ 1..) = usize::try_from(unsafe { syscall(call, [SOCKET, address, bytes]) }) else { exit(0) };
        (address, bytes) = (address + done, bytes - done);
    }
}

/// Runs the command whose strings `table` lists to its end, and fills in `reply`.
unsafe fn run(table: *const *const u8, arguments: usize, signal_mask: u64, reply: *mut Reply) {
    // SAFETY: `table` is as the protocol has it, and this process sleeps while the child uses `start`.
    unsafe {
        let input = syscall(OPEN, [*table.add(2) as usize, READ_ONLY_CLOEXEC]);
        ((*reply).input_errno, (*reply).exec_errno) = (input.min(0).unsigned_abs() as u64, 0);
        if input < 0 {
            return;
        }
        let start = Start {
            program: *table,
            folder: *table.add(1),
            arguments: table.add(3),
            environment: table.add(4 + arguments),
            input: input as usize,
            signal_mask,
            errno: &raw mut (*reply).exec_errno,
        };
        syscall(CLOCK_GETTIME, [CLOCK_MONOTONIC, &raw mut (*reply).began as usize]);
        let child = vfork(become_command, &raw const start as usize);
        if child < 0 {
            (*reply).exec_errno = child.unsigned_abs() as u64;
        }
        let any_child = [usize::MAX, &raw mut (*reply).status as usize, 0, &raw mut (*reply).usage as usize];
        let mut reaped = 0;
        // Adopted orphans are reaped on the way.
        while child > 0 && reaped >= 0 && reaped != child {
            reaped = syscall(WAIT4, any_child);
        }
        syscall(CLOCK_GETTIME, [CLOCK_MONOTONIC, &raw mut (*reply).ended as usize]);
        syscall(CLOSE, [start.input]);
    }
}

unsafe extern "C" fn become_command(start: usize) -> ! {
    // SAFETY: `run` passes its `Start`, whose pointers are valid as these calls take them.
    unsafe {
        let start = &*(start as *const Start);
        syscall(DUP2, [start.input, SOCKET]);
        let mut result = if *start.folder == 0 { 0 } else { syscall(CHDIR, [start.folder as usize]) };
        if result == 0 {
            syscall(SIGPROCMASK, [SIG_SETMASK, &raw const start.signal_mask as usize, 0, 8]);
            result = syscall(EXECVE, [start.program as usize, start.arguments as usize, start.environment as usize]);
        }
        *start.errno = result.unsigned_abs() as u64;
    }
    exit(127)
}

fn exit(status: usize) -> ! {
    loop {
        // SAFETY: it takes no pointer.
        unsafe { syscall(EXIT, [status]) };
    }
}

#[cfg(launcher)]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(125)
}
