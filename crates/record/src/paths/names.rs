//! The names and lines of functions. Reading debug information can take longer than a short run, so they are cached.

use crate::session::{Cache, Module};
use binary::Symbols;
use layout::FileAddress;
use profile::paths::{Function, Source};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use xxhash_rust::xxh3::Xxh3;

/// What has been looked up in one file. Sources are indices into `sources`, and their strings into `words`.
#[derive(Default, Serialize, Deserialize)]
struct Known {
    names: HashMap<u64, String>,
    /// For the function at each address, the sources of each block's first and last instruction.
    blocks: HashMap<u64, Vec<[Option<u32>; 2]>>,
    sources: Vec<(u32, u32, u32, Option<u32>)>,
    words: Vec<Arc<str>>,
    /// The functions that have a symbol and no call frame information.
    frameless: Vec<u64>,
}

pub struct Names<'a> {
    symbols: &'a Symbols,
    cache: Option<(&'a Cache, Xxh3)>,
    known: Known,
    changed: bool,
}

/// The index of `item` in `list`, to which it is added if it is new.
fn intern<T: Clone + Eq + Hash>(list: &mut Vec<T>, indices: &mut HashMap<T, u32>, item: T) -> u32 {
    if indices.is_empty() {
        indices.extend(list.iter().cloned().zip(0..));
    }
    *indices.entry(item).or_insert_with_key(|item| {
        list.push(item.clone());
        list.len() as u32 - 1
    })
}

impl<'a> Names<'a> {
    /// `symbols` are those of `module`.
    pub fn new(module: &Module, symbols: &'a Symbols, cache: Option<&'a Cache>) -> Self {
        let mut key = Xxh3::new();
        let debug = symbols.debug_file().map(|debug| (debug.path(), debug.data().len()));
        ("names", module.content(), module.name(), debug).hash(&mut key);
        let known: Option<Known> = cache.and_then(|cache| cache.value(&key));
        let changed = known.is_none();
        let known = known.unwrap_or_else(|| {
            let ranges = module.elf.function_ranges();
            let has_no_frames = |start: FileAddress| {
                ranges.get(ranges.partition_point(|range| range.end <= start)).is_none_or(|range| start < range.start)
            };
            let frameless = symbols.functions().iter().filter(|it| has_no_frames(it.range.start));
            let frameless = frameless.filter(|it| !is_start_up_stub(&it.name)).map(|it| it.range.start.0);
            Known { frameless: frameless.collect(), ..Known::default() }
        });
        Self { symbols, cache: cache.map(|cache| (cache, key)), known, changed }
    }

    /// The functions of which only symbols tell, because they have no call frame information.
    pub fn frameless(&self) -> Vec<FileAddress> {
        self.known.frameless.iter().copied().map(FileAddress).collect()
    }

    /// The name of the function at `address`.
    pub fn of(&mut self, address: FileAddress) -> String {
        let name = self.known.names.entry(address.0).or_insert_with(|| {
            self.changed = true;
            self.symbols.frames(address).pop().map_or_default(|frame| frame.function)
        });
        name.clone()
    }

    /// Names `functions` and gives each of their blocks its source. Returns the sources.
    pub fn describe(mut self, functions: &mut [Function]) -> Vec<Source> {
        let (mut word_indices, mut source_indices) = (HashMap::new(), HashMap::new());
        for function in functions.iter_mut() {
            function.name = self.of(FileAddress(function.address));
            let Known { blocks, sources, words, .. } = &mut self.known;
            let mut look_up = |address| {
                let frames = if self.symbols.has_lines() { self.symbols.frames(address) } else { Vec::new() };
                let lines = frames.into_iter().rev().filter_map(|frame| Some((frame.function, frame.line?)));
                lines.fold(None, |outer, (name, line)| {
                    let [name, file] = [name.into(), line.file].map(|word| intern(words, &mut word_indices, word));
                    Some(intern(sources, &mut source_indices, (name, file, line.number, outer)))
                })
            };
            let found = blocks.entry(function.address).or_insert_with(|| {
                self.changed = true;
                function.blocks.iter().map(|it| [it.address, it.last].map(FileAddress).map(&mut look_up)).collect()
            });
            for (block, &mut [first, last]) in function.blocks.iter_mut().zip(found) {
                (block.first_source, block.source) = (first.filter(|_| first != last), last);
            }
        }
        if let Some((cache, key)) = self.cache.as_ref().filter(|_| self.changed) {
            cache.put_value(key, &self.known);
        }
        self.keep_used(functions)
    }

    /// Takes the source from each block that is on no path, and renumbers the sources that are left.
    fn keep_used(&self, functions: &mut [Function]) -> Vec<Source> {
        let (mut kept, mut numbers) = (Vec::new(), vec![None; self.known.sources.len()]);
        for function in functions {
            let mut listed = vec![false; function.blocks.len()];
            function.paths.iter().flat_map(|path| &path.blocks).for_each(|&block| listed[block as usize] = true);
            for (block, listed) in function.blocks.iter_mut().zip(listed) {
                if !listed {
                    (block.first_source, block.source) = (None, None);
                }
                block.sources_mut().for_each(|source| *source = self.keep(*source, &mut numbers, &mut kept));
            }
        }
        kept
    }

    fn keep(&self, source: u32, numbers: &mut [Option<u32>], kept: &mut Vec<Source>) -> u32 {
        numbers[source as usize].unwrap_or_else(|| {
            let (function, file, line, outer) = self.known.sources[source as usize];
            let inlined_at = outer.map(|outer| self.keep(outer, numbers, kept));
            let [function, file] = [function, file].map(|word| self.known.words[word as usize].clone());
            kept.push(Source { function, file, line, inlined_at });
            *numbers[source as usize].insert(kept.len() as u32 - 1)
        })
    }
}

/// Whether it is one of the scraps that gcc and glibc link into everything.
fn is_start_up_stub(name: &str) -> bool {
    matches!(
        name,
        "_init" | "_fini" | "frame_dummy" | "register_tm_clones" | "deregister_tm_clones" | "__do_global_dtors_aux"
    )
}
