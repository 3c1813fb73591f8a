//! Makes the island and the tables of one module, or finds them in the cache.

use super::cache::{Cache, Entry};
use super::{Module, ModuleKind, State};
use layout::x86_64::syscalls::Role;
use rewrite::{Builder, Contents, Counting, Selection};
use std::hash::Hash;
use std::sync::atomic::Ordering::Relaxed;
use xxhash_rust::xxh3::Xxh3;

/// A [packed](rewrite::pack) island.
pub struct Prepared {
    /// What is in it.
    pub contents: Contents,
    made: Vec<u8>,
    /// Stands in for `made`.
    pub(super) cached: Option<Entry>,
}

impl Prepared {
    /// Its bytes.
    pub fn block(&self) -> &[u8] {
        self.cached.as_ref().map_or(&self.made, Entry::content)
    }

    fn made(made: Vec<u8>) -> Self {
        Self { contents: Contents::of(&made).expect("it was just packed"), made, cached: None }
    }

    fn cached(entry: Entry) -> Option<Self> {
        Some(Self { contents: Contents::of(entry.content())?, made: Vec::new(), cached: Some(entry) })
    }
}

/// What a session asks of every module, whatever its mode adds.
pub struct Workshop<'a> {
    module: &'a Module,
    sampling: bool,
    signalled: bool,
}

impl<'a> Workshop<'a> {
    pub(super) fn new(module: &'a Module, state: &State) -> Self {
        let published = state.published();
        Self { module, sampling: published.sampling.load(Relaxed) != 0, signalled: published.signals_threads() }
    }

    /// Hooks the system calls, lets `instrument` add to that, and clones the functions of `selection`.
    pub(super) fn make(&self, instrument: impl FnOnce(&mut Builder), selection: Option<&Selection>) -> Prepared {
        let elf = &*self.module.elf;
        std::thread::scope(|scope| {
            let rows = self.signalled.then(|| scope.spawn(|| elf.unwind_table()));
            let (mut builder, mut unhooked) = (Builder::new(elf), Vec::new());
            if self.module.takes_hooks() {
                let in_loader = self.module.kind == ModuleKind::Loader;
                unhooked = builder.hook_syscalls(|number| {
                    Role::of(number).is_some_and(|role| role.is_intercepted(in_loader, self.sampling, self.signalled))
                });
                instrument(&mut builder);
            }
            let wants_rows = builder.has_work_probes();
            let (island, counting) = match selection {
                Some(selection) => builder.finish_counting_paths(selection),
                None => (builder.finish(), Counting::default()),
            };
            let rows = rows.and_then(|rows| rows.join().ok()).or_else(|| wants_rows.then(|| elf.unwind_table()));
            Prepared::made(rewrite::pack(island, counting, &rows.unwrap_or_default(), unhooked))
        })
    }

    /// The module with clones of the functions of `selection`, from `cache` if it is there.
    pub(crate) fn clone_functions(&self, selection: Option<&Selection>, cache: Option<&Cache>) -> Prepared {
        let Some(cache) = cache else { return self.make(|_| {}, selection) };
        let mut key = Xxh3::new();
        (self.module.content(), self.module.kind, self.sampling, self.signalled, selection).hash(&mut key);
        let found = || cache.get(&key).and_then(Prepared::cached);
        found().unwrap_or_else(|| {
            let made = self.make(|_| {}, selection);
            // The run does as well without a cache.
            cache.put(&key, made.block()).ok().and_then(|()| found()).unwrap_or(made)
        })
    }
}
