//! Prepares each ELF file that the program loads, once for all its processes.

use super::heap::Heap;
use super::{Prepared, Setup, State, Workshop, locked};
use anyhow::{Context, Result, ensure};
use binary::{Elf, Symbols};
use layout::heap::{self, Overlay, Span, Text};
use layout::x86_64::PAGE;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

/// What a module is to the process that first loaded it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    content: OnceLock<u128>,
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

    /// A hash of the file.
    pub fn content(&self) -> u128 {
        *self.content.get_or_init(|| xxhash_rust::xxh3::xxh3_128(self.elf.data()))
    }

    /// Whether its code may be changed.
    pub(super) fn takes_hooks(&self) -> bool {
        self.kind != ModuleKind::Provided && self.elf.fragility().is_none()
    }

    /// Its symbols and debug information, which are read as they are needed.
    pub fn symbols(&self) -> MutexGuard<'_, Symbols> {
        locked(&self.symbols)
    }
}

pub struct Preparer {
    heap: Heap,
    setup: Setup,
    /// By module number, the parts of the heap that are still empty, and what belongs there.
    overlays: HashMap<u32, (Span<u8>, Arc<Prepared>)>,
}

impl Preparer {
    pub fn new(heap: Heap, setup: Setup) -> Self {
        Self { heap, setup, overlays: HashMap::new() }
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
        let module = Arc::new(Module { number, kind, path: path.into(), name, symbols, elf, content: OnceLock::new() });
        // Its number is taken even if the rest fails.
        locked(&state.modules).push(module.clone());
        state.launchers().arrive(&module);
        let (prepared, counter_shift) = self.island(state, &module);
        if let unhooked @ [first, ..] = &prepared.contents.unhooked[..] {
            let (name, count, address) = (module.name(), unhooked.len(), first.address.0);
            state.note(format!("{count} system call sites in {name} were left alone, so waits there are not seen. At {address:#x}: {}.", first.reason));
        }
        let (part, overlay) = match &prepared.cached {
            Some(entry) => {
                let path = self.heap.store(&[entry.path.as_os_str().as_encoded_bytes(), b"\0"].concat())?;
                let part = self.heap.reserve_pages(prepared.block().len())?;
                self.overlays.insert(number, (part, prepared.clone()));
                (part, Overlay { part, path, identity: entry.identity })
            }
            None => (self.heap.store(prepared.block())?, Overlay::default()),
        };
        let (text, tables) = (self.heap.store(&text)?, prepared.contents.describe(part.offset));
        self.heap.store(&[heap::Module { number, text, counter_shift, overlay, ..tables }])
    }

    /// Fills the part of the heap that the [`Overlay`] of module `number` stands for.
    pub fn fill(&mut self, number: u32) {
        if let Some((part, prepared)) = self.overlays.remove(&number) {
            self.heap.fill(part, prepared.block());
        }
    }

    fn island(&mut self, state: &State, module: &Module) -> (Arc<Prepared>, u64) {
        if let Some(why) = module.elf.fragility() {
            state.note(format!(
                "{} {why}, so it is only sampled. Its own calls, paths and waits are not seen.",
                module.name()
            ));
        }
        let workshop = Workshop::new(module, state);
        let is_left_out = state.launchers().leaves_out(module.number);
        match &mut self.setup.count_paths {
            _ if is_left_out => (workshop.make(|_| {}, None).into(), 0),
            Some(count_paths) if module.takes_hooks() => count_paths(module, &workshop, state),
            _ => (workshop.make(|builder| (self.setup.instrument)(module, builder, state), None).into(), 0),
        }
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
