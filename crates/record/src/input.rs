//! Gives each run of a command the same standard input, where that can be done.

use rustix::fs::{FileType, SeekFrom, fstat, seek};
use std::io::stdin;

/// Where standard input stood before the first run, if it is a file.
pub struct Input(Option<u64>);

impl Input {
    pub fn mark() -> Self {
        Self(seek(stdin(), SeekFrom::Current(0)).ok())
    }

    /// Returns a note for the user if what one run reads is gone for the next.
    pub fn rewind(&self) -> Option<String> {
        let _ = self.0.map(|start| seek(stdin(), SeekFrom::Start(start)));
        let is_pipe = fstat(stdin()).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::Fifo);
        is_pipe.then(|| "Standard input is a pipe, so only the first run got what it read. Use < FILE.".into())
    }
}
