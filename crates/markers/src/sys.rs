//! Finds the profiler's functions, if it is in this process.
#![allow(unsafe_code)]

use crate::Class;
use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::*};

/// whyprof runs only there.
pub const ENABLED: bool = cfg!(all(target_os = "linux", target_env = "gnu", not(miri), not(feature = "disabled")));

/// As `struct whyprof_markers` in `whyprof.h`.
#[repr(C)]
pub struct Markers {
    number: unsafe extern "C" fn(u32, *const u8, usize) -> u32,
    pub visit: extern "C" fn(u32),
    pub begin: extern "C" fn(u32) -> u64,
    pub end: extern "C" fn(u64),
    pub add: extern "C" fn(u32, u64),
    pub measure: extern "C" fn(u32),
}

/// Null if the profiler is absent, and dangling until it has been sought.
static MARKERS: AtomicPtr<Markers> = AtomicPtr::new(std::ptr::dangling_mut());

unsafe extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dlerror() -> *mut c_char;
    fn __errno_location() -> *mut i32;
}

impl Markers {
    #[inline(always)]
    pub fn get() -> Option<&'static Self> {
        if !ENABLED || MARKERS.load(Relaxed).is_null() {
            return None;
        }
        Self::found().or_else(Self::seek)
    }

    /// As [`Markers::get`], once that has been called.
    #[inline(always)]
    pub fn found() -> Option<&'static Self> {
        let markers = MARKERS.load(Relaxed);
        // SAFETY: any higher address is the profiler's constant table, which is never unloaded.
        (markers > std::ptr::dangling_mut()).then(|| unsafe { &*markers })
    }

    #[cold]
    fn seek() -> Option<&'static Self> {
        if ENABLED {
            // SAFETY: a null handle searches everywhere, and `errno` is the thread's. A failure is left in neither it
            // nor `dlerror`.
            unsafe {
                let errno = *__errno_location();
                let found = dlsym(std::ptr::null_mut(), c"whyprof_markers_v1".as_ptr());
                if found.is_null() {
                    dlerror();
                }
                *__errno_location() = errno;
                MARKERS.store(found.cast(), Relaxed);
            }
        }
        Self::found()
    }

    #[inline]
    pub fn number(&self, class: Class, name: &str) -> u32 {
        // SAFETY: the name has that length.
        unsafe { (self.number)(class as u32, name.as_ptr(), name.len()) }
    }
}
