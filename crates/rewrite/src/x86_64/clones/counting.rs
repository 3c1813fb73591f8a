//! The instructions that keep a path's sum and count it. [`layout::paths`] says where both are.
//!
//! Sums are stored in bytes, eight to a path, and addressed with 32 bits from `gs`.

use super::super::assembler::Assembler;
use super::liveness::Live;
use crate::paths::{Count, Update};
use layout::x86_64::unwind::{Cfa, Row};

pub const GS: u8 = 0x65;
const ADDRESS_32: u8 = 0x67;
pub const RCX: u8 = 1;

/// Where a frame's sum is, at one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    from_frame_pointer: bool,
    offset: i32,
    /// The return address of a realigned frame is at no fixed distance, so its saved `rbp` stands in.
    pub realigned: bool,
}

impl Slot {
    pub fn of(row: &Row) -> Option<Self> {
        match row.cfa {
            Cfa::Rsp | Cfa::Rbp => {
                Some(Self { from_frame_pointer: row.cfa == Cfa::Rbp, offset: row.cfa_offset - 8, realigned: false })
            }
            Cfa::BehindRbp => Some(Self { from_frame_pointer: true, offset: 0, realigned: true }),
            _ => None,
        }
    }

    /// Emits `opcode` with the slot and `register` as its operands, when the stack is `pushed` bytes lower.
    pub fn emit(self, code: &mut Assembler, opcode: u8, register: u8, pushed: u32) {
        let offset = if self.from_frame_pointer { self.offset } else { self.offset + pushed as i32 };
        let (mode, length) = if i8::try_from(offset).is_ok() { (0x40, 1) } else { (0x80, 4) };
        code.emit(&[GS, ADDRESS_32, 0x44][..if register >= 8 { 3 } else { 2 }]);
        let operands = mode | (register & 7) << 3;
        match self.from_frame_pointer {
            true => code.emit(&[opcode, operands | 5]),
            false => code.emit(&[opcode, operands | 4, 0x24]),
        }
        code.emit(&offset.to_le_bytes()[..length]);
    }
}

/// Whether [`count`] can do without saving anything.
pub fn is_cheap(count: Count, live: Live) -> bool {
    !live.has_flags() && (matches!(count, Count::Known(_)) || live.free_register().is_some())
}

/// Adds one to a counter. Returns where the counter's offset is. A stored sum needs a `slot`.
pub fn count(code: &mut Assembler, count: Count, live: Live, slot: Option<Slot>) -> u32 {
    let mut reference = 0;
    let mut increment = |code: &mut Assembler, register: u8, pushed| {
        let index = match (count, slot) {
            (Count::Stored(offset), Some(slot)) => {
                slot.emit(code, 0x8b, register, pushed); // mov register, [slot]
                let increment = [GS, 0x48 | register >> 3, 0xff, 0x80 | register & 7, 0x24]; // inc qword gs:[register+…]
                code.emit(&increment[..if register & 7 == 4 { 5 } else { 4 }]);
                offset
            }
            (Count::Known(id), _) => {
                code.emit(&[GS, 0x48, 0xff, 0x04, 0x25]); // inc qword gs:[…]
                id.into()
            }
            (Count::Stored(_), None) => unreachable!("a stored sum has a slot"),
        };
        reference = code.offset();
        code.emit(&((8 * index) as i32).to_le_bytes());
    };
    if is_cheap(count, live) {
        increment(code, live.free_register().unwrap_or(0), 0);
    } else {
        code.preserving(live.has_flags(), |code, pushed| increment(code, RCX, pushed));
    }
    reference
}

/// Changes the stored sum.
pub fn update(code: &mut Assembler, update: Update, live: Live, slot: Slot) {
    let (Update::Set(paths) | Update::Add(paths)) = update;
    let bytes = (8 * paths) as i32;
    let (opcode, length) = match update {
        Update::Set(_) => (0xc7, 4),
        Update::Add(_) if i8::try_from(bytes).is_ok() => (0x83, 1),
        Update::Add(_) => (0x81, 4),
    };
    let emit = |code: &mut Assembler, pushed| {
        slot.emit(code, opcode, 0, pushed);
        code.emit(&bytes.to_le_bytes()[..length]);
    };
    if matches!(update, Update::Add(_)) && live.has_flags() { code.preserving(true, emit) } else { emit(code, 0) }
}
