//! Path profiles: how often each acyclic path through each function ran (Ball and Larus, 1996).

mod batches;
mod flow;
mod merge;
mod sampling;

pub use batches::Batches;
pub use flow::{Correlation, Flow, Loop, steps};
pub use sampling::Sampling;

use serde::{Deserialize, Serialize, Serializer};
use std::sync::Arc;

/// The paths of the selected modules.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Paths {
    /// In the order that they were loaded.
    pub modules: Vec<Module>,
}

/// One executable or library.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Module {
    /// Its file name.
    pub name: String,
    /// Its GNU build id in hexadecimal or, if it has none, a hash of its contents.
    pub build_id: String,
    /// How many of its functions were instrumented.
    pub instrumented: u64,
    /// The selected functions that were not.
    pub skipped: Vec<Skipped>,
    /// The functions that ran, and those that were asked for by name, in order of address.
    pub functions: Vec<Function>,
    /// The places in the source that blocks refer to.
    pub sources: Vec<Source>,
    /// The ways in which its runs were sampled. With none, its counts are exact.
    pub sampling: Vec<Sampling>,
}

/// A function that was left as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skipped {
    /// Its demangled name.
    pub name: String,
    /// Its ELF virtual address.
    pub address: u64,
    /// Why, in words for the user.
    pub reason: String,
}

/// A line of source, in the function that it was written in.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    /// The demangled name.
    pub function: Arc<str>,
    /// The file's path.
    pub file: Arc<str>,
    /// Counted from 1.
    pub line: u32,
    /// The call that was inlined to put this line here: an earlier index into [`Module::sources`].
    pub inlined_at: Option<u32>,
}

/// One function, with the fragments that the compiler split off it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Function {
    /// Its demangled name.
    pub name: String,
    /// The ELF virtual address of its entry.
    pub address: u64,
    /// How often it was entered.
    pub entries: u64,
    /// How many paths began and never ended: a callee left by `exit`, `longjmp` or an exception, or had not returned.
    /// The blocks that they passed are not counted.
    pub abandoned: u64,
    /// How many paths it has. Their ids are below this.
    pub possible: u64,
    /// Its control-flow graph, in order of address.
    pub blocks: Vec<Block>,
    /// Those that ran, in order of id. If the function was asked for by name, some of the others too.
    pub paths: Vec<Path>,
    /// Where its calls through pointers led, in order of address and target.
    #[serde(default)]
    pub calls: Vec<IndirectCall>,
}

/// The calls or tail calls that one instruction made through a pointer to one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IndirectCall {
    /// The ELF virtual address of the instruction.
    pub address: u64,
    /// That of the function, unless it is in another module.
    pub target: Option<u64>,
    /// An estimate from a sample of the calls. Only its share of the instruction's is meant to be used.
    pub count: u64,
}

/// Most blocks have one or two.
pub type Successors = smallvec::SmallVec<u32, 4>;

/// A basic block. Calls do not end one.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Block {
    /// The ELF virtual address of its first instruction.
    pub address: u64,
    /// The ELF virtual address of its last.
    pub last: u64,
    /// How many instructions it has.
    pub instructions: u32,
    /// Indices of the blocks that may follow. Of a conditional jump's two, the first is for not jumping.
    pub successors: Successors,
    /// The line of its last instruction, as an index into [`Module::sources`]. Only blocks on listed paths have one.
    pub source: Option<u32>,
    /// That of its first, if it is another. Formats 1 and 2 have none.
    #[serde(default)]
    pub first_source: Option<u32>,
}

/// One way through a function, which passes no block twice.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Path {
    /// It depends only on the binary and the flags.
    pub id: u64,
    /// How control came to the first block.
    pub start: Start,
    /// Indices into [`Function::blocks`].
    pub blocks: Vec<u32>,
    /// How control left the last.
    pub end: End,
    /// How often it was seen to run.
    pub recorded: u64,
    /// How often it ran. If it was sampled, this is an estimate.
    pub count: u64,
    /// The variance of that estimate. Those of separate runs add up.
    pub variance: f64,
}

/// How a path begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    /// With a call.
    Entry,
    /// Where a path ended with [`End::Loop`] or [`End::Cut`].
    Continued,
    /// At a label whose address is taken.
    Label,
    /// At a landing pad.
    Exception,
    /// With the return from a call that ended a path with [`End::Suspend`].
    Resumed,
}

/// How a path ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    /// With a return.
    Return,
    /// With a jump to another function.
    TailCall,
    /// With a trap, or a call that never returns.
    Stop,
    /// With a computed goto.
    Dispatch,
    /// With a call that may return twice, as `setjmp` does, or that looks at its return address, as `dlsym` does.
    Suspend,
    /// With a back edge to this block.
    Loop(u32),
    /// With an edge to this block that was cut to keep the number of paths down.
    Cut(u32),
}

// In the JSON of version 1 and of checkpoints, blocks and paths have no field names. Serde reads either form.
impl Serialize for Block {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { address, last, instructions, successors, source, first_source } = self;
        (address, last, instructions, successors, source, first_source).serialize(serializer)
    }
}

impl Serialize for Path {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { id, start, blocks, end, recorded, count, variance } = self;
        (id, start, blocks, end, recorded, count, variance).serialize(serializer)
    }
}

impl Block {
    /// The source at which it starts, as far as that is known.
    pub fn opening(&self) -> Option<u32> {
        self.first_source.or(self.source)
    }

    /// Both of its sources, where it has them.
    pub fn sources_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        self.source.iter_mut().chain(&mut self.first_source)
    }
}

impl End {
    /// The block at which the next path starts, where that is known.
    pub fn next(self) -> Option<u32> {
        match self {
            End::Loop(block) | End::Cut(block) => Some(block),
            _ => None,
        }
    }
}

impl Paths {
    /// Each function, with its module.
    pub fn functions(&self) -> impl Iterator<Item = (&Module, &Function)> {
        self.modules.iter().flat_map(|module| module.functions.iter().map(move |function| (module, function)))
    }

    /// Whether every index is in range, as it is in anything that whyprof recorded.
    pub fn is_sound(&self) -> bool {
        self.modules.iter().all(|module| {
            let mut sources = module.sources.iter().zip(0..);
            sources.all(|(source, index)| source.inlined_at.is_none_or(|outer| outer < index))
                && module.functions.iter().all(|function| function.is_sound(module.sources.len()))
        })
    }
}

impl Module {
    /// How many of its functions were selected.
    pub fn selected(&self) -> u64 {
        self.instrumented.saturating_add(self.skipped.len() as u64)
    }

    /// The line on which `block` ends, and then those of the inlined calls around it.
    pub fn frames(&self, block: &Block) -> impl Iterator<Item = &Source> {
        self.frames_from(block.source)
    }

    /// The same for one of its [`sources`](Self::sources).
    pub fn frames_from(&self, innermost: Option<u32>) -> impl Iterator<Item = &Source> {
        let source = |index: Option<u32>| self.sources.get(index? as usize);
        std::iter::successors(source(innermost), move |inner| source(inner.inlined_at))
    }
}

impl Function {
    fn is_sound(&self, sources: usize) -> bool {
        let is_block = |&block: &u32| (block as usize) < self.blocks.len();
        let sound_block = |block: &Block| {
            block.successors.iter().all(is_block)
                && block.source.max(block.first_source).is_none_or(|source| (source as usize) < sources)
        };
        let sound_path =
            |path: &Path| !path.blocks.is_empty() && path.blocks.iter().chain(&path.end.next()).all(is_block);
        self.blocks.iter().all(sound_block) && self.paths.iter().all(sound_path)
    }

    /// The paths that ran.
    pub fn ran(&self) -> impl Iterator<Item = &Path> {
        self.paths.iter().filter(|path| path.count > 0)
    }

    /// Each of its [`calls`](Self::calls), with its share of those that its instruction made.
    pub fn call_shares(&self) -> impl Iterator<Item = (&IndirectCall, f64)> {
        self.calls.chunk_by(|one, next| one.address == next.address).flat_map(|calls| {
            let all: f64 = calls.iter().map(|call| call.count as f64).sum();
            calls.iter().map(move |call| (call, call.count as f64 / all.max(1.0)))
        })
    }

    /// How many instructions all runs of `path` executed.
    pub fn weight(&self, path: &Path) -> f64 {
        self.length(path) as f64 * path.count as f64
    }

    /// How many instructions one run of `path` executes in this function.
    pub fn length(&self, path: &Path) -> u64 {
        path.blocks.iter().map(|&block| u64::from(self.blocks[block as usize].instructions)).sum()
    }
}
