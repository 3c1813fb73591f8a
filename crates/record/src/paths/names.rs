//! The names and lines of functions. Reading debug information can take longer than a short run, so they are cached.

use super::cache::Cache;
use binary::Symbols;
use layout::FileAddress;
use profile::paths::{Function, Source};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::hash::Hash;
use xxhash_rust::xxh3::Xxh3;

/// What has been looked up in one file. Sources are indices into `sources`, and their strings into `words`.
#[derive(Default, Serialize, Deserialize)]
struct Known {
    names: HashMap<u64, String>,
    /// For the function at each address, the source of each block.
    blocks: HashMap<u64, Vec<Option<u32>>>,
    sources: Vec<(u32, u32, u32, Option<u32>)>,
    words: Vec<String>,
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
    /// `file` tells the module from all others.
    pub fn new(symbols: &'a Symbols, file: impl Hash, cache: Option<&'a Cache>) -> Self {
        let mut key = Xxh3::new();
        ("names", file, symbols.debug_file().map(|debug| (debug.path(), debug.data().len()))).hash(&mut key);
        let known = cache.and_then(|cache| cache.get(&key, |bytes| postcard::from_bytes(bytes).ok()));
        Self { symbols, cache: cache.map(|cache| (cache, key)), known: known.unwrap_or_default(), changed: false }
    }

    /// The name of the function at `address`.
    pub fn of(&mut self, address: FileAddress) -> String {
        let name = self.known.names.entry(address.0).or_insert_with(|| {
            self.changed = true;
            self.symbols.frames(address).pop().map(|frame| frame.function).unwrap_or_default()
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
                    let [name, file] = [name, line.file].map(|word| intern(words, &mut word_indices, word));
                    Some(intern(sources, &mut source_indices, (name, file, line.number, outer)))
                })
            };
            let found = blocks.entry(function.address).or_insert_with(|| {
                self.changed = true;
                function.blocks.iter().map(|it| look_up(FileAddress(it.last))).collect()
            });
            function.blocks.iter_mut().zip(found).for_each(|(block, source)| block.source = *source);
        }
        if let Some((cache, key)) = self.cache.as_ref().filter(|_| self.changed) {
            // The profile does as well without a cache.
            let _ = postcard::to_stdvec(&self.known).map(|bytes| cache.put(key, &bytes));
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
                block.source = block.source.filter(|_| listed).map(|source| self.keep(source, &mut numbers, &mut kept));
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
