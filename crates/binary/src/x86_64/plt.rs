//! Reads the procedure linkage table (PLT), for which lld and mold emit no call frame information.

use crate::Elf;
use layout::x86_64::unwind::{Cfa, Row};

const SECTIONS: [&str; 4] = [".plt", ".plt.sec", ".plt.got", ".iplt"];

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
