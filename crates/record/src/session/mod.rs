//! What every profiling mode stands on: shared memory, a thread that answers the agents, and the launcher.
//!
//! A mode opens a [`Session`], says how to instrument each module, launches the [`Program`] once or more, and reads
//! shared memory while and after it runs.

mod cache;
mod checkpoints;
mod counters;
mod heap;
mod launch;
mod launchers;
mod modules;
mod notes;
mod points;
mod service;
mod workshop;

pub use checkpoints::Checkpoints;
pub use counters::Snapshot;
pub use launch::{Program, Running, Window};
pub use launchers::Launchers;
pub use modules::{Module, ModuleKind};
pub use points::Points;
pub use workshop::{Prepared, Workshop};

pub(crate) use cache::Cache;

use crate::sys::segment::{Presence, Segment};
use anyhow::{Context, Result};
use layout::{Published, Shared};
use profile::causal::PointKind;
use rustix::fs::{MemfdFlags, memfd_create};
use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// The agent's shared object.
const AGENT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libagent.so"));

/// Adds a mode's own instrumentation to the island of a module that the program has just loaded.
/// It runs once per file, on the session's thread, while the program waits.
pub type Instrument = Box<dyn FnMut(&Module, &mut rewrite::Builder, &State) + Send>;

/// Makes the island of a module in place of an [`Instrument`], with clones that count paths.
/// It also gives the [shift](layout::heap::Module::counter_shift) of their counters.
pub type CountPaths = Box<dyn FnMut(&Module, &Workshop, &State) -> (Arc<Prepared>, u64) + Send>;

/// What a mode asks of the agent.
pub struct Setup {
    /// Threads sample their stacks and keep virtual clocks.
    pub sampling: bool,
    /// Each thread gets this much memory to count in.
    pub thread_counter_bytes: usize,
    /// See [`Instrument`].
    pub instrument: Instrument,
    /// With this, the threads' memory is laid out as [`layout::paths`] says.
    pub count_paths: Option<CountPaths>,
}

/// What the mode and the session's thread share.
pub struct State {
    published: Arc<Segment>,
    shared: Segment,
    /// By number, from 1.
    modules: Mutex<Vec<Arc<Module>>>,
    launchers: Mutex<Launchers>,
    points: Mutex<Points>,
    work_names: Mutex<crate::work::Names>,
    counters: counters::Pool,
    notes: notes::Notes,
    /// How many programs the agent has started in.
    arrivals: AtomicU64,
    /// When a process last set out to become a program that the agent has yet to start in.
    awaited: Mutex<Option<Instant>>,
    preparing_ns: AtomicU64,
    /// Has the sampler close its perf events.
    pub(crate) perf_closures: crate::sampling::Closures,
    closing: AtomicBool,
}

/// A panic on another thread has been reported there, and leaves these lists usable.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

impl State {
    /// What `record` tells the agents.
    pub fn published(&self) -> &Published {
        self.published.record()
    }

    /// What the agents write, and the program may have scribbled on.
    pub fn shared(&self) -> &Shared {
        self.shared.record()
    }

    /// The module that a [`Location`](layout::Location) names.
    pub fn module(&self, number: u32) -> Option<Arc<Module>> {
        locked(&self.modules).get((number as usize).checked_sub(1)?).cloned()
    }

    /// Every module that any process has loaded so far.
    pub fn modules(&self) -> Vec<Arc<Module>> {
        locked(&self.modules).clone()
    }

    /// The shells and build tools so far.
    pub fn launchers(&self) -> MutexGuard<'_, Launchers> {
        locked(&self.launchers)
    }

    /// Whether the counts of a launcher's threads are wanted. Visits to progress points must never fall.
    fn counts_for(&self, launcher: Option<u32>) -> bool {
        self.published().sampling.load(Relaxed) != 0 || launcher.is_none_or(|it| !self.launchers().leaves_out(it))
    }

    /// The index of a progress point's counter, unless all are taken.
    pub fn point(&self, kind: PointKind, name: &str) -> Option<u16> {
        let index = self.points().counter(kind, name)?;
        self.shared().counters[usize::from(index)].timed.store((kind != PointKind::Throughput).into(), Relaxed);
        Some(index)
    }

    /// The progress points so far.
    pub fn points(&self) -> MutexGuard<'_, Points> {
        locked(&self.points)
    }

    /// The kinds of work and their counters so far.
    pub(crate) fn work_names(&self) -> MutexGuard<'_, crate::work::Names> {
        locked(&self.work_names)
    }

    /// Shows `visit` each block of counter memory. A count is the sum of its word in all of them.
    pub fn thread_counters(&self, visit: impl FnMut(&[AtomicU64])) {
        self.counters.visit(|launcher| self.counts_for(launcher), visit);
    }

    /// The first `words` counters as they stand. Memory that no thread touched is not read.
    pub fn snapshot(&self, words: usize) -> Snapshot {
        let sums = |owner| (owner, self.counters.sparse_sums(|launcher| launcher == owner, words));
        Snapshot(self.counters.owners().into_iter().filter(|&owner| self.counts_for(owner)).map(sums).collect())
    }

    /// The index and sum of each of the first `words` counters that has risen since `before`, in order.
    pub fn counts_since(&self, before: &Snapshot, words: usize) -> Vec<(usize, u64)> {
        let mut now = self.counters.sparse_sums(|launcher| self.counts_for(launcher), words);
        for &(index, count) in before.0.iter().filter(|it| self.counts_for(it.0)).flat_map(|it| &it.1) {
            if let Ok(at) = now.binary_search_by_key(&index, |it| it.0) {
                now[at].1 = now[at].1.saturating_sub(count);
            }
        }
        now.retain(|&(_, count)| count != 0);
        now
    }

    /// Keeps a remark for the user, once.
    pub fn note(&self, note: String) {
        self.notes.add(note);
    }

    /// The remarks so far.
    pub fn notes(&self) -> Vec<String> {
        let left_out = self.launchers().note();
        left_out.into_iter().chain(self.notes.all()).collect()
    }

    /// How long programs have waited for their modules to be analysed.
    pub fn preparing_ns(&self) -> u64 {
        self.preparing_ns.load(Relaxed)
    }

    /// Whether any process has the agent in it now.
    pub fn has_processes(&self) -> bool {
        self.shared.users() > 0
    }

    /// The same, or whether one is between two programs.
    fn is_in_use(&self) -> bool {
        const LONGEST_EXEC: Duration = Duration::from_secs(1);
        let awaits = || locked(&self.awaited).is_some_and(|since| since.elapsed() < LONGEST_EXEC);
        awaits() || self.has_processes() || awaits()
    }

    /// Whether thread `tid` belongs to a process that has the shared segment attached.
    pub fn has_thread(&self, tid: i32) -> bool {
        let id = self.shared.id().to_string();
        let maps = std::fs::read(format!("/proc/{tid}/maps")).unwrap_or_default();
        let mut segments = maps.split(|&byte| byte == b'\n').filter(|line| line.ends_with(b"/SYSV00000000 (deleted)"));
        segments.any(|line| line.split(|&byte| byte == b' ').nth(4) == Some(id.as_bytes()))
    }
}

/// Serves the agents until it is dropped. They run on by themselves after that.
pub struct Session {
    state: Arc<State>,
    /// Holds [`AGENT`] for the first process.
    image: File,
    service: Option<JoinHandle<()>>,
    _presence: Presence,
}

impl Session {
    /// Makes the shared memory and starts to serve.
    pub fn open(setup: Setup) -> Result<Self> {
        crate::limits::check(AGENT.len())?;
        crate::sys::memory::grow_in_large_steps();
        let segment = |bytes, guests_write| {
            Segment::new(bytes, guests_write)
                .context("cannot make System V shared memory. Check the kernel.shm* sysctls and `ulimit -v`")
        };
        let published = Arc::new(segment(heap::capacity(setup.count_paths.is_some()), false)?);
        let state = Arc::new(State {
            published: published.clone(),
            shared: segment(size_of::<Shared>(), true)?,
            modules: Mutex::default(),
            launchers: Mutex::default(),
            points: Mutex::default(),
            work_names: Mutex::default(),
            counters: counters::Pool::new(setup.thread_counter_bytes),
            notes: Default::default(),
            arrivals: AtomicU64::new(0),
            awaited: Mutex::default(),
            preparing_ns: AtomicU64::new(0),
            perf_closures: Default::default(),
            closing: AtomicBool::new(false),
        });
        let mut heap = heap::Heap::new(published.clone());
        state.published().image.store(heap.store(AGENT)?.to_bits(), Relaxed);
        state.published().bytes.store(published.bytes() as u64, Relaxed);
        state.published().sampling.store(setup.sampling.into(), Relaxed);
        state.published().thread_counter_bytes.store(setup.thread_counter_bytes as u64, Relaxed);
        state.published().counts_paths.store(setup.count_paths.is_some().into(), Relaxed);

        let mut image =
            File::from(memfd_create("whyprof-agent", MemfdFlags::CLOEXEC).context("cannot make a memory file")?);
        image.write_all(AGENT).context("cannot write the agent to a memory file")?;
        let service = service::Service::new(state.clone(), modules::Preparer::new(heap, setup));
        let service = std::thread::Builder::new().name("whyprof-service".into()).spawn(|| service.run());
        let service = service.context("cannot start a thread. Check `ulimit -u` and `ulimit -v`")?;
        Ok(Self { state, image, service: Some(service), _presence: Presence::announce(published) })
    }
}

impl std::ops::Deref for Session {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.closing.store(true, Relaxed);
        service::ring(&self.shared().channel);
        let _ = self.service.take().map(JoinHandle::join);
    }
}
