//! The paths section, which is most of a large profile and so is not stored as JSON.
//!
//! It is a run of `postcard` values, in the order that [`pack`] puts them. A list is its length and then its items.
//! A block's address, and the index of a block, are stored as the difference from the one before.

use crate::paths::{Block, Function, IndirectCall, Module, Path, Paths, Skipped, Source};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

struct Packer(Vec<u8>);

impl Packer {
    fn put(&mut self, value: impl Serialize) {
        postcard::to_extend(&value, &mut self.0).expect("it is plain data");
    }

    fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut put: impl FnMut(&mut Self, T),
    ) {
        let items = items.into_iter();
        self.put(items.len());
        items.for_each(|item| put(self, item));
    }

    fn indices(&mut self, mut before: u32, indices: &[u32]) {
        self.list(indices, |packer, &index| {
            packer.put(index.wrapping_sub(std::mem::replace(&mut before, index)) as i32)
        });
    }

    fn module(&mut self, module: &Module) {
        let Module { name, build_id, instrumented, skipped, functions, sources, sampling } = module;
        self.put((name, build_id, instrumented, sampling));
        self.list(skipped, |packer, it| packer.put((&it.name, it.address, &it.reason)));
        // Neighbours mostly share their words, and comparing is quicker than hashing.
        let (mut words, mut recent) = (IndexSet::new(), [0; 2]);
        let mut number = |column: usize, word: &Arc<str>| {
            if words.get_index(recent[column]) != Some(word) {
                recent[column] = words.insert_full(word.clone()).0;
            }
            recent[column]
        };
        self.list(sources, |packer, it| {
            packer.put((number(0, &it.function), number(1, &it.file), it.line, it.inlined_at))
        });
        self.list(words, Self::put);
        self.list(functions, Self::function);
    }

    fn function(&mut self, function: &Function) {
        let Function { name, address, entries, abandoned, possible, blocks, paths, calls } = function;
        self.put((name, address, entries, abandoned, possible));
        let mut before = *address;
        self.list(blocks.iter().enumerate(), |packer, (index, block)| {
            let gap = block.address.wrapping_sub(std::mem::replace(&mut before, block.last)) as i64;
            packer.put((gap, block.last.wrapping_sub(block.address), block.instructions, block.source));
            packer.put(block.first_source);
            packer.indices(index as u32, &block.successors);
        });
        self.list(paths, |packer, path| {
            let estimate = (path.count != path.recorded || path.variance != 0.0).then_some((path.count, path.variance));
            packer.put((path.id, path.start, path.end, path.recorded, estimate));
            packer.indices(0, &path.blocks);
        });
        self.list(calls, |packer, call| packer.put((call.address, call.target, call.count)));
    }
}

pub fn pack(paths: &Paths) -> Vec<u8> {
    let mut packer = Packer(Vec::new());
    packer.list(&paths.modules, Packer::module);
    packer.0
}

/// The bytes are not what [`pack`] makes.
pub struct Unreadable;

type Result<T> = std::result::Result<T, Unreadable>;

/// The bytes that are left, and their format version.
struct Unpacker<'a>(&'a [u8], u32);

impl<'a> Unpacker<'a> {
    fn take<T: Deserialize<'a>>(&mut self) -> Result<T> {
        let (value, rest) = postcard::take_from_bytes(self.0).map_err(|_| Unreadable)?;
        self.0 = rest;
        Ok(value)
    }

    /// The length is not trusted: memory is taken only for items that are there.
    fn list<T, L: FromIterator<T>>(&mut self, mut take: impl FnMut(&mut Self, u32) -> Result<T>) -> Result<L> {
        (0..self.take()?).map(|index| take(self, index)).collect()
    }

    fn indices<L: FromIterator<u32>>(&mut self, mut index: u32) -> Result<L> {
        self.list(|unpacker, _| {
            index = index.wrapping_add_signed(unpacker.take()?);
            Ok(index)
        })
    }

    fn module(&mut self) -> Result<Module> {
        let (name, build_id, instrumented, sampling) = self.take()?;
        let skipped = self.list(|it, _| it.take().map(|(name, address, reason)| Skipped { name, address, reason }))?;
        let (sources, words): (Vec<_>, Vec<Arc<str>>) = self.take()?;
        let source = |(function, file, line, inlined_at): (usize, usize, _, _)| {
            Some(Source { function: words.get(function)?.clone(), file: words.get(file)?.clone(), line, inlined_at })
        };
        let sources = sources.into_iter().map(source).collect::<Option<_>>().ok_or(Unreadable)?;
        Ok(Module {
            name,
            build_id,
            instrumented,
            skipped,
            sources,
            sampling,
            functions: self.list(|it, _| it.function())?,
        })
    }

    fn function(&mut self) -> Result<Function> {
        let (name, address, entries, abandoned, possible): (_, u64, _, _, _) = self.take()?;
        let mut last = address;
        let blocks = self.list(|unpacker, index| {
            let (gap, length, instructions, source) = unpacker.take()?;
            let address = last.wrapping_add_signed(gap);
            last = address.wrapping_add(length);
            let first_source = if unpacker.1 >= 3 { unpacker.take()? } else { None };
            Ok(Block { address, last, instructions, source, first_source, successors: unpacker.indices(index)? })
        })?;
        let paths = self.list(|unpacker, _| {
            let (id, start, end, recorded, estimate): (_, _, _, _, Option<_>) = unpacker.take()?;
            let (count, variance) = estimate.unwrap_or((recorded, 0.0));
            Ok(Path { id, start, end, recorded, count, variance, blocks: unpacker.indices(0)? })
        })?;
        let calls =
            self.list(|it, _| it.take().map(|(address, target, count)| IndirectCall { address, target, count }))?;
        Ok(Function { name, address, entries, abandoned, possible, blocks, paths, calls })
    }
}

/// The inverse of [`pack`]. Indices of blocks and sources are left to be checked.
pub fn unpack(packed: &[u8], version: u32) -> Result<Paths> {
    let mut unpacker = Unpacker(packed, version);
    let modules = unpacker.list(|it, _| it.module())?;
    if unpacker.0.is_empty() { Ok(Paths { modules }) } else { Err(Unreadable) }
}
