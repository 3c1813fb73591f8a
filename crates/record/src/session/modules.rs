//! Prepares each ELF file that the program loads, once for all its processes.

use super::heap::Heap;
use super::{Setup, State, locked};
use anyhow::{Context, Result, ensure};
use binary::{Elf, Symbols};
use layout::heap::{self, Span, Text};
use layout::x86_64::PAGE;
use layout::x86_64::syscalls::Role;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};

/// What a module is to the process that first loaded it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModuleKind {
    /// The program itself.
    Executable,
    /// A shared object.
    Library,
    /// The dynamic loader.
    Loader,
    /// The vDSO or the agent, which are never instrumented.
    Provided,
}

/// An ELF file that some process of the run has loaded.
pub struct Module {
    /// What [`Location`](layout::Location)s call it.
    pub number: u32,
    /// See [`ModuleKind`].
    pub kind: ModuleKind,
    /// Its path, with links resolved.
    pub path: PathBuf,
    /// Its content.
    pub elf: Arc<Elf>,
    name: String,
    symbols: Mutex<Symbols>,
}

impl Module {
    /// What reports call it: its file name, or that of the link by which it was first loaded.
    pub fn name(&self) -> String {
        self.name.clone()
    }

    /// What the user may call it: that, its file name or its soname.
    pub fn names(&self) -> [&str; 3] {
        let others = [self.path.file_name().and_then(|name| name.to_str()), self.elf.soname()];
        let [file, soname] = others.map(|name| name.unwrap_or(&self.name));
        [&self.name, file, soname]
    }

    /// Its symbols and debug information, which are read as they are needed.
    pub fn symbols(&self) -> MutexGuard<'_, Symbols> {
        locked(&self.symbols)
    }
}

pub struct Preparer {
    heap: Heap,
    setup: Setup,
}

impl Preparer {
    pub fn new(heap: Heap, setup: Setup) -> Self {
        Self { heap, setup }
    }

    /// Numbers the module and publishes what the agent needs for it.
    pub fn prepare(
        &mut self,
        state: &State,
        kind: ModuleKind,
        path: &Path,
        name: String,
        elf: Elf,
    ) -> Result<Span<heap::Module>> {
        let text = text_of(&elf)?;
        let elf = Arc::new(elf);
        let number = locked(&state.modules).len() as u32 + 1;
        let symbols = Symbols::new(elf.clone()).named(name.clone()).into();
        let module = Arc::new(Module { number, kind, path: path.into(), name, symbols, elf });
        state.launchers().arrive(&module);
        let elf = &*module.elf;
        let (rows, island) = std::thread::scope(|scope| {
            let rows = state.published().signals_threads().then(|| scope.spawn(|| elf.unwind_table()));
            let (island, wants_rows) = self.island(state, &module);
            let rows = rows.and_then(|rows| rows.join().ok()).or_else(|| wants_rows.then(|| elf.unwind_table()));
            (rows.unwrap_or_default(), island)
        });
        let published = heap::Module {
            number,
            eh_frame_hdr: island.eh_frame_hdr,
            text: self.heap.store(&text)?,
            rows: self.heap.store(&rows)?,
            island: self.heap.store(if island.is_unused() { &[] } else { &island.bytes[..] })?,
            fixups: self.heap.store(&island.fixups)?,
            patches: self.heap.store(&island.patches)?,
            origins: self.heap.store(&island.origins)?,
            crossings: self.heap.store(&island.crossings)?,
            exits: self.heap.store(&island.exits)?,
        };
        locked(&state.modules).push(module);
        self.heap.store(&[published])
    }

    fn island(&mut self, state: &State, module: &Module) -> (rewrite::Island, bool) {
        let mut builder = rewrite::Builder::new(&module.elf);
        if let Some(why) = module.elf.fragility() {
            state.note(format!(
                "{} {why}, so it is only sampled. Its own calls, paths and waits are not seen.",
                module.name()
            ));
        } else if module.kind != ModuleKind::Provided {
            let (in_loader, sampling) =
                (module.kind == ModuleKind::Loader, state.published().sampling.load(Relaxed) != 0);
            let signalled = state.published().signals_threads();
            let skipped = builder.hook_syscalls(|number| {
                Role::of(number).is_some_and(|role| role.is_intercepted(in_loader, sampling, signalled))
            });
            if let Some(first) = skipped.first() {
                let (name, count, address) = (module.name(), skipped.len(), first.address.0);
                state.note(format!("{count} system call sites in {name} were left alone, so waits there are not seen. At {address:#x}: {}.", first.reason));
            }
            if state.launchers().leaves_out(module.number) {
                return (builder.finish(), false);
            }
            (self.setup.instrument)(module, &mut builder, state);
            if let Some(count_paths) = &mut self.setup.count_paths {
                return (count_paths(module, builder, state), false);
            }
        }
        let wants_rows = builder.has_work_probes();
        (builder.finish(), wants_rows)
    }
}

fn text_of(elf: &Elf) -> Result<Vec<Text>> {
    let first = elf.segments().iter().find(|segment| segment.file_offset == 0);
    let header = first.map_or(u64::MAX, |segment| segment.address.0);
    let pages = |segment: &binary::Segment| {
        let end = segment.address.0.checked_add(segment.file_size)?.checked_next_multiple_of(PAGE)?;
        let start = (segment.address.0 & !(PAGE - 1)).try_into().ok()?;
        Some(Text { file_offset: segment.file_offset & !(PAGE - 1), header, start, end: end.try_into().ok()? })
    };
    let text: Option<Vec<Text>> = elf.segments().iter().filter(|segment| segment.executable).map(pages).collect();
    let text = text.context("its code lies above 4 GiB")?;
    ensure!(!text.is_empty(), "it has no code");
    Ok(text)
}
