//! Maps files into memory. All of this crate's `unsafe` is here.
#![allow(unsafe_code)]

use memmap2::Mmap;
use rustix::fs::{Mode, OFlags};
use std::fs::File;
use std::io;
use std::path::Path;

/// Maps a regular file for reading.
pub fn map(path: &Path) -> io::Result<Mmap> {
    // Opening a FIFO or a device could block or have side effects.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    let file = File::from(rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK, Mode::empty())?);
    // SAFETY: sound unless the file is rewritten in place. Linkers and package managers replace a file instead, and
    // the profiled program, which maps the same code, relies on that too.
    unsafe { Mmap::map(&file) }
}
