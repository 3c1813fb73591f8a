//! The names of the threads that count. A thread can be renamed at any time, so they are read while it lives.

use std::collections::HashMap;

/// By the address of a thread's block: its id, and its name at the last look.
#[derive(Default)]
pub struct ThreadNames(HashMap<usize, (u32, String)>);

impl ThreadNames {
    /// Reads the name of the thread that has `block` now, unless it has ended.
    pub fn look(&mut self, block: usize, pid: u32, tid: u32) {
        if let Ok(line) = std::fs::read(format!("/proc/{pid}/task/{tid}/comm")) {
            self.0.insert(block, (tid, String::from_utf8_lossy(line.strip_suffix(b"\n").unwrap_or(&line)).into()));
        }
    }

    /// It is empty if the thread lived too briefly to be seen.
    pub fn of(&self, block: usize, tid: u32) -> String {
        self.0.get(&block).filter(|seen| seen.0 == tid).map_or_default(|seen| seen.1.clone())
    }
}
