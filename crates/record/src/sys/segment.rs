//! System V shared memory. A segment is removed as soon as it is made, so nothing outlives its last user, and Linux
//! still lets others attach it by its id: they need no descriptor and no path.

use layout::{Published, Shared};
use std::io;
use std::ops::Range;
use std::ptr::{NonNull, null};
use std::sync::atomic::AtomicU64;

/// A record for which any bytes are valid, and which holds only atomics.
///
/// # Safety
/// Exactly that.
pub unsafe trait Atomics: Sync {}
// SAFETY: `layout` makes them of atomic integers alone.
unsafe impl Atomics for Published {}
// SAFETY: as above.
unsafe impl Atomics for Shared {}

/// A zeroed segment, attached for reading and writing. Only the pages that are touched take memory.
pub struct Segment {
    id: i32,
    start: NonNull<u8>,
    bytes: usize,
    /// What a process of another user may do, as a group's permission bits.
    guest_mode: u16,
}

// SAFETY: the memory is only reached through atomics, or by `write`, whose callers keep to separate parts.
unsafe impl Send for Segment {}
// SAFETY: as above.
unsafe impl Sync for Segment {}

impl Segment {
    /// Makes a segment that only this user can attach.
    pub fn new(bytes: usize, guests_write: bool) -> io::Result<Self> {
        // SAFETY: the kernel picks a free address, and the calls take no other pointers.
        unsafe {
            let id = libc::shmget(libc::IPC_PRIVATE, bytes, 0o600 | libc::SHM_NORESERVE);
            if id < 0 {
                return Err(io::Error::last_os_error());
            }
            let (start, failure) = (libc::shmat(id, null(), 0), io::Error::last_os_error());
            libc::shmctl(id, libc::IPC_RMID, std::ptr::null_mut());
            let start = NonNull::new(start.cast()).filter(|_| start as isize != -1).ok_or(failure)?;
            Ok(Self { id, start, bytes, guest_mode: if guests_write { 0o060 } else { 0o040 } })
        }
    }

    /// What `shmat` takes.
    pub fn id(&self) -> i32 {
        self.id
    }

    /// Its size.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The record with which the segment starts.
    pub fn record<T: Atomics>(&self) -> &T {
        assert!(size_of::<T>() <= self.bytes);
        // SAFETY: it fits, a page is aligned enough, and whatever others write is a valid `T`.
        unsafe { self.start.cast().as_ref() }
    }

    /// The whole segment as words.
    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: whatever others write is a valid word.
        unsafe { std::slice::from_raw_parts(self.start.cast().as_ptr(), self.bytes / 8) }
    }

    /// Those of the first `words` that may not be zero, page by page. To read any other page would allocate it.
    pub fn touched_words(&self, words: usize) -> Vec<Range<usize>> {
        const SHM_INFO: i32 = 14;
        const PAGE_WORDS: usize = layout::x86_64::PAGE as usize / 8;
        let words = words.min(self.bytes / 8);
        let mut resident = vec![0u8; words.div_ceil(PAGE_WORDS)];
        // As `struct shm_info`, whose fourth word counts the pages of all segments that are swapped out.
        let mut usage = [0u64; size_of::<libc::shmid_ds>() / 8];
        // SAFETY: the range is mapped, `resident` has a byte for each of its pages, and `usage` is large enough.
        let known = unsafe {
            libc::mincore(self.start.as_ptr().cast(), words * 8, resident.as_mut_ptr()) == 0
                && libc::shmctl(0, SHM_INFO, usage.as_mut_ptr().cast()) >= 0
        };
        let pages = (0..resident.len()).filter(|&page| !known || usage[3] != 0 || resident[page] & 1 != 0);
        pages.map(|page| page * PAGE_WORDS..words.min((page + 1) * PAGE_WORDS)).collect()
    }

    /// Copies `bytes` to `offset`, in a part that nobody reads yet.
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        assert!(offset.checked_add(bytes.len()).is_some_and(|end| end <= self.bytes));
        let in_page = offset % layout::x86_64::PAGE as usize;
        // SAFETY: it fits, and no reference into that part exists. The advice only saves a fault for each page.
        unsafe {
            libc::madvise(
                self.start.add(offset - in_page).as_ptr().cast(),
                in_page + bytes.len(),
                libc::MADV_POPULATE_WRITE,
            );
            self.start.add(offset).as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
    }

    fn status(&self) -> libc::shmid_ds {
        // SAFETY: zeroes are a valid `shmid_ds`, and the call fills it.
        unsafe {
            let mut status = std::mem::zeroed();
            libc::shmctl(self.id, libc::IPC_STAT, &mut status);
            status
        }
    }

    /// How many other processes have it attached.
    pub fn users(&self) -> u64 {
        self.status().shm_nattch.saturating_sub(1)
    }

    /// Lets processes of `group` attach it, in place of the last group that was admitted.
    pub fn admit(&self, group: u32) {
        let mut status = self.status();
        (status.shm_perm.gid, status.shm_perm.mode) = (group, 0o600 | self.guest_mode);
        // SAFETY: `status` is a valid `shmid_ds`.
        unsafe { libc::shmctl(self.id, libc::IPC_SET, &mut status) };
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: every reference into the segment borrowed `self`.
        unsafe { libc::shmdt(self.start.as_ptr().cast()) };
    }
}

/// Holds [`Published::recorder`]. It stays on the thread that took it, whose death the kernel reports.
pub struct Presence(
    *mut libc::pthread_mutex_t,
    #[expect(dead_code, reason = "it keeps the mutex mapped")] std::sync::Arc<Segment>,
);

impl Presence {
    /// Tells the agents that `record` is there, until this is dropped or the process dies.
    pub fn announce(published: std::sync::Arc<Segment>) -> Self {
        const _: () = assert!(size_of::<libc::pthread_mutex_t>() <= 64);
        let mutex = published.record::<Published>().recorder.as_ptr().cast_mut().cast();
        // SAFETY: the mutex fits, and nobody else writes there.
        unsafe {
            let mut robust = std::mem::zeroed();
            libc::pthread_mutexattr_init(&mut robust);
            libc::pthread_mutexattr_setrobust(&mut robust, libc::PTHREAD_MUTEX_ROBUST);
            libc::pthread_mutex_init(mutex, &robust);
            libc::pthread_mutex_lock(mutex);
        }
        Self(mutex, published)
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        // SAFETY: this thread locked it, and it is still mapped.
        unsafe { libc::pthread_mutex_unlock(self.0) };
    }
}
