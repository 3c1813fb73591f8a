//! System calls, without libc.

use crate::x86_64::{self, numbers::*};
use core::ffi::CStr;
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use layout::x86_64::PAGE;

pub const EPERM: isize = -1;
pub const EINTR: isize = -4;
pub const E2BIG: isize = -7;
pub const EAGAIN: isize = -11;
pub const ENOMEM: isize = -12;
pub const EINVAL: isize = -22;
pub const EOPNOTSUPP: isize = -95;
pub const ETIMEDOUT: isize = -110;
pub const EINPROGRESS: isize = -115;

pub const READ: usize = 1;
pub const READ_WRITE: usize = 3;
pub const EXECUTE: usize = 4;

/// The advice that keeps memory out of core dumps.
pub const DONT_DUMP: usize = 16;

/// The descriptor that stands for the current folder.
pub const CURRENT_FOLDER: usize = -100isize as usize;

/// Whether the agent must make no system call and not read the cycle counter.
pub static CONFINED: AtomicBool = AtomicBool::new(false);

/// Has every later [`call`] fail, also in a thread that is in the agent now.
pub fn refuse_calls() {
    CONFINED.store(true, Relaxed);
}

/// Makes a system call with up to six arguments.
///
/// # Safety
/// The arguments must be valid for the call.
#[inline]
pub unsafe fn call<const N: usize>(number: usize, given: [usize; N]) -> isize {
    if CONFINED.load(Relaxed) {
        return EPERM;
    }
    // SAFETY: the caller vouches for the arguments, and the kernel ignores the rest.
    unsafe { x86_64::syscall(number, core::array::from_fn(|index| given.get(index).copied().unwrap_or(0))) }
}

/// A system call's result as a value or a negative `errno`.
pub fn checked(result: isize) -> Result<usize, isize> {
    if (-4095..0).contains(&result) { Err(result) } else { Ok(result as usize) }
}

/// The calling thread's name, padded with zeroes.
pub fn thread_name() -> [u64; 2] {
    const GET_NAME: usize = 16;
    let mut name = [0; 2];
    // SAFETY: a name takes at most 16 bytes.
    unsafe { call(PRCTL, [GET_NAME, name.as_mut_ptr() as usize]) };
    name
}

/// One of the `get…id` calls.
pub fn id(number: usize) -> u32 {
    // SAFETY: they take no arguments.
    unsafe { call(number, []) as u32 }
}

/// The process's soft and hard limit on a `resource`.
pub fn limits(resource: usize) -> [usize; 2] {
    let mut limits = [usize::MAX; 2];
    // SAFETY: the limits outlive the call.
    unsafe { call(PRLIMIT, [0, resource, 0, limits.as_mut_ptr() as usize]) };
    limits
}

/// Changes them.
pub fn set_limits(resource: usize, limits: [usize; 2]) -> isize {
    // SAFETY: the limits outlive the call.
    unsafe { call(PRLIMIT, [0, resource, limits.as_ptr() as usize]) }
}

/// Maps private, zeroed, writable memory: exactly `at`, or anywhere if that is zero. Nothing is replaced.
pub fn map(at: usize, bytes: usize) -> Result<usize, isize> {
    const PRIVATE_ANONYMOUS_UNRESERVED: usize = 0x4022;
    const FIXED_NOREPLACE: usize = 0x10_0000;
    let flags = PRIVATE_ANONYMOUS_UNRESERVED | if at == 0 { 0 } else { FIXED_NOREPLACE };
    // SAFETY: the new mapping overlaps no other.
    checked(unsafe { call(MMAP, [at, bytes, READ_WRITE, flags, usize::MAX, 0]) })
}

/// # Safety
/// Nothing may use the memory again.
pub unsafe fn unmap(at: usize, bytes: usize) {
    // SAFETY: as the caller vouches.
    unsafe { call(MUNMAP, [at, bytes]) };
}

/// # Safety
/// Nothing may need an access that this takes away.
pub unsafe fn protect(at: usize, bytes: usize, protection: usize) -> Result<usize, isize> {
    // SAFETY: as the caller vouches.
    checked(unsafe { call(MPROTECT, [at, bytes, protection]) })
}

/// Maps a System V segment, and keeps it out of core dumps.
pub fn attach(id: usize, writable: bool) -> Result<usize, isize> {
    const READ_ONLY: usize = 0o10000;
    // SAFETY: the kernel picks a free address.
    unsafe {
        let address = checked(call(SHMAT, [id, 0, if writable { 0 } else { READ_ONLY }]))?;
        call(MADVISE, [address, segment_bytes(id).unwrap_or(0), DONT_DUMP]);
        Ok(address)
    }
}

/// The size of a System V segment, if this process may read it.
pub fn segment_bytes(id: usize) -> Option<usize> {
    const IPC_STAT: usize = 2;
    let mut status = [0usize; 14];
    // SAFETY: `status` is as large as a `shmid_ds`.
    checked(unsafe { call(SHMCTL, [id, IPC_STAT, status.as_mut_ptr() as usize]) }).ok().map(|_| status[6])
}

/// Whether the page at `address` can be read. `rt_sigprocmask` copies the set in before it rejects a bad `how`.
pub fn is_readable(address: u64) -> bool {
    // SAFETY: the call fails either way, and changes nothing.
    address >= PAGE && unsafe { call(RT_SIGPROCMASK, [usize::MAX, address as usize, 0, 8]) } == EINVAL
}

/// Whether the aligned word at `address` can be written. The kernel is asked to set none of its bits.
pub fn is_writable(address: usize) -> bool {
    const WAKE_OP_PRIVATE: usize = 133;
    const OR_ZERO: usize = 2 << 28;
    // SAFETY: the word keeps its value, and nobody waits on code.
    unsafe { call(FUTEX, [address, WAKE_OP_PRIVATE, 0, 0, address, OR_ZERO]) >= 0 }
}

/// A `timespec`.
pub fn timespec(ns: u64) -> [u64; 2] {
    [ns / 1_000_000_000, ns % 1_000_000_000]
}

/// Sleeps for `ns`, or until a signal comes.
pub fn sleep(ns: u64) {
    // SAFETY: the `timespec` outlives the call.
    unsafe { call(NANOSLEEP, [timespec(ns).as_ptr() as usize]) };
}

/// Waits while `word`, which other processes share, holds `value`, for at most `ns`.
pub fn futex_wait(word: &AtomicU32, value: u32, ns: u64) -> isize {
    // SAFETY: the word and the `timespec` outlive the call.
    unsafe { call(FUTEX, [word.as_ptr() as usize, 0, value as usize, timespec(ns).as_ptr() as usize]) }
}

/// Wakes whoever waits on `word`.
pub fn futex_wake(word: &AtomicU32) {
    // SAFETY: the word outlives the call.
    unsafe { call(FUTEX, [word.as_ptr() as usize, 1, 1]) };
}

const SET_MASK: usize = 2;

/// Makes `mask` the calling thread's blocked signals, and returns those that were.
pub fn block_signals(mask: u64) -> Option<u64> {
    let mut old = 0;
    // SAFETY: the masks outlive the call.
    (unsafe { call(RT_SIGPROCMASK, [SET_MASK, &raw const mask as usize, &raw mut old as usize, 8]) } == 0)
        .then_some(old)
}

/// Runs `work`, for which other threads may wait, so that no handler can hold it up or leave it by `longjmp`.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    let (old, result) = (block_signals(u64::MAX), work());
    if let Some(old) = old {
        // SAFETY: the mask outlives the call, which must be made even if calls have been refused meanwhile.
        unsafe { x86_64::syscall(RT_SIGPROCMASK, [SET_MASK, &raw const old as usize, 0, 8, 0, 0]) };
    }
    result
}

/// What the kernel has counted of a thread.
pub struct Usage {
    /// Minor and major.
    pub faults: [u64; 2],
    /// Voluntary and involuntary.
    pub switches: [u64; 2],
}

/// The calling thread's.
pub fn thread_usage() -> Result<Usage, isize> {
    const THREAD: usize = 1;
    let mut usage = [0u64; 18];
    // SAFETY: `usage` is as large as a `struct rusage`.
    checked(unsafe { call(GETRUSAGE, [THREAD, usage.as_mut_ptr() as usize]) })?;
    Ok(Usage { faults: [usage[8], usage[9]], switches: [usage[16], usage[17]] })
}

/// What `fstat` says.
pub struct Status {
    pub device: u64,
    pub inode: u64,
    mode: u32,
}

impl Status {
    pub fn of(descriptor: usize) -> Option<Self> {
        let mut words = [0u64; 18];
        // SAFETY: `words` is as large as a `struct stat`.
        checked(unsafe { call(FSTAT, [descriptor, words.as_mut_ptr() as usize]) }).ok()?;
        Some(Self { device: words[0], inode: words[1], mode: words[3] as u32 })
    }

    /// Whether it is a regular file or a block device.
    pub fn is_on_disk(&self) -> bool {
        matches!(self.mode & 0o170000, 0o100000 | 0o060000)
    }
}

/// A descriptor that is closed when dropped.
pub struct Descriptor(pub usize);

impl Descriptor {
    /// Opens `path` to read it.
    pub fn read(path: &CStr) -> Option<Self> {
        const CLOSE_ON_EXEC: usize = 0o2000000;
        // SAFETY: the path is a C string.
        checked(unsafe { call(OPENAT, [CURRENT_FOLDER, path.as_ptr() as usize, CLOSE_ON_EXEC]) }).ok().map(Self)
    }

    /// Opens `path` only to name it. `path` may be the program's, and so invalid.
    pub fn locate(folder: usize, path: usize) -> Option<Self> {
        const PATH_CLOSE_ON_EXEC: usize = 0o12000000;
        // SAFETY: the kernel checks the path.
        checked(unsafe { call(OPENAT, [folder, path, PATH_CLOSE_ON_EXEC]) }).ok().map(Self)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the descriptor is the agent's.
        unsafe { call(CLOSE, [self.0]) };
    }
}

/// Writes a C string into a buffer. What does not fit is cut off.
pub struct Writer<'a> {
    buffer: &'a mut [u8],
    length: usize,
}

impl<'a> Writer<'a> {
    pub fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, length: 0 }
    }

    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        for (place, &byte) in self.buffer.iter_mut().skip(self.length).zip(bytes) {
            *place = byte;
            self.length += 1;
        }
        self
    }

    pub fn number(self, number: usize) -> Self {
        let writer = if number < 10 { self } else { self.number(number / 10) };
        writer.bytes(&[b'0' + (number % 10) as u8])
    }

    pub fn finish(self) -> &'a CStr {
        let ended = self.bytes(b"\0");
        CStr::from_bytes_until_nul(ended.buffer).unwrap_or(c"")
    }
}
