//! Keeps rewritten modules between runs. They are code that programs will execute, so only their owner may write there.

use memmap2::Mmap;
use serde::{Serialize, de::DeserializeOwned};
use std::fs::{self, DirBuilder, File};
use std::hash::Hash;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

/// The entries that were used longest ago go when all are larger than this.
const CAPACITY_BYTES: u64 = 1 << 30;

/// A folder of files, each named by its key and ending with a hash of the rest.
#[derive(Clone)]
pub struct Cache {
    folder: PathBuf,
    capacity: u64,
    /// Tells builds of whyprof apart.
    build: (u64, i64, i64),
}

/// A file of the cache. It is never changed, only replaced or removed.
pub struct Entry {
    bytes: Mmap,
    pub path: PathBuf,
    /// Its device and inode.
    pub identity: [u64; 2],
}

impl Entry {
    /// What the file starts with.
    pub fn content(&self) -> &[u8] {
        &self.bytes[..self.bytes.len() - size_of::<u128>()]
    }
}

impl Cache {
    /// The one in `$XDG_CACHE_HOME` or `~/.cache`, if that can be had and is the user's own.
    pub fn of_user() -> Option<Self> {
        let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        Self::open(&chosen.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("whyprof"), CAPACITY_BYTES)
    }

    fn open(folder: &Path, capacity: u64) -> Option<Self> {
        let is_own = |found: &fs::Metadata| found.uid() == rustix::process::geteuid().as_raw();
        // Under sudo, the home may be somebody else's.
        folder.ancestors().find_map(|path| path.metadata().ok()).filter(is_own)?;
        DirBuilder::new().recursive(true).mode(0o700).create(folder).ok()?;
        folder.symlink_metadata().ok().filter(|found| is_own(found) && found.mode() & 0o077 == 0)?;
        let program = fs::metadata("/proc/self/exe").ok()?;
        Some(Self { folder: folder.into(), capacity, build: (program.size(), program.mtime(), program.mtime_nsec()) })
    }

    fn path(&self, key: &Xxh3) -> PathBuf {
        let mut key = key.clone();
        self.build.hash(&mut key);
        self.folder.join(format!("{:032x}", key.digest128()))
    }

    /// The entry for `key`, if there is a sound one.
    pub fn get(&self, key: &Xxh3) -> Option<Entry> {
        let path = self.path(key);
        let file = File::open(&path).ok()?;
        let found = file.metadata().ok()?;
        let bytes = binary::map(format!("/proc/self/fd/{}", file.as_raw_fd()).as_ref()).ok()?;
        let (content, hash) = bytes.split_last_chunk()?;
        let _ = file.set_modified(SystemTime::now());
        let is_sound = u128::from_le_bytes(*hash) == xxh3_128(content);
        is_sound.then(|| Entry { bytes, path, identity: [found.dev(), found.ino()] })
    }

    /// The value that [`Cache::put_value`] kept for `key`.
    pub fn value<T: DeserializeOwned>(&self, key: &Xxh3) -> Option<T> {
        postcard::from_bytes(self.get(key)?.content()).ok()
    }

    /// Keeps `value` if it can. Without it a later run is only slower.
    pub fn put_value(&self, key: &Xxh3, value: &impl Serialize) {
        let _ = postcard::to_vec(value).map(|bytes| self.put(key, &bytes));
    }

    pub fn put(&self, key: &Xxh3, content: &[u8]) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(content)?;
        file.write_all(&xxh3_128(content).to_le_bytes())?;
        file.persist(self.path(key))?.set_modified(SystemTime::now())?;

        let described = |entry: io::Result<fs::DirEntry>| {
            let (path, found) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?))).ok()?;
            Some((found.modified().ok()?, found.size(), path))
        };
        let mut entries: Vec<_> = fs::read_dir(&self.folder)?.filter_map(described).collect();
        entries.sort();
        let mut kept = 0;
        for (_, size, path) in entries.into_iter().rev() {
            kept += size;
            if kept > self.capacity {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::PermissionsExt;

    #[test]
    fn it_keeps_what_was_used_last_and_ignores_damage() {
        let home = tempfile::tempdir().unwrap();
        let cache = Cache::open(&home.path().join("new/cache"), 250).unwrap();
        let keys = [1, 2, 3].map(Xxh3::with_seed);
        let has = |key| cache.get(key).is_some_and(|entry| entry.content().len() == 100);
        cache.put(&keys[0], &[0; 100]).unwrap();
        cache.put(&keys[1], &[0; 100]).unwrap();
        assert!(has(&keys[0]));
        cache.put(&keys[2], &[0; 100]).unwrap();
        assert_eq!(keys.each_ref().map(has), [true, false, true]);
        fs::write(cache.path(&keys[0]), [1; 116]).unwrap();
        assert!(!has(&keys[0]));
    }

    #[test]
    fn a_folder_that_others_can_write_is_not_used() {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777)).unwrap();
        assert!(Cache::open(folder.path(), 250).is_none());
    }
}
