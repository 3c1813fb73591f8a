//! Changes what should not matter from block to block, so that a lucky set-up becomes noise and not a verdict.

use rand::{Rng, RngExt, seq::SliceRandom};
use rustix::fs::{Advice, fadvise};
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// The environment lies above the stack, so a page of padding reaches every alignment of the stack.
const PADDING_BYTES: usize = 4096;
/// Reloading may take this long at once, and after that one part in [`RELOAD_ONE_IN`] of the time.
const RELOAD_HEAD_START: Duration = Duration::from_millis(20);
const RELOAD_ONE_IN: u32 = 25;

/// An environment variable of a random length.
pub(super) fn padding(random: &mut impl Rng) -> Vec<u8> {
    let mut variable = b"WHYPROF_PADDING=".to_vec();
    variable.resize(variable.len() + random.random_range(0..PADDING_BYTES), b'x');
    variable
}

/// Deals out builds: each round uses every build of a side once, in a new order.
pub(super) struct Turns {
    builds: usize,
    left: Vec<usize>,
}

impl Turns {
    pub fn new(builds: usize) -> Self {
        Self { builds, left: Vec::new() }
    }

    pub fn next(&mut self, random: &mut impl Rng) -> usize {
        if self.left.is_empty() {
            self.left.extend(0..self.builds);
            self.left.shuffle(random);
        }
        self.left.pop().expect("a side has a build")
    }
}

/// Gives executables a fresh copy in memory.
///
/// Two identical files can run at different speeds, because each keeps the physical pages, and the page sizes, with
/// which it entered the page cache. Dropping a file from the cache and reading it again draws those anew. Unlike a copy
/// on disk it cannot change what a program does: its path, `$ORIGIN`, mode and neighbours stay, and nothing is written.
pub(super) struct Reloader {
    files: Vec<PathBuf>,
    spent: Duration,
}

impl Reloader {
    /// If all `files` are one, its luck is shared, and nothing is reloaded.
    pub fn new(mut files: Vec<PathBuf>) -> Self {
        let identity = |file: &PathBuf| file.metadata().ok().map(|found| (found.dev(), found.ino()));
        files.sort_by_cached_key(identity);
        files.dedup_by_key(|file| identity(file));
        if files.len() == 1 {
            files.clear();
        }
        Self { files, spent: Duration::ZERO }
    }

    /// Reloads all the files, unless that has taken its share of the `elapsed` time.
    pub fn reload(&mut self, elapsed: Duration, random: &mut impl Rng) {
        if self.files.is_empty() || self.spent > RELOAD_HEAD_START + elapsed / RELOAD_ONE_IN {
            return;
        }
        let began = Instant::now();
        let mut files: Vec<File> = self.files.iter().filter_map(|path| File::open(path).ok()).collect();
        // A file that refuses any of this runs as it is.
        for file in &files {
            // Pages that a linker has just written cannot be dropped before they are on disk.
            let _ = file.sync_data();
            let _ = fadvise(file, 0, None, Advice::DontNeed);
        }
        // All are dropped before any is read, so that they draw from each other's pages.
        files.shuffle(random);
        for file in files {
            let _ = io::copy(&mut io::BufReader::with_capacity(1 << 16, file), &mut io::sink());
        }
        self.spent += began.elapsed();
    }
}
