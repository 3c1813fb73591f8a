//! Call frame information, flattened so that a signal handler can use it.
//!
//! A module's table is a slice of [`Row`]s sorted by `start`. A row holds until the next one starts.

/// How to find the canonical frame address (CFA): the stack pointer before the call.
/// Unless a variant says otherwise, the return address is at `CFA - 8`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub enum Cfa {
    /// No information, or a rule that the table cannot hold: the walk stops.
    #[default]
    Unknown,
    /// The first frame of a thread: the walk is complete.
    Outermost,
    /// `CFA = rsp + cfa_offset`
    Rsp,
    /// `CFA = rbp + cfa_offset`
    Rbp,
    /// `CFA = *(rbp + cfa_offset)` and the caller's `rbp = *rbp`: gcc's realigned frames.
    BehindRbp,
    /// `CFA = *(rsp + cfa_offset) + 8`: hand-written assembly that realigns its stack.
    BehindRsp,
    /// `CFA = rsp + 8 + (8 if pc % 16 >= cfa_offset)`: lazy PLT entries.
    Plt,
    /// The kernel's signal frame: `rsp` points at a `ucontext_t`.
    Signal,
}

/// One rule, and the address from which it holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Row {
    /// The file address at which the rule starts to hold.
    pub start: u32,
    /// See [`Cfa`].
    pub cfa_offset: i32,
    /// The caller's `rbp` is at `CFA + rbp_offset`, or still in `rbp` if this is zero.
    pub rbp_offset: i16,
    /// See [`Cfa`].
    pub cfa: Cfa,
    /// Zero. It keeps the record free of padding.
    pub reserved: u8,
}

/// The registers that a stack walk needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers {
    /// An address inside the current instruction: for a caller, its return address minus one.
    pub pc: u64,
    /// `rsp`
    pub sp: u64,
    /// `rbp`
    pub fp: u64,
}

/// Offsets of `rbp`, `rsp` and `rip` in a `ucontext_t`.
pub const UCONTEXT: [u64; 3] = [120, 160, 168];

impl Registers {
    /// The registers that a signal interrupted, from the `ucontext_t` at `context`.
    pub fn interrupted(context: u64, mut read: impl FnMut(u64) -> Option<u64>) -> Option<Self> {
        let [fp, sp, pc] = UCONTEXT.map(|offset| read(context.wrapping_add(offset)));
        Some(Self { pc: pc?, sp: sp?, fp: fp? })
    }
}

impl Row {
    /// The row of `table` that holds at `address`.
    pub fn find(table: &[Row], address: u32) -> Row {
        let after = table.partition_point(|row| row.start <= address);
        table.get(after.wrapping_sub(1)).copied().unwrap_or_default()
    }

    /// The caller's registers. `read` gives a word of the stack, or `None` where that is unreadable.
    #[inline]
    pub fn caller(&self, now: Registers, mut read: impl FnMut(u64) -> Option<u64>) -> Option<Registers> {
        let offset = |base: u64| base.wrapping_add_signed(self.cfa_offset.into());
        let cfa = match self.cfa {
            Cfa::Unknown | Cfa::Outermost => return None,
            Cfa::Signal => return Registers::interrupted(now.sp, read),
            Cfa::Rsp => offset(now.sp),
            Cfa::Rbp => offset(now.fp),
            Cfa::BehindRbp => read(offset(now.fp))?,
            Cfa::BehindRsp => read(offset(now.sp))?.wrapping_add(8),
            Cfa::Plt => now.sp.wrapping_add(if (now.pc % 16) as i32 >= self.cfa_offset { 16 } else { 8 }),
        };
        if cfa <= now.sp {
            return None;
        }
        let fp = match (self.cfa, self.rbp_offset) {
            (Cfa::BehindRbp, _) => read(now.fp)?,
            (_, 0) => now.fp,
            (_, at) => read(cfa.wrapping_add_signed(at.into()))?,
        };
        Some(Registers { pc: read(cfa - 8)?.checked_sub(1)?, sp: cfa, fp })
    }
}
