//! Maps files into memory, and shares their bytes. All of this crate's `unsafe` is here.
#![allow(unsafe_code)]

use crate::Elf;
use memmap2::Mmap;
use rustix::fs::{Mode, OFlags};
use std::fs::File;
use std::io;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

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

/// Bytes that a reader keeps alive.
#[derive(Clone, Debug)]
pub enum Shared {
    File(Arc<Elf>),
    Decompressed(Arc<Vec<u8>>),
}

impl Deref for Shared {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::File(elf) => elf.data(),
            Self::Decompressed(bytes) => bytes,
        }
    }
}

// SAFETY: the bytes are in a mapping or a vector behind an `Arc`, which nothing changes, so a move leaves them in place.
unsafe impl gimli::StableDeref for Shared {}
// SAFETY: a clone shares that `Arc`.
unsafe impl gimli::CloneStableDeref for Shared {}
