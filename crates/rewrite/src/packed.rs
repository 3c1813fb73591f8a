//! An island and the meaning of its counters as bytes, for a cache. Only the build that packed them can unpack them.

use crate::{CountedModule, Island};
use layout::crossing::Crossing;
use layout::heap::bytes_of;
use layout::island::{Exit, Fixup, FixupKind, Origin, Patch};
use serde_bytes::Bytes;

/// The inverse of [`unpack`].
pub fn pack(island: &Island, counted: &CountedModule) -> Vec<u8> {
    let arrays = [
        &island.bytes,
        bytes_of(&island.fixups),
        bytes_of(&island.patches),
        bytes_of(&island.origins),
        bytes_of(&island.crossings),
        bytes_of(&island.exits),
    ];
    postcard::to_stdvec(&(arrays.map(Bytes::new), island.eh_frame_hdr, counted)).expect("it is plain data")
}

/// What [`pack`] was given, unless `packed` is something else.
pub fn unpack(packed: &[u8]) -> Option<(Island, CountedModule)> {
    use FixupKind::*;
    let ([bytes, fixups, patches, origins, crossings, exits], eh_frame_hdr, counted): ([&Bytes; 6], _, _) =
        postcard::from_bytes(packed).ok()?;
    let kinds = [ToModule32, Module64, Hook64, Counter64, ThreadCounters32, FromModule32, Island64];
    let fixup = |&[a, b, c, d, e, f, kind, reserved]: &[u8; size_of::<Fixup>()]| {
        let kind = kinds.into_iter().find(|&it| it as u8 == kind)?;
        Some(Fixup { offset: u32::from_ne_bytes([a, b, c, d]), argument: u16::from_ne_bytes([e, f]), kind, reserved })
    };
    let patch = |bytes: &[u8; size_of::<Patch>()]| Patch {
        address: u32::from_ne_bytes(field(bytes, 0)),
        length: u16::from_ne_bytes(field(bytes, 4)),
        displacement_at: bytes[6],
        stays: bytes[7],
        new: field(bytes, 8),
        old: field(bytes, 20),
    };
    let origin = |bytes: &[u8; size_of::<Origin>()]| {
        let [start, address, pushed] = [0, 4, 8].map(|at| u32::from_ne_bytes(field(bytes, at)));
        Origin { start, address, pushed }
    };
    let crossing = |bytes: &[u8; size_of::<Crossing>()]| {
        let [address, offset] = [0, 4].map(|at| u32::from_ne_bytes(field(bytes, at)));
        let [length, arrival] = [8, 10].map(|at| u16::from_ne_bytes(field(bytes, at)));
        Crossing { address, offset, length, arrival }
    };
    let exit = |bytes: &[u8; size_of::<Exit>()]| {
        let [offset, address] = [0, 4].map(|at| u32::from_ne_bytes(field(bytes, at)));
        Exit { offset, address }
    };
    let island = Island {
        exits: exits.as_chunks().0.iter().map(exit).collect(),
        crossings: crossings.as_chunks().0.iter().map(crossing).collect(),
        bytes: bytes.to_vec(),
        eh_frame_hdr,
        fixups: fixups.as_chunks().0.iter().map(fixup).collect::<Option<_>>()?,
        patches: patches.as_chunks().0.iter().map(patch).collect(),
        origins: origins.as_chunks().0.iter().map(origin).collect(),
    };
    Some((island, counted))
}

fn field<const N: usize>(record: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|index| record[at + index])
}
