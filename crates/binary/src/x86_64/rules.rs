//! Runs call frame instructions, following only the CFA, `rbp` and the return address.
//!
//! gimli's evaluator follows every register, which costs time, and it rejects a change of the CFA's register after
//! an expression, which hand-written assembly relies on.

use crate::cfi::{Cie, Fde, Frames, Slice};
use gimli::{CallFrameInstruction, Reader, Register, UnwindSection, X86_64};
use layout::x86_64::unwind::{Cfa, Row};

/// Where the caller's value of a register is.
#[derive(Clone, Copy, Default, PartialEq)]
enum Saved {
    #[default]
    Unchanged,
    Undefined,
    /// At this offset from the CFA.
    At(i64),
    /// Where `rbp` points.
    BehindRbp,
    Elsewhere,
}

#[derive(Clone, Copy, Default)]
struct State {
    register: Option<Register>,
    offset: i64,
    /// It overrides `register` and `offset`.
    expression: Option<(Cfa, i64)>,
    rbp: Saved,
    return_address: Saved,
}

impl State {
    fn row(&self, start: u32) -> Row {
        let unknown = Row { start, ..Row::default() };
        let (cfa, offset) = self.expression.unwrap_or(match self.register {
            Some(X86_64::RSP) => (Cfa::Rsp, self.offset),
            Some(X86_64::RBP) => (Cfa::Rbp, self.offset),
            _ => (Cfa::Unknown, 0),
        });
        let rbp_offset = match (self.return_address, cfa, self.rbp) {
            (Saved::Undefined, ..) => return Row { cfa: Cfa::Outermost, ..unknown },
            (_, Cfa::Signal, _) => return Row { cfa, ..unknown },
            (Saved::At(-8), Cfa::BehindRbp, Saved::BehindRbp) => 0,
            (_, Cfa::Unknown | Cfa::BehindRbp, _) => return unknown,
            (Saved::At(-8), _, Saved::Unchanged | Saved::Undefined) => 0,
            // gcc leaves this rule standing after the epilogue of a realigned frame has restored `rbp`.
            (Saved::At(-8), Cfa::Rsp, Saved::BehindRbp) => 0,
            (Saved::At(-8), _, Saved::At(offset)) => offset,
            _ => return unknown,
        };
        match (offset.try_into(), rbp_offset.try_into()) {
            (Ok(cfa_offset), Ok(rbp_offset)) => Row { cfa, cfa_offset, rbp_offset, ..unknown },
            _ => unknown,
        }
    }

    #[inline]
    fn save(&mut self, register: Register, place: Saved) {
        match register {
            X86_64::RBP => self.rbp = place,
            X86_64::RA => self.return_address = place,
            _ => {}
        }
    }
}

/// Evaluates the FDEs of one section.
pub(crate) struct Machine<'f, 'a, S> {
    frames: &'f Frames<'a, S>,
    /// The offset of the CIE that gave `initial`.
    cie: Option<usize>,
    initial: State,
    state: State,
    remembered: Vec<State>,
}

impl<'f, 'a, S: UnwindSection<Slice<'a>>> Machine<'f, 'a, S> {
    pub fn new(frames: &'f Frames<'a, S>) -> Self {
        Self { frames, cie: None, initial: State::default(), state: State::default(), remembered: Vec::new() }
    }

    /// Emits the rows of `fde`, whose addresses must fit 32 bits, in order. The last ends the function, or marks
    /// where its instructions stop making sense.
    pub fn run(&mut self, fde: &Fde<'a>, mut emit: impl FnMut(Row)) {
        let mut address = fde.initial_address();
        let _damaged = self.rows(fde, &mut address, &mut emit);
        emit(Row { start: address as u32, ..Row::default() });
    }

    fn rows(&mut self, fde: &Fde<'a>, address: &mut u64, emit: &mut impl FnMut(Row)) -> Option<()> {
        let (cie, end) = (fde.cie(), fde.end_address());
        self.start(cie)?;
        let mut instructions = fde.instructions(&self.frames.section, &self.frames.bases);
        while *address < end {
            let next = match instructions.next().ok()? {
                None => end,
                Some(CallFrameInstruction::SetLoc { address: next }) => next.max(*address),
                Some(CallFrameInstruction::AdvanceLoc { delta }) => {
                    address.saturating_add(cie.code_alignment_factor().saturating_mul(delta.into()))
                }
                Some(instruction) => {
                    self.apply(cie, instruction)?;
                    continue;
                }
            };
            emit(self.state.row(*address as u32));
            *address = next.min(end);
        }
        Some(())
    }

    fn start(&mut self, cie: &Cie<'a>) -> Option<()> {
        if self.cie != Some(cie.offset()) {
            (self.cie, self.initial, self.state) = Default::default();
            let mut instructions = cie.instructions(&self.frames.section, &self.frames.bases);
            while let Some(instruction) = instructions.next().ok()? {
                self.apply(cie, instruction)?;
            }
            (self.cie, self.initial) = (Some(cie.offset()), self.state);
        }
        self.state = self.initial;
        self.remembered.clear();
        Some(())
    }

    #[inline(always)]
    fn apply(&mut self, cie: &Cie<'a>, instruction: CallFrameInstruction<usize>) -> Option<()> {
        use CallFrameInstruction::*;
        let scaled = |offset: i64| offset.wrapping_mul(cie.data_alignment_factor());
        let state = &mut self.state;
        match instruction {
            DefCfa { register, offset } => {
                (state.register, state.offset, state.expression) = (Some(register), offset as i64, None);
            }
            DefCfaSf { register, factored_offset } => {
                (state.register, state.offset, state.expression) = (Some(register), scaled(factored_offset), None);
            }
            DefCfaRegister { register } => (state.register, state.expression) = (Some(register), None),
            DefCfaOffset { offset } => state.offset = offset as i64,
            DefCfaOffsetSf { factored_offset } => state.offset = scaled(factored_offset),
            DefCfaExpression { expression } => {
                let code = expression.get(&self.frames.section).ok()?.0;
                state.expression = Some(recognise(code, cie.is_signal_trampoline()).unwrap_or_default());
            }
            Offset { register, factored_offset } => state.save(register, Saved::At(scaled(factored_offset as i64))),
            OffsetExtendedSf { register, factored_offset } => state.save(register, Saved::At(scaled(factored_offset))),
            Undefined { register } => state.save(register, Saved::Undefined),
            SameValue { register } => state.save(register, Saved::Unchanged),
            Expression { register, expression } => {
                let behind_rbp = expression.get(&self.frames.section).ok()?.0.slice() == [RBP_PLUS, 0];
                state.save(register, if behind_rbp { Saved::BehindRbp } else { Saved::Elsewhere });
            }
            ValOffset { register, .. }
            | ValOffsetSf { register, .. }
            | ValExpression { register, .. }
            | Register { dest_register: register, .. } => state.save(register, Saved::Elsewhere),
            Restore { register: X86_64::RBP } => state.rbp = self.initial.rbp,
            Restore { register: X86_64::RA } => state.return_address = self.initial.return_address,
            RememberState => self.remembered.push(*state),
            RestoreState => *state = self.remembered.pop()?,
            Restore { .. } | SetLoc { .. } | AdvanceLoc { .. } | ArgsSize { .. } | NegateRaState | Nop => {}
        }
        Some(())
    }
}

const RBP_PLUS: u8 = gimli::DW_OP_breg6.0;
const RSP_PLUS: u8 = gimli::DW_OP_breg7.0;
const DEREF: u8 = gimli::DW_OP_deref.0;
const ADD: u8 = gimli::DW_OP_plus_uconst.0;

/// The rule that a CFA expression stands for, if it is one of those that real code uses.
fn recognise(mut code: Slice, signal_frame: bool) -> Option<(Cfa, i64)> {
    let (base, offset) = (code.read_u8().ok()?, code.read_sleb128().ok()?);
    match (base, offset, code.slice()) {
        (RSP_PLUS, 160, [DEREF]) if signal_frame => Some((Cfa::Signal, 0)),
        (RSP_PLUS, _, []) => Some((Cfa::Rsp, offset)),
        (RBP_PLUS, _, []) => Some((Cfa::Rbp, offset)),
        (RBP_PLUS, _, [DEREF]) => Some((Cfa::BehindRbp, offset)),
        (RSP_PLUS, _, [DEREF, ADD, 8]) => Some((Cfa::BehindRsp, offset)),
        // breg16 0; lit15; and; litN; ge; lit3; shl; plus
        (RSP_PLUS, 8, &[0x80, 0, 0x3f, 0x1a, literal @ 0x30..=0x3f, 0x2a, 0x33, 0x24, 0x22]) => {
            Some((Cfa::Plt, (literal - gimli::DW_OP_lit0.0).into()))
        }
        _ => None,
    }
}
