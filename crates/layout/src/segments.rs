//! What the two segments start with.

use crate::channel::Channel;
use crate::delays::{Experiment, Ledger};
use crate::heap::Span;
use crate::samples::Ring;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// The environment variable that leads the agent to the segments: `PUBLISHED_ID,SHARED_ID[,DESCRIPTOR,LIMITS]`.
/// The descriptor held the agent's image, and is closed. The limits are those on memory, as the last program knew them.
/// The variable is the environment's last, after `LD_PRELOAD`.
pub const AGENT_VARIABLE: &str = "WHYPROF_AGENT=";

/// How many progress points a program may have.
pub const COUNTERS: usize = 1024;
/// How many more may be tried out, in a program that has none.
pub const SCOUTS: usize = 4096;

/// What `record` tells the agent. The [heap](crate::heap) follows it.
#[repr(C, align(64))]
pub struct Published {
    /// A robust `pthread_mutex_t` that `record` holds. The kernel clears its owner if `record` dies.
    pub recorder: [AtomicU32; 16],
    /// The [`Stage`].
    pub stage: AtomicU32,
    /// Whether threads sample their stacks and keep a virtual clock.
    pub sampling: AtomicU32,
    /// The size of this segment.
    pub bytes: AtomicU64,
    /// The [`Span`] of the agent's own shared object, which it hands on at `exec`.
    pub image: AtomicU64,
    /// How much [counter memory](crate::channel::Question::ThreadCounters) each thread has, if any.
    pub thread_counter_bytes: AtomicU64,
    /// Whether that memory is laid out for [counting paths](crate::paths).
    pub counts_paths: AtomicU32,
    /// Whether the program may run on after the window.
    pub closes_early: AtomicU32,
    /// If paths are counted in timed bursts, those take one part in this many of a thread's time. Otherwise zero.
    pub path_round: AtomicU32,
    /// That part of the time from one signal of a thread's timer to the next.
    pub path_burst_ns: AtomicU64,
    /// If paths are counted in [`Bursts`](crate::bursts::Bursts), the period and the burst.
    pub path_bursts: [AtomicU64; 2],
    /// The virtual speed-up in force.
    pub experiment: Experiment,
    /// The fine clock, in modes that time.
    pub stopwatch: crate::stopwatch::Stopwatch,
    /// How calls are profiled.
    pub calls: crate::calls::Settings,
    /// How work is measured.
    pub work: crate::work::Settings,
    /// The probes that have turned out to cost too much.
    pub withdrawals: crate::island::Withdrawals,
}

/// Where the run is in relation to the measured window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Stage {
    /// `--delay` has not passed.
    Waiting,
    /// Inside the window.
    Measuring,
    /// The window has closed or `record` is gone: the program runs on, as unslowed as can be.
    Over,
}

impl Published {
    /// Whether `record` is still there to answer.
    pub fn recorder_lives(&self) -> bool {
        const FUTEX_TID_MASK: u32 = 0x3fff_ffff;
        self.recorder[0].load(Relaxed) & FUTEX_TID_MASK != 0
    }

    /// The present stage.
    pub fn stage(&self) -> Stage {
        match self.stage.load(Relaxed) {
            _ if !self.recorder_lives() => Stage::Over,
            0 => Stage::Waiting,
            1 => Stage::Measuring,
            _ => Stage::Over,
        }
    }

    /// Whether paths are counted in timed bursts.
    pub fn times_paths(&self) -> bool {
        self.path_round.load(Relaxed) != 0
    }

    /// Whether threads get the sampling signal. Its handler walks their stacks or, since clones never call the agent,
    /// looks out for the end of the window.
    pub fn signals_threads(&self) -> bool {
        let looks_out = self.counts_paths.load(Relaxed) != 0 && self.closes_early.load(Relaxed) != 0;
        self.sampling.load(Relaxed) != 0 || self.times_paths() || looks_out
    }

    /// The agent's shared object.
    pub fn image(&self) -> Span<u8> {
        Span::from_bits(self.image.load(Relaxed))
    }
}

/// What the agent tells `record`, and what the threads of the whole process tree tell each other.
#[repr(C)]
pub struct Shared {
    /// The delays that were inserted.
    pub ledger: Ledger,
    /// Visits to progress points.
    pub counters: [Counter; COUNTERS],
    /// Whether the program wants to be measured.
    pub gate: crate::work::Gate,
    /// The agent's questions.
    pub channel: Channel,
    /// Sampled stacks.
    pub samples: Ring,
    /// Where calls through pointers led.
    pub targets: crate::targets::Targets,
    /// Who the process tree talks to.
    pub ports: crate::ports::Ports,
}

/// A thread's counter memory in a causal run: its visits to each progress point, which add to those in [`Shared`].
pub type Visits = [AtomicU64; COUNTERS + SCOUTS];

/// A progress point, on a cache line of its own. It starts as Coz's `coz_counter_t` does.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Counter {
    /// How often the point was passed.
    pub visits: AtomicU64,
    /// Coz's `backoff`, which is the program's to write.
    pub unused: AtomicU64,
    /// Not zero for the begin or the end of a request, whose visits are all counted here and stamped.
    pub timed: AtomicU64,
    /// The sum of the [stamps](crate::latency).
    pub stamps: AtomicU64,
}
