//! Remarks for the user on what was left unmeasured.

use super::locked;
use std::sync::Mutex;
use std::thread::{ThreadId, current};

const MOST: usize = 100;

/// Each with the thread that made it.
#[derive(Default)]
pub struct Notes(Mutex<Vec<(ThreadId, String)>>);

impl Notes {
    pub fn add(&self, note: String) {
        let mut notes = locked(&self.0);
        let note = if notes.len() < MOST { note } else { format!("Notes beyond the first {MOST} were left out.") };
        if notes.iter().all(|(_, known)| *known != note) {
            notes.push((current().id(), note));
        }
    }

    pub fn all(&self) -> Vec<String> {
        locked(&self.0).iter().map(|(_, note)| note.clone()).collect()
    }

    /// Takes back what `gather` has remarked, which may no longer be true at the end of the run.
    pub fn provisionally<T>(&self, gather: impl FnOnce() -> T) -> T {
        let known = locked(&self.0).len();
        let gathered = gather();
        locked(&self.0).extract_if(known.., |(author, _)| *author == current().id()).for_each(drop);
        gathered
    }
}
