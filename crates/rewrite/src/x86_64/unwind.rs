//! Call frame information for an island, made from its origins.
//!
//! Generated code is described as a frame of its own, whose caller is the instruction that it stands for. Unwinders
//! look one byte before a return address, so that is given as the origin plus one. The module's own call frame
//! information and exception tables then apply, and a backtrace names the original code.

use crate::Island;
use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, EhFrame, Expression, FrameDescriptionEntry, FrameTable,
    Writer,
};
use gimli::{Encoding, Format, LittleEndian, X86_64, constants};
use layout::island::{Fixup, FixupKind};

/// An unwinder runs an FDE from its start, so each is kept short.
const ORIGINS_PER_FDE: usize = 32;
/// libgcc tells frames apart by their CFA alone, so ours must differ from the stack pointer of the frames beside it.
const CFA_SKEW: i32 = 4;

/// Appends `.eh_frame` and `.eh_frame_hdr` to an island whose code ends at `code_end`.
pub fn append(island: &mut Island, code_end: u32) {
    let mut cie = CommonInformationEntry::new(
        Encoding { address_size: 8, format: Format::Dwarf32, version: 1 },
        1,
        -8,
        X86_64::RA,
    );
    cie.fde_address_encoding = constants::DW_EH_PE_pcrel | constants::DW_EH_PE_sdata4;
    cie.add_instruction(CallFrameInstruction::Cfa(X86_64::RSP, CFA_SKEW));
    let mut stack_pointer = Expression::new();
    stack_pointer.op_constu(CFA_SKEW as u64);
    stack_pointer.op(constants::DW_OP_minus);
    cie.add_instruction(CallFrameInstruction::ValExpression(X86_64::RSP, stack_pointer));
    let mut table = FrameTable::default();
    let cie = table.add_cie(cie);
    let starts: Vec<u32> = island.origins.iter().step_by(ORIGINS_PER_FDE).map(|origin| origin.start).collect();
    for (index, origins) in island.origins.chunks(ORIGINS_PER_FDE).enumerate() {
        let (start, end) = (starts[index], starts.get(index + 1).copied().unwrap_or(code_end));
        let mut fde = FrameDescriptionEntry::new(Address::Constant(start.into()), end - start);
        let (mut address, mut pushed) = (None, 0);
        for origin in origins {
            if address.replace(origin.address) != Some(origin.address) {
                let mut caller = Expression::new();
                caller.op_addr(Address::Symbol { symbol: 0, addend: i64::from(origin.address) + 1 });
                fde.add_instruction(origin.start - start, CallFrameInstruction::ValExpression(X86_64::RA, caller));
            }
            if std::mem::replace(&mut pushed, origin.pushed) != origin.pushed {
                fde.add_instruction(origin.start - start, CallFrameInstruction::CfaOffset(pushed as i32 + CFA_SKEW));
            }
        }
        table.add_fde(cie, fde);
    }
    let eh_frame = island.bytes.len();
    table.write_eh_frame(&mut EhFrame(Appender(island))).expect("every value fits its encoding");
    island.bytes.extend([0; 4]);
    append_header(island, eh_frame, &starts);
}

/// Appends the search table for the FDEs from `eh_frame` on, which cover the code from each of `starts`.
fn append_header(island: &mut Island, eh_frame: usize, starts: &[u32]) {
    let header = island.bytes.len() as u32;
    let word = |at: usize| u32::from_le_bytes(*island.bytes[at..].first_chunk().expect("a zero length ends it"));
    let entries = std::iter::successors(Some(eh_frame), |&at| Some(at + 4 + word(at) as usize));
    let fdes = entries.take_while(|&at| word(at) != 0).filter(|&at| word(at + 4) != 0);
    let mut rows: Vec<(u32, u32)> = starts.iter().copied().zip(fdes.map(|at| at as u32)).collect();
    rows.sort_unstable();
    let encodings = [
        constants::DW_EH_PE_pcrel | constants::DW_EH_PE_sdata4,
        constants::DW_EH_PE_udata4,
        constants::DW_EH_PE_datarel | constants::DW_EH_PE_sdata4,
    ];
    island.eh_frame_hdr = header;
    island.bytes.push(1);
    island.bytes.extend(encodings.map(|encoding| encoding.0));
    island.bytes.extend((eh_frame as u32).wrapping_sub(header + 4).to_le_bytes());
    island.bytes.extend((rows.len() as u32).to_le_bytes());
    island
        .bytes
        .extend(rows.iter().flat_map(|row| [row.0, row.1]).flat_map(|at| at.wrapping_sub(header).to_le_bytes()));
}

/// Writes at the end of an island. A constant address is an offset in it, and a symbol is the module.
struct Appender<'a>(&'a mut Island);

impl Writer for Appender<'_> {
    type Endian = LittleEndian;

    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    fn len(&self) -> usize {
        self.0.bytes.len()
    }

    fn write(&mut self, bytes: &[u8]) -> gimli::write::Result<()> {
        self.0.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn write_at(&mut self, offset: usize, bytes: &[u8]) -> gimli::write::Result<()> {
        self.0.bytes[offset..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn write_address(&mut self, address: Address, size: u8) -> gimli::write::Result<()> {
        let Address::Symbol { addend, .. } = address else { return Err(gimli::write::Error::InvalidAddress) };
        self.0.fixups.push(Fixup { offset: self.len() as u32, argument: 0, kind: FixupKind::Module64, reserved: 0 });
        self.write_udata(addend as u64, size)
    }
}
