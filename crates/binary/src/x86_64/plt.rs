//! Reads the procedure linkage table (PLT), for which lld and mold emit no call frame information.

use crate::Elf;
use layout::FileAddress;
use layout::x86_64::unwind::{Cfa, Row};
use object::LittleEndian as LE;
use object::read::elf::{Rela, SectionHeader};

pub(crate) const SECTIONS: [&str; 4] = [".plt", ".plt.sec", ".plt.got", ".iplt"];

/// An unwind table for each PLT section.
pub(super) fn unwind_tables(elf: &Elf) -> impl Iterator<Item = Vec<Row>> {
    SECTIONS.iter().filter_map(|name| {
        let (start, code) = elf.section(name)?;
        let end = u32::try_from(start.checked_add(code.len() as u64)?).ok()?;
        let rules = rules(code).iter().filter(|&&(at, ..)| (at as usize) < code.len());
        let rows =
            rules.map(|&(at, cfa, cfa_offset)| Row { start: start as u32 + at, cfa, cfa_offset, ..Row::default() });
        Some(rows.chain([Row { start: end, ..Row::default() }]).collect())
    })
}

/// Each rule with the offset from which it holds. Only lazy binding pushes: once in an entry, once in the header.
fn rules(code: &[u8]) -> &'static [(u32, Cfa, i32)] {
    match (code, code.get(16..).unwrap_or_default()) {
        // push GOT+8 ... and entries of endbr64; push INDEX
        ([0xff, 0x35, ..], [0xf3, 0x0f, 0x1e, 0xfa, 0x68, ..]) => {
            &[(0, Cfa::Rsp, 16), (6, Cfa::Rsp, 24), (16, Cfa::Plt, 9)]
        }
        // push GOT+8 ... and entries of jmp *SLOT; push INDEX
        ([0xff, 0x35, ..], _) => &[(0, Cfa::Rsp, 16), (6, Cfa::Rsp, 24), (16, Cfa::Plt, 11)],
        // mold: endbr64; push r11; push GOT+8 ... and entries that push nothing
        ([0xf3, 0x0f, 0x1e, 0xfa, 0x41, 0x53, ..], _) => {
            &[(0, Cfa::Rsp, 8), (6, Cfa::Rsp, 16), (12, Cfa::Rsp, 24), (32, Cfa::Rsp, 8)]
        }
        _ => &[(0, Cfa::Rsp, 8)],
    }
}

/// The symbol that the stub at `address` jumps to.
pub(crate) fn stub_target(elf: &Elf, address: u64) -> Option<&[u8]> {
    let slot = SECTIONS.iter().find_map(|name| slot(elf, name, address))?;
    let sections = elf.sections();
    [".rela.plt", ".rela.dyn"].iter().find_map(|name| {
        let (relocations, symbols) = elf.section_header(name)?.rela(LE, elf.data()).ok()??;
        let index = relocations.iter().find(|relocation| relocation.r_offset(LE) == slot)?.symbol(LE, false)?;
        let symbols = sections.symbol_table_by_index(LE, elf.data(), symbols).ok()?;
        symbols.symbol_name(LE, symbols.symbol(index).ok()?).ok()
    })
}

/// The word through which the call whose last byte is at `last` goes, by itself or by a stub.
pub(crate) fn called_slot(elf: &Elf, last: u64) -> Option<u64> {
    let [prefix, opcode, distance @ ..] = *elf.bytes_from(FileAddress(last.checked_sub(5)?))?.first_chunk::<6>()?;
    let operand = last.checked_add_signed(1 + i64::from(i32::from_le_bytes(distance)))?;
    match (prefix, opcode) {
        (0xff, 0x15) => Some(operand),
        (_, 0xe8) => SECTIONS.iter().find_map(|name| slot(elf, name, operand)),
        _ => None,
    }
}

/// The operand of the stub's `jmp *SLOT`, which may follow an `endbr64`, a prefix or mold's `mov INDEX, r11d`.
fn slot(elf: &Elf, section: &str, address: u64) -> Option<u64> {
    let (start, code) = elf.section(section)?;
    let size = if elf.section_header(section)?.sh_entsize(LE) == 8 { 8 } else { 16 };
    let offset = address.checked_sub(start)? / size * size;
    let stub = code.get(offset as usize..)?.get(..size as usize)?;
    [0, 1, 4, 5, 6, 10].into_iter().find_map(|at| {
        let distance = stub.get(at as usize..)?.strip_prefix(&[0xff, 0x25])?.first_chunk()?;
        (start + offset).checked_add_signed(at + 6 + i64::from(i32::from_le_bytes(*distance)))
    })
}
