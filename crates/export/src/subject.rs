//! One module's paths, joined with the binary that they were counted in.

use crate::x86_64::{Instruction, Kind, decode};
use crate::{Error, Export, Request};
use binary::{Elf, Symbols};
use layout::FileAddress;
use profile::paths::{Flow, Function, Module};
use std::path::Path;
use std::sync::Arc;
use wildmatch::WildMatch;

/// A module and its file.
pub struct Subject<'a> {
    pub module: &'a Module,
    pub elf: Arc<Elf>,
    pub symbols: Symbols,
    /// Whether only a part of some run was measured.
    is_partial: bool,
}

/// A function's counts, with its instructions.
pub struct Code<'a> {
    pub function: &'a Function,
    pub flow: Flow<'a>,
    /// By block. None is empty.
    pub blocks: Vec<Vec<Instruction>>,
}

impl<'a> Request<'a> {
    /// The modules with paths that `--module` allows.
    pub(crate) fn modules(&self) -> Result<Vec<&'a Module>, Error> {
        let all: Vec<_> = self.profile.paths.iter().flat_map(|paths| &paths.modules).collect();
        let pattern = WildMatch::new(self.module.unwrap_or("*"));
        match all.iter().copied().filter(|module| pattern.matches(&module.name)).collect::<Vec<_>>() {
            _ if all.is_empty() => Err(Error::Lacks("paths", "paths")),
            none if none.is_empty() => Err(Error::NoModule(list(&all))),
            some => Ok(some),
        }
    }
}

fn list(modules: &[&Module]) -> String {
    let described = modules.iter().map(|module| format!("{} (build id {})", module.name, module.build_id));
    described.collect::<Vec<_>>().join(", ")
}

impl<'a> Subject<'a> {
    pub fn new(request: &Request<'a>) -> Result<Self, Error> {
        let modules = request.modules()?;
        let (module, elf) = match (request.binary, &modules[..]) {
            (Some(path), _) => {
                let elf = Elf::open(path)?;
                let identity = elf.identity();
                let module = modules.iter().find(|module| module.build_id == identity);
                (*module.ok_or_else(|| Error::OtherBuild(path.into(), identity, list(&modules)))?, elf)
            }
            (None, &[module]) => {
                let commands = request.profile.runs.iter().filter_map(|run| run.command.first());
                let files = commands.chain([&module.name]).map(Path::new).filter(|path| path.is_file());
                let found = files.filter_map(|path| Elf::open(path).ok()).find(|elf| elf.identity() == module.build_id);
                (module, found.ok_or_else(|| Error::NoBinary(list(&modules)))?)
            }
            (None, _) => return Err(Error::SeveralModules(list(&modules))),
        };
        if module.functions.iter().all(|function| function.ran().next().is_none()) {
            return Err(Error::Lacks("path that ran in this module", "paths"));
        }
        let elf = Arc::new(elf);
        let is_partial = request.profile.runs.iter().any(profile::Run::is_partial);
        Ok(Self { module, symbols: Symbols::new(elf.clone()), elf, is_partial })
    }

    /// Each function that the profile lists.
    pub fn code(&self) -> impl Iterator<Item = Result<Code<'a>, Error>> {
        self.module.functions.iter().map(|function| {
            let blocks = function.blocks.iter().map(|block| {
                let instructions = decode(&self.elf, FileAddress(block.address));
                let instructions: Vec<_> = instructions.take_while(|it| it.address.0 <= block.last).collect();
                (instructions.last()?.address.0 == block.last).then_some(instructions)
            });
            let blocks = blocks.collect::<Option<_>>().ok_or_else(|| Error::OtherCode(self.elf.path().into()))?;
            Ok(Code { function, flow: Flow::of(function), blocks })
        })
    }

    /// Whether `--function` chose what was counted. All that it chose is listed then, whether it ran or not.
    pub fn was_chosen_by_name(&self) -> bool {
        self.module.instrumented <= self.module.functions.len() as u64
    }

    /// Whether a function that the profile does not list surely never ran.
    pub fn is_complete(&self) -> bool {
        // Code without debug information, such as the C runtime's, is not what is being compiled.
        let mut skipped = self.module.skipped.iter().map(|it| self.symbols.origins(FileAddress(it.address)));
        !self.is_partial
            && !self.module.is_sampled()
            && !self.was_chosen_by_name()
            && skipped.all(|origins| origins.is_empty())
    }

    /// The export of `bytes`, with notes on what the counts leave out.
    pub fn export(&self, bytes: Vec<u8>, commands: Vec<String>) -> Export {
        let mut notes = Vec::new();
        if !self.module.skipped.is_empty() {
            let skipped = self.module.skipped.len();
            notes.push(format!("Functions that were not instrumented, and so are left out: {skipped}."));
        }
        if self.is_partial {
            notes.push("Only a part of a run was measured, so code that ran outside it has a count of zero.".into());
        }
        Export { bytes, commands, notes, binary: Some(self.elf.path().into()) }
    }
}

impl Code<'_> {
    /// The last instruction of `block`.
    pub fn last(&self, block: usize) -> Instruction {
        self.blocks[block][self.blocks[block].len() - 1]
    }

    /// Each direct call and tail call that was made: from where, to where and how often.
    pub fn calls(&self) -> impl Iterator<Item = (FileAddress, FileAddress, u64)> {
        self.blocks.iter().zip(0..).flat_map(move |(instructions, block)| {
            instructions.iter().filter_map(move |it| {
                let target = it.kind.target()?;
                let blocks = &self.function.blocks;
                let stays = |&next: &u32| blocks[next as usize].address == target.0;
                let count = match it.kind {
                    Kind::Call(_) => self.flow.blocks[block as usize],
                    _ if blocks[block as usize].successors.iter().any(stays) => 0,
                    _ => self.flow.taken(block, None),
                };
                (count > 0).then_some((it.address, target, count))
            })
        })
    }

    /// The same for those through pointers to the module's own functions. Their counts are estimates.
    pub fn indirect_calls(&self) -> impl Iterator<Item = (FileAddress, FileAddress, u64)> {
        self.function.call_shares().filter_map(|(call, share)| {
            let block = self.function.blocks.partition_point(|block| block.last < call.address);
            let count = (*self.flow.blocks.get(block)? as f64 * share).round() as u64;
            (count > 0).then_some((FileAddress(call.address), FileAddress(call.target?), count))
        })
    }
}
