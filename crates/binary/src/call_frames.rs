//! The call frame information and exception tables of single functions.

use crate::cfi::{self, Frames, Slice};
use crate::{Elf, x86_64};
use gimli::{DwEhPe, EhFrame, LittleEndian, Pointer, Reader};
use layout::FileAddress;
use layout::x86_64::unwind::Row;
use std::ops::Range;

/// Answers for each of [`Elf::function_ranges`], by its index there.
pub struct CallFrames<'a> {
    elf: &'a Elf,
    frames: Option<Frames<'a, EhFrame<Slice<'a>>>>,
}

/// Code that treats exceptions in one way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallSite {
    /// The instructions.
    pub code: Range<FileAddress>,
    /// Where an exception from them lands, if it does so in this function.
    pub landing_pad: Option<FileAddress>,
    /// Whether an exception from them may stop in this function, and not just be cleaned up after.
    pub catches: bool,
}

impl<'a> CallFrames<'a> {
    /// Indexes `.eh_frame`.
    pub fn new(elf: &'a Elf) -> Self {
        Self { elf, frames: cfi::eh_frame(elf) }
    }

    /// A row for each place where any rule changes, even one that rows do not hold, and one for the function's end.
    pub fn rows(&self, index: usize) -> Vec<Row> {
        let mut rows = Vec::new();
        if let Some(frames) = &self.frames
            && let Ok(fde) = frames.fde(&frames.entries[index])
        {
            x86_64::Machine::new(frames).run(&fde, |row| rows.push(row));
        }
        rows
    }

    /// Whether range `later` is described straight after range `index`, as the cold part of a function is.
    pub fn comes_next(&self, index: usize, later: usize) -> bool {
        let fde = |index: usize| self.frames.as_ref().and_then(|frames| frames.fde(&frames.entries[index]).ok());
        fde(index).zip(fde(later)).is_some_and(|(first, next)| first.offset() + 4 + first.entry_len() == next.offset())
    }

    /// The call-site table of the function's language-specific data area (LSDA), or `None` if that is damaged.
    pub fn call_sites(&self, index: usize) -> Option<Vec<CallSite>> {
        let frames = self.frames.as_ref()?;
        let fde = frames.fde(&frames.entries[index]).ok()?;
        match fde.lsda() {
            None | Some(Pointer::Direct(0)) => Some(Vec::new()),
            Some(Pointer::Direct(lsda)) => self.read_lsda(lsda, fde.initial_address()),
            Some(Pointer::Indirect(_)) => None,
        }
    }

    /// Whether the function has an LSDA. An exception from code that it does not list then ends the program.
    pub fn has_lsda(&self, index: usize) -> bool {
        let fde = self.frames.as_ref().and_then(|frames| frames.fde(&frames.entries[index]).ok());
        fde.is_some_and(|fde| !matches!(fde.lsda(), None | Some(Pointer::Direct(0))))
    }

    fn read_lsda(&self, address: u64, function: u64) -> Option<Vec<CallSite>> {
        let mut data = Slice::new(self.elf.bytes_from(FileAddress(address))?, LittleEndian);
        let pads_from = match DwEhPe(data.read_u8().ok()?) {
            gimli::DW_EH_PE_omit => function,
            encoding => {
                let base = if encoding.application() == gimli::DW_EH_PE_pcrel { address + 1 } else { 0 };
                base.wrapping_add(read_value(&mut data, encoding)?)
            }
        };
        if DwEhPe(data.read_u8().ok()?) != gimli::DW_EH_PE_omit {
            data.read_uleb128().ok()?;
        }
        let encoding = DwEhPe(data.read_u8().ok()?);
        let length = data.read_uleb128().ok()?;
        let mut table = data.split(length as usize).ok()?;
        let mut sites = Vec::new();
        while !table.is_empty() {
            let mut field = || read_value(&mut table, encoding);
            let (start, length, pad) = (function.checked_add(field()?)?, field()?, field()?);
            sites.push(CallSite {
                catches: table.read_uleb128().ok()? != 0,
                code: FileAddress(start)..FileAddress(start.checked_add(length)?),
                landing_pad: (pad != 0).then_some(FileAddress(pads_from.wrapping_add(pad))),
            });
        }
        Some(sites)
    }
}

fn read_value(data: &mut Slice, encoding: DwEhPe) -> Option<u64> {
    match encoding.format() {
        gimli::DW_EH_PE_uleb128 => data.read_uleb128().ok(),
        gimli::DW_EH_PE_udata4 => data.read_u32().ok().map(u64::from),
        gimli::DW_EH_PE_sdata4 => data.read_i32().ok().map(|value| value as u64),
        gimli::DW_EH_PE_absptr | gimli::DW_EH_PE_udata8 | gimli::DW_EH_PE_sdata8 => data.read_u64().ok(),
        _ => None,
    }
}
