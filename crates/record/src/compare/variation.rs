//! Changes what should not matter from block to block, so that a lucky set-up becomes noise and not a verdict.

use rand::{Rng, RngExt, seq::SliceRandom};
use rustix::fs::{Advice, fadvise};
use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// The environment lies above the stack, so a page of padding reaches every alignment of the stack.
const PADDING_BYTES: usize = 4096;
/// Reloading may take one part in so many of the time.
const RELOAD_ONE_IN: u32 = 50;

/// An environment variable of a random length.
pub(super) fn padding(random: &mut impl Rng) -> CString {
    let length = random.random_range(0..PADDING_BYTES);
    CString::new(format!("WHYPROF_PADDING={}", "x".repeat(length))).expect("it holds no NUL")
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
        if self.files.is_empty() || self.spent > elapsed / RELOAD_ONE_IN {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn different_files_are_read_from_disk_again_within_their_share_of_the_time() {
        const BYTES: usize = 1 << 20;
        // The temporary folder may have no disk behind it.
        let folder = tempfile::tempdir_in(std::env::current_exe().unwrap().parent().unwrap()).unwrap();
        let files = ["old", "new"].map(|name| folder.path().join(name));
        files.iter().for_each(|file| std::fs::write(file, vec![1; BYTES]).unwrap());
        let read_so_far = || {
            let io = std::fs::read_to_string("/proc/thread-self/io").unwrap();
            io.lines().find_map(|line| line.strip_prefix("read_bytes: ")?.parse::<usize>().ok()).unwrap()
        };
        let files_read = |reloader: &mut Reloader, seconds| {
            let before = read_so_far();
            reloader.reload(Duration::from_secs(seconds), &mut rand::rng());
            (read_so_far() - before) / BYTES
        };
        let mut reloader = Reloader::new(files.to_vec());
        assert_eq!([0, 0, 3600].map(|seconds| files_read(&mut reloader, seconds)), [2, 0, 2]);
        assert_eq!(files_read(&mut Reloader::new(vec![files[0].clone(); 2]), 0), 0);
    }
}
