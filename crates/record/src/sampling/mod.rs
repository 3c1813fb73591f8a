//! Receives the agents' samples and gives each its weight.

mod calibration;
mod closures;
mod perf;
mod ring;
mod stacks;

pub use closures::Closures;
pub use perf::SampleCost;
pub use stacks::Stacks;

use crate::session::State;
use layout::Location;
use layout::samples::Activity;

/// What a thread was doing for the time that a sample stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Doing {
    Running,
    /// Running in the kernel, for a futex call.
    RunningFutex,
    WaitingForThread,
    /// Waiting for a timer or a device.
    WaitingForWorld,
}

impl Doing {
    /// Whether the thread held a core.
    pub fn runs(self) -> bool {
        matches!(self, Self::Running | Self::RunningFutex)
    }
}

/// What a user knows a thread by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Owner {
    /// The number of its process's executable.
    pub executable: u32,
    /// Padded with zeroes.
    pub name: [u64; 2],
}

/// A stack, and the time that it stands for.
pub struct Sample<'a> {
    pub thread: u32,
    pub owner: Owner,
    /// Where the thread's segment began: see [`layout::delays`].
    pub site: u64,
    pub doing: Doing,
    pub ns: u64,
    /// Innermost first.
    pub frames: &'a [Location],
}

/// Reads the ring, and keeps perf events on the threads that are worth one.
pub struct Sampler {
    reader: ring::Reader,
    perf: perf::Events,
    calibration: calibration::Calibration,
    /// In modules, and outside them.
    running_ns: [u64; 2],
}

impl Sampler {
    pub fn new(seed: u64) -> Self {
        Self {
            reader: Default::default(),
            calibration: Default::default(),
            perf: perf::Events::new(seed),
            running_ns: [0; 2],
        }
    }

    /// Hands on the samples that have come since the last call.
    pub fn drain(&mut self, state: &State, receive: impl FnMut(&Sample)) {
        state.perf_closures.serve(|must_close| {
            // Samples open events, so they come first.
            self.read(state, receive);
            if must_close { self.perf.close_all() } else { self.perf.close_idle() }
        });
    }

    fn read(&mut self, state: &State, mut receive: impl FnMut(&Sample)) {
        self.reader.drain(&state.shared().samples, |raw| {
            let running_ns = self.perf.weigh(raw, state);
            let (doing, ns) = match raw.activity {
                Activity::Perf | Activity::Tick => (Doing::Running, running_ns),
                Activity::FutexTick => (Doing::RunningFutex, running_ns),
                Activity::WaitForThread => (Doing::WaitingForThread, raw.ns),
                Activity::WaitForWorld => (Doing::WaitingForWorld, raw.ns),
            };
            if ns > 0 {
                let ns = if doing.runs() { self.calibration.weigh(raw.thread, raw.ran_ns, ns) } else { ns };
                self.running_ns[usize::from(raw.frames.first() == Some(&Location::UNKNOWN))] +=
                    ns * u64::from(doing.runs());
                receive(&Sample {
                    thread: raw.thread,
                    owner: raw.owner,
                    site: raw.site,
                    doing,
                    ns,
                    frames: &raw.frames,
                });
            }
        });
    }

    /// Suspends the perf events, or lets them go on.
    pub fn rest(&mut self, resting: bool) {
        self.perf.rest(resting);
    }

    /// Stops the perf events, and says if many samples were lost.
    pub fn stop(&mut self, state: &State) {
        self.perf.close_all();
        self.calibration = Default::default();
        if self.running_ns[1] > self.running_ns[0] / 10 {
            state.note(
                "[unknown] is code outside any file, such as a JIT compiler makes. It has no names or callers.".into(),
            );
        }
        let (lost, read) = (self.reader.lost, self.reader.read);
        if lost > 10 + read / 100 {
            state.note(format!(
                "{lost} samples came too fast to be read, and {read} were kept. Times are too low by that share."
            ));
        }
    }
}
