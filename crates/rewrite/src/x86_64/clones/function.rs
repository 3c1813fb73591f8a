//! Cuts a function into the blocks of its control-flow graph.

use super::super::assembler::movable;
use super::super::text::{direct_target, falls_through, is_call};
use super::callees::Callee;
use super::flow::{Body, Flow};
use super::pointers::is_indirect;
use super::survey::{Group, Survey};
use crate::Reason;
use crate::paths::{Block, Graph};
use iced_x86::{Code, Instruction, Mnemonic, Register};
use layout::x86_64::unwind::Cfa;
use profile::paths::{End, Start, Successors};
use std::collections::HashSet;
use std::ops::Range;

/// A function that is fully understood.
pub struct Function {
    pub body: Body,
    pub graph: Graph,
    /// The instructions of each block.
    pub spans: Vec<Range<usize>>,
    /// For each instruction, the block that it is in, if it can run.
    pub blocks: Vec<Option<u32>>,
    /// Whether the call frame information follows the stack pointer from block to block.
    pub frame_is_sure: bool,
}

impl Function {
    pub fn new(survey: &Survey, group: &Group) -> Result<Self, Reason> {
        let body = Body::new(survey, group)?;
        let count = body.instructions.len();
        let entries = body.entries.iter().filter_map(|&entry| Some((Start::Entry, body.index_of(entry)?)));
        let mut roots: Vec<(Start, usize)> = entries.collect();
        roots.extend(body.labels.keys().map(|&label| (Start::Label, label)));
        roots.extend(
            body.landing_pads.iter().filter(|pad| !body.labels.contains_key(pad)).map(|&pad| (Start::Exception, pad)),
        );

        let (mut leads, mut reached) = (vec![false; count], vec![false; count]);
        let mut open: Vec<usize> = roots.iter().map(|root| root.1).collect();
        while let Some(mut index) = open.pop() {
            leads[index] = true;
            while !std::mem::replace(&mut reached[index], true) {
                if !movable(&body.instructions[index]) {
                    return Err(Reason::Unmovable);
                }
                match (body.flows[index], body.after(index)) {
                    (Flow::Next, Some(next)) => index = next,
                    (Flow::Leaves(End::Suspend), Some(next)) => {
                        roots.push((Start::Resumed, next));
                        open.push(next);
                    }
                    _ => open.extend(ways(&body, index).into_iter().flatten()),
                }
            }
        }

        let (mut spans, mut blocks): (Vec<Range<usize>>, _) = (Vec::new(), vec![None; count]);
        for index in (0..count).filter(|&index| reached[index]) {
            match spans.last_mut() {
                Some(span) if !leads[index] => span.end = index + 1,
                _ => spans.push(index..index + 1),
            }
            blocks[index] = Some(spans.len() as u32 - 1);
        }
        let frame_is_sure = spans.iter().all(|span| frame_is_sure(&body, span));
        let mut function = Self { body, graph: Graph::default(), spans, blocks, frame_is_sure };
        let main = &survey.text.ranges[survey.text.range_of(group.address).ok_or(Reason::NoFunction)?];
        function.graph.blocks = function.spans.iter().map(|span| function.block(span, main)).collect();
        function.graph.roots = roots.into_iter().map(|(start, index)| (start, function.block_of(index))).collect();
        let Body { instructions, flows, .. } = &function.body;
        let is_site = |&at: &usize| {
            is_indirect(&instructions[at])
                && (is_call(&instructions[at]) || flows[at] == Flow::Leaves(End::TailCall))
                && matches!(survey.callees.of(&instructions[at]), Callee::Unknown)
        };
        let sites = function.spans.iter().cloned().flatten().filter(is_site);
        function.graph.sites = sites.map(|at| instructions[at].ip() as u32).collect();
        Ok(function)
    }

    /// The block of an instruction that can run.
    pub fn block_of(&self, index: usize) -> u32 {
        self.blocks[index].expect("it was reached")
    }

    fn block(&self, span: &Range<usize>, main: &Range<u64>) -> Block {
        let (instructions, last) = (&self.body.instructions[span.clone()], span.end - 1);
        let (address, flow, ways) = (instructions[0].ip(), self.body.flows[last], ways(&self.body, last));
        let mut successors: Successors = ways.iter().flatten().map(|&index| self.block_of(index)).collect();
        if successors.len() > 2 {
            let mut seen = HashSet::new();
            successors.retain(|&block| seen.insert(block));
        }
        successors.dedup();
        let exit = match flow {
            Flow::Leaves(end) => Some(end),
            _ => ways.contains(&None).then_some(End::TailCall),
        };
        let table = self.body.tables.get(&last).filter(|_| flow == Flow::Switch);
        let table_bytes = table.map_or(0, |table| 16 * table.targets.len());
        let before_exit = &instructions[..instructions.len() - usize::from(flow != Flow::Next)];
        Block {
            address: address as u32,
            last_offset: (self.body.instructions[last].ip() - address) as u32,
            instructions: instructions.len() as u32,
            bytes: (instructions.iter().map(Instruction::len).sum::<usize>() + table_bytes) as u32,
            successors,
            exit,
            calls: before_exit.iter().any(may_not_return),
            cold: exit == Some(End::Stop) || !main.contains(&address),
        }
    }
}

/// Whether a thread may never get past `instruction`.
pub fn may_not_return(instruction: &Instruction) -> bool {
    is_call(instruction) || instruction.code() == Code::Syscall
}

/// The instruction that each way on from instruction `index` leads to, or `None` for one that leaves the function.
/// Falling through comes first. An instruction that [leaves](Flow::Leaves) has no ways.
pub fn ways(body: &Body, index: usize) -> Vec<Option<usize>> {
    let instruction = &body.instructions[index];
    match body.flows[index] {
        Flow::Next => vec![body.after(index)],
        Flow::Jump => {
            let taken = direct_target(instruction).and_then(|target| body.index_of(target));
            falls_through(instruction).then(|| body.after(index)).into_iter().chain([taken]).collect()
        }
        Flow::Switch => {
            let table = &body.tables[&index];
            table.targets[..table.own].iter().map(|&target| body.index_of(target)).collect()
        }
        Flow::Leaves(_) => Vec::new(),
    }
}

/// By how much `instruction` raises the stack pointer for good, as far as it says so itself.
pub fn stack_change(instruction: &Instruction) -> i64 {
    let immediate = || instruction.try_immediate(1).unwrap_or(0) as i64;
    match instruction.mnemonic() {
        Mnemonic::Call | Mnemonic::Ret => 0,
        Mnemonic::Add if instruction.op0_register() == Register::RSP => immediate(),
        Mnemonic::Sub if instruction.op0_register() == Register::RSP => -immediate(),
        _ => instruction.stack_pointer_increment().into(),
    }
}

/// Hand-written code often moves the stack pointer and does not say so.
fn frame_is_sure(body: &Body, span: &Range<usize>) -> bool {
    let last = span.end - 1;
    let (from, to) = (body.rows[span.start], body.rows[last]);
    let moved: i64 = body.instructions[span.start..last].iter().map(stack_change).sum();
    matches!(body.flows[last], Flow::Leaves(_))
        || (from.cfa, to.cfa) != (Cfa::Rsp, Cfa::Rsp)
        || moved == 0
        || from.cfa_offset != to.cfa_offset
}
