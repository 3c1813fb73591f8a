//! Jump tables. A clone keeps the code that reads one, and changes only the displacement of the load.

use super::super::text::{direct_target, falls_through, is_call};
use super::flow::Body;
use super::liveness::writes;
use super::survey::Survey;
use binary::Pointer;
use iced_x86::{Code, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpKind, Register};
use layout::FileAddress;
use std::collections::HashSet;

/// How far before its jump a table may be read.
const LOOK_BACK: usize = 40;

/// What a table's entries are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// 64-bit addresses.
    Absolute,
    /// 32-bit distances from this address.
    Relative(u64),
}

impl Shape {
    pub fn entry_bytes(self) -> u64 {
        if self == Shape::Absolute { 8 } else { 4 }
    }
}

/// The table of one indirect jump.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    pub address: u64,
    pub shape: Shape,
    /// The index of the instruction that reads it.
    pub load: usize,
    /// Where each entry leads. Bounds are often checked far away or not at all, so there may be too many.
    pub targets: Vec<u64>,
    /// How many of `targets` come before the next table. The rest are a safety net, and lead to the original.
    pub own: usize,
}

/// The instructions that lead up to an indirect jump.
struct Access {
    load: usize,
    /// For a relative table, the `add` and the register that it adds to the entry.
    base: Option<(usize, Register)>,
}

/// The last instruction before `index` that writes `register`, with no branch between them.
fn definition(instructions: &[Instruction], index: usize, register: Register) -> Option<usize> {
    let mut factory = InstructionInfoFactory::new();
    let straight = (index.saturating_sub(LOOK_BACK)..index).rev();
    let mut straight = straight.take_while(|&at| instructions[at].flow_control() == FlowControl::Next);
    straight.find(|&at| writes(&mut factory, &instructions[at], register))
}

fn is_indexed(instruction: &Instruction) -> bool {
    instruction.memory_index() != Register::None && instruction.segment_prefix() != Register::FS
}

fn access(instructions: &[Instruction], jump: usize) -> Option<Access> {
    if instructions[jump].op0_kind() == OpKind::Memory {
        return is_indexed(&instructions[jump]).then_some(Access { load: jump, base: None });
    }
    let last = definition(instructions, jump, instructions[jump].op0_register())?;
    let instruction = &instructions[last];
    let addends = match instruction.code() {
        Code::Mov_r64_rm64 if is_indexed(instruction) => return Some(Access { load: last, base: None }),
        Code::Add_rm64_r64 | Code::Add_r64_rm64 => [instruction.op0_register(), instruction.op1_register()],
        Code::Lea_r64_m if (instruction.memory_index_scale(), instruction.memory_displacement64()) == (1, 0) => {
            [instruction.memory_base(), instruction.memory_index()]
        }
        _ => return None,
    };
    [addends, [addends[1], addends[0]]].into_iter().find_map(|[entry, base]| {
        let mut load = definition(instructions, last, entry)?;
        // Unoptimised code extends the entry's sign in a step of its own.
        if instructions[load].code() == Code::Cdqe {
            load = definition(instructions, load, entry).filter(|&at| instructions[at].code() == Code::Mov_r32_rm32)?;
        } else if instructions[load].code() != Code::Movsxd_r64_rm32 {
            return None;
        }
        (is_indexed(&instructions[load]) && base.is_gpr64()).then_some(Access { load, base: Some((last, base)) })
    })
}

/// Whether the target of an indirect jump comes from arithmetic, as no tail call's or computed goto's does.
pub fn is_calculated(instructions: &[Instruction], jump: usize) -> bool {
    let last = definition(instructions, jump, instructions[jump].op0_register()).map(|at| &instructions[at]);
    last.is_some_and(|it| {
        matches!(it.mnemonic(), Mnemonic::Add | Mnemonic::Sub | Mnemonic::Lea) && !it.is_ip_rel_memory_operand()
    })
}

/// The address that `instruction` puts in its register, if it does that.
fn constant(instruction: &Instruction) -> Option<u64> {
    match instruction.code() {
        Code::Lea_r64_m if instruction.is_ip_rel_memory_operand() => Some(instruction.ip_rel_memory_address()),
        Code::Mov_r32_imm32 | Code::Mov_rm64_imm32 | Code::Mov_r64_imm64 => Some(instruction.immediate(1)),
        _ => None,
    }
}

/// The table's address and shape, given a way to find the constant in a register before an instruction.
fn locate(
    instructions: &[Instruction],
    access: &Access,
    value: impl Fn(usize, Register) -> Option<u64>,
) -> Option<(u64, Shape)> {
    let load = &instructions[access.load];
    let base = match load.memory_base() {
        Register::None => 0,
        base if load.memory_index_scale() > 1 => value(access.load, base)?,
        base => value(access.load, base).or_else(|| value(access.load, load.memory_index()))?,
    };
    let shape = match access.base {
        Some((add, register)) => Shape::Relative(value(add, register)?),
        None => Shape::Absolute,
    };
    Some((base.wrapping_add(load.memory_displacement64()), shape))
}

/// The table of the indirect jump at `jump`, judging by the nearest `lea` and with no graph at hand.
pub fn guess(instructions: &[Instruction], jump: usize) -> Option<(u64, Shape)> {
    let access = access(instructions, jump)?;
    let nearest = |index: usize, register| {
        let is_lea = |it: &&Instruction| it.code() == Code::Lea_r64_m && it.op0_register() == register;
        instructions[..index].iter().rev().filter(is_lea).find_map(constant)
    };
    // Only the tables of switches are sure to be indexed from their starts.
    locate(instructions, &access, nearest).filter(|&(address, shape)| match shape {
        Shape::Relative(base) => base == address,
        Shape::Absolute => instructions[access.load].memory_base() == Register::None,
    })
}

/// Where a table's entries lead, for as long as that is code.
pub fn entries(survey: &Survey, address: u64, shape: Shape) -> impl Iterator<Item = u64> {
    let entry = move |index: u64| {
        let place = address.checked_add(index * shape.entry_bytes())?;
        let target = match shape {
            Shape::Relative(base) => {
                base.wrapping_add_signed(i32::from_le_bytes(*survey.text.bytes_from(place).first_chunk()?).into())
            }
            Shape::Absolute => match survey.callees.pointers.at(FileAddress(place))? {
                Pointer::Local(target) => target.0,
                Pointer::Symbol(_) => return None,
            },
        };
        // The label of a case that cannot happen may be at the very end of a function.
        survey.text.range_before(target).filter(|&range| target <= survey.text.reach(range).end).map(|_| target)
    };
    (0..).map_while(entry)
}

/// How many entries fit before the next table.
pub fn room(survey: &Survey, address: u64, shape: Shape) -> usize {
    let next = survey.table_starts.get(survey.table_starts.partition_point(|&start| start <= address));
    next.map_or(usize::MAX, |next| ((next - address) / shape.entry_bytes()) as usize)
}

/// The table of the indirect jump at `jump`, if every way there agrees on it and it leads into the function.
pub fn resolve(survey: &Survey, body: &Body, jump: usize) -> Option<Table> {
    let access = access(&body.instructions, jump)?;
    if (access.load + 1..=jump).any(|index| !body.jumps_to(index).is_empty()) {
        return None;
    }
    let (address, shape) =
        locate(&body.instructions, &access, |index, register| reaching_constant(body, index, register))?;
    if !survey.callees.pointers.is_constant(FileAddress(address)) {
        return None;
    }
    let room = room(survey, address, shape);
    let is_inside = |target: u64| body.index_of(target).is_some();
    let at_an_edge = |target: u64| {
        survey
            .text
            .range_before(target)
            .is_some_and(|at| survey.text.ranges[at].start == target || survey.text.ranges[at].end <= target)
    };
    let most = if shape == Shape::Absolute { room.saturating_add(256) } else { room };
    let mut targets: Vec<u64> = entries(survey, address, shape).take(most).collect();
    // Up to the next table all is believed. With none in sight, an entry must look like a label.
    if targets.len() < room {
        targets.truncate(
            targets.iter().take_while(|&&it| is_inside(it) || at_an_edge(it) || shape == Shape::Absolute).count(),
        );
    }
    targets.truncate(targets.iter().rposition(|&target| is_inside(target) && !body.entries.contains(&target))? + 1);
    Some(Table { address, shape, load: access.load, own: targets.len().min(room), targets })
}

/// The constant that every known way to instruction `index` leaves in `register`.
fn reaching_constant(body: &Body, index: usize, register: Register) -> Option<u64> {
    let mut factory = InstructionInfoFactory::new();
    let (mut found, mut seen, mut open) = (None, HashSet::new(), vec![(index, register)]);
    while let Some((index, register)) = open.pop() {
        if body.entries.contains(&body.instructions[index].ip()) {
            return None;
        }
        let before = index.checked_sub(1).filter(|&before| body.runs_on(before));
        for from in before.into_iter().chain(body.jumps_to(index).iter().copied()) {
            let instruction = &body.instructions[from];
            let is_jump = direct_target(instruction).is_some() || !falls_through(instruction);
            let next = if is_jump || is_call(instruction) || !writes(&mut factory, instruction, register) {
                (from, register)
            } else if matches!(instruction.code(), Code::Mov_rm64_r64 | Code::Mov_r64_rm64)
                && instruction.op1_register().is_gpr64()
            {
                (from, instruction.op1_register())
            } else {
                let value = constant(instruction)?;
                (*found.get_or_insert(value) == value).then_some(())?;
                continue;
            };
            open.extend(seen.insert(next).then_some(next));
        }
    }
    found
}
