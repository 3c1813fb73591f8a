//! Reads the resolvers of indirect functions, whose implementations have no names in a stripped library.

use crate::Elf;
use layout::FileAddress;

/// The functions whose addresses the resolver at `address` loads with `lea`: those that it chooses among.
pub(crate) fn implementations(elf: &Elf, address: FileAddress) -> Vec<FileAddress> {
    let ranges = elf.function_ranges();
    let range = |start| ranges.get(ranges.binary_search_by_key(&start, |range| range.start).ok()?);
    let length = range(address).map_or(0, |range| range.end.0 - range.start.0);
    let code = elf.bytes_from(address).and_then(|code| code.get(..length as usize)).unwrap_or_default();
    let loaded =
        (address.0 + 7..).zip(code.array_windows()).filter_map(|(next, &[rex, opcode, operands, a, b, c, d])| {
            let is_lea = rex & 0xfb == 0x48 && opcode == 0x8d && operands & 0xc7 == 0x05;
            is_lea.then(|| FileAddress(next.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into())))
        });
    loaded.filter(|&start| range(start).is_some()).collect()
}
