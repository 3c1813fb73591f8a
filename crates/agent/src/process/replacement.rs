//! Changes code that other threads may be running, all at once.
//!
//! The new code is made elsewhere and then moved over the old with `mremap`. A thread that needs one of the pages
//! meanwhile waits in the kernel, so none sees a mixture, and neither does a forked child. A thread goes on at the
//! address that it had come to, so every instruction at which one may stand must start at the same place as before.

use crate::sys;
use crate::x86_64::numbers::MREMAP;
use core::ops::Range;
use layout::x86_64::PAGE;

const MAY_MOVE: usize = 1;
const FIXED: usize = 2 | MAY_MOVE;
const DONT_UNMAP: usize = 4 | MAY_MOVE;

/// Writable pages that nothing runs yet.
pub struct Replacement(Range<usize>);

/// # Safety
/// As `mremap`.
unsafe fn remap(from: usize, bytes: [usize; 2], flags: usize, to: usize) -> Option<usize> {
    // SAFETY: as the caller vouches.
    sys::checked(unsafe { sys::call(MREMAP, [from, bytes[0], bytes[1], flags, to]) }).ok()
}

/// # Safety
/// The range must stay readable while the slice is used.
pub unsafe fn bytes_at(range: Range<usize>) -> &'static [u8] {
    // SAFETY: as the caller vouches.
    unsafe { core::slice::from_raw_parts(range.start as *const u8, range.len()) }
}

/// Compares many bytes at a time, which the agent's `bcmp` does not.
pub fn are_equal(one: &[u8], other: &[u8]) -> bool {
    one.iter().zip(other).fold(0, |difference, (one, other)| difference | one ^ other) == 0
}

impl Replacement {
    /// A copy of `code`.
    pub fn copy_of(code: &[u8]) -> Option<Self> {
        let start = sys::map(0, code.len()).ok()?;
        let mut copy = Self(start..start + code.len());
        copy.bytes().copy_from_slice(code);
        Some(copy)
    }

    /// A new mapping of a `part` of the file whose first page is mapped at `header`. Such pages are shared with other
    /// processes, and tools know whose they are. This takes no descriptor and no path, but Linux 5.13.
    ///
    /// # Safety
    /// The page at `header` must be readable, and the agent must not have changed it.
    pub unsafe fn from_file(header: usize, part: Range<usize>) -> Option<Self> {
        const PAGE_BYTES: usize = PAGE as usize;
        // SAFETY: the page is moved away and the kernel reads it from the file again. If that is not the same, it is
        // moved back. All else concerns only the new mapping.
        unsafe {
            let seed = remap(header, [PAGE_BYTES; 2], DONT_UNMAP, 0)?;
            if !are_equal(bytes_at(seed..seed + PAGE_BYTES), bytes_at(header..header + PAGE_BYTES)) {
                remap(seed, [PAGE_BYTES; 2], FIXED, header);
                return None;
            }
            let Some(file) = remap(seed, [PAGE_BYTES, part.end], MAY_MOVE, 0) else {
                sys::unmap(seed, PAGE_BYTES);
                return None;
            };
            sys::unmap(file, part.start);
            let pages = Self(file + part.start..file + part.end);
            sys::protect(pages.0.start, pages.0.len(), sys::READ_WRITE).ok().map(|_| pages)
        }
    }

    /// What it holds.
    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is this value's alone.
        unsafe { core::slice::from_raw_parts_mut(self.0.start as *mut u8, self.0.len()) }
    }

    /// Puts it in place of the code at `address`.
    ///
    /// # Safety
    /// Threads must be able to go on in it from wherever they are in that code.
    pub unsafe fn replace(self, address: usize) -> Option<()> {
        // SAFETY: as the caller vouches.
        unsafe {
            sys::protect(self.0.start, self.0.len(), sys::READ | sys::EXECUTE).ok()?;
            remap(self.0.start, [self.0.len(); 2], FIXED, address)?;
        }
        core::mem::forget(self);
        Some(())
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's alone.
        unsafe { sys::unmap(self.0.start, self.0.len()) };
    }
}
