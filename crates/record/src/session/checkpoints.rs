//! Stores what has been gathered while the run goes on. It can then be read, and outlives SIGKILL of whyprof.

use super::State;
use profile::Profile;
use profile::file::Destination;
use std::time::{Duration, Instant};

const USUAL_GAP: Duration = Duration::from_secs(5);
/// Unless the user sets the gap, checkpoints take no more than one part in this many of the time.
const THRIFT: u32 = 50;

/// Where a recording goes, and when it next goes there.
pub struct Checkpoints {
    /// The finished profile takes the place of the checkpoints there.
    pub destination: Destination,
    /// What earlier sessions of the same recording have gathered.
    pub(crate) earlier: Profile,
    gap: Option<Duration>,
    /// When the present gap began, and what the last checkpoint took.
    last: Option<(Instant, Duration)>,
}

impl Checkpoints {
    /// They come a `gap` apart, and never if that is zero.
    pub fn new(destination: Destination, gap: Option<Duration>) -> Self {
        Self { destination, earlier: Profile::default(), gap, last: None }
    }

    /// Whether it is time for one. The first gap begins with the first call.
    pub(crate) fn is_due(&mut self) -> bool {
        let (since, cost) = *self.last.get_or_insert_with(|| (Instant::now(), Duration::ZERO));
        let gap = self.gap.unwrap_or(USUAL_GAP.max(THRIFT * cost));
        !gap.is_zero() && since.elapsed() >= gap
    }

    /// Stores what `gather` returns, if it is time to.
    pub(crate) fn offer(&mut self, state: &State, gather: impl FnOnce() -> Profile) {
        if !self.is_due() {
            return;
        }
        let (began, mut whole) = (Instant::now(), self.earlier.clone());
        whole.merge(state.notes.provisionally(gather));
        whole
            .note("This holds a checkpoint: whyprof was still recording, or was killed before it could finish.".into());
        // The next may succeed, and the user hears of it if the finished profile cannot be stored either.
        let _ = self.destination.checkpoint(whole);
        self.last = Some((Instant::now(), began.elapsed()));
    }
}
