//! What can only be learnt from the whole module: which ranges make up one function, and which functions return.

use super::super::text::{Text, direct_target, falls_through, is_call, is_padding};
use super::callees::{Callee, Callees, Returns};
use super::tables::{self, Shape};
use crate::Reason;
use crate::forest::Forest;
use binary::CallFrames;
use iced_x86::{Code, FlowControl, Instruction, Register};
use layout::x86_64::unwind::{Cfa, Row};
use rayon::prelude::*;
use std::sync::OnceLock;

/// A function: the range that holds its entry, and the fragments that were split off it.
pub struct Group {
    /// Its main entry.
    pub address: u64,
    /// Indices into [`Text::ranges`], in order.
    pub ranges: Vec<usize>,
    /// Where it may be called.
    pub entries: Vec<u64>,
    pub refused: Option<Reason>,
}

/// The facts about one module.
pub struct Survey<'a> {
    pub text: &'a Text<'a>,
    pub frames: CallFrames<'a>,
    pub callees: Callees<'a>,
    pub groups: Vec<Group>,
    /// Where jump tables start, in order.
    pub table_starts: Vec<u64>,
    /// For each range.
    returns: Vec<Returns>,
    /// The value and place of each word of data that points inside a range, in order.
    labels: OnceLock<Vec<(u64, u64)>>,
}

/// What one range shows by itself.
#[derive(Default)]
struct Summary {
    /// Whether the stack at its start is as a call leaves it.
    callable: bool,
    /// The targets of jumps to other code of the module, each with whether the jump is conditional.
    jumps: Vec<(u64, bool)>,
    /// The targets of calls, each with whether the caller then reads the flags.
    calls: Vec<(u64, bool)>,
    tables: Vec<(u64, Shape)>,
    /// The addresses that it takes, each as the range that it lies inside.
    points_into: Vec<usize>,
    /// How it comes back other than through `jumps`, if it does.
    returns: Option<Returns>,
}

/// Whether the stack under `row` is as it was when the function was called.
pub fn is_frameless(row: &Row) -> bool {
    row.cfa == Cfa::Outermost || (row.cfa, row.cfa_offset) == (Cfa::Rsp, 8)
}

/// libgcc's unwinder does, and takes the rules at that address for those of its caller's whole frame.
fn loads_return_address(instruction: &Instruction, rows: &[Row]) -> bool {
    let cfa = match (instruction.code(), instruction.memory_base(), instruction.memory_index()) {
        (Code::Mov_r64_rm64, Register::RSP, Register::None) => Cfa::Rsp,
        (Code::Mov_r64_rm64, Register::RBP, Register::None) => Cfa::Rbp,
        _ => return false,
    };
    let row = rows[..rows.partition_point(|row| u64::from(row.start) <= instruction.ip())].last();
    row.is_some_and(|row| row.cfa == cfa && i64::from(row.cfa_offset) - 8 == instruction.memory_displacement64() as i64)
}

impl<'a> Survey<'a> {
    pub fn new(text: &'a Text<'a>) -> Self {
        let (frames, callees) = rayon::join(|| CallFrames::new(text.elf), || Callees::new(text));
        let (groups, table_starts, returns, labels) = Default::default();
        let mut survey = Self { text, frames, callees, groups, table_starts, returns, labels };
        let summaries: Vec<Summary> =
            (0..text.ranges.len()).into_par_iter().map(|range| survey.summarise(range)).collect();
        survey.table_starts = summaries.iter().flat_map(|summary| &summary.tables).map(|table| table.0).collect();
        survey.table_starts.sort_unstable();
        survey.returns = survey.solve_returns(&summaries);
        survey.groups = survey.group(&summaries);
        survey
    }

    fn summarise(&self, range: usize) -> Summary {
        let rows = self.frames.rows(range);
        let callable = rows.first().is_some_and(is_frameless);
        let mut summary = Summary { callable, ..Summary::default() };
        let Ok(instructions) = self.text.decode(range) else {
            return Summary { returns: Some(Returns::Once), ..summary };
        };
        let mut note = |returns| match (summary.returns, returns) {
            (_, Returns::Never) => {}
            (None | Some(Returns::Once), _) => summary.returns = Some(returns),
            _ => {}
        };
        let own = self.text.reach(range);
        for (index, instruction) in instructions.iter().enumerate() {
            match instruction.flow_control() {
                FlowControl::Next if loads_return_address(instruction, &rows) => note(Returns::ToItsCaller),
                FlowControl::Next
                    if instruction.code() == Code::Lea_r64_m && instruction.is_ip_rel_memory_operand() =>
                {
                    let target = instruction.ip_rel_memory_address();
                    let inside = self.text.range_of(target).filter(|&it| self.text.ranges[it].start != target);
                    summary.points_into.extend(inside);
                }
                FlowControl::Next => {}
                FlowControl::Return => note(Returns::Once),
                _ if is_call(instruction) => {
                    let reads_flags = instructions.get(index + 1).is_some_and(|next| next.rflags_read() != 0);
                    let target = direct_target(instruction).filter(|&target| !self.callees.is_stub(target));
                    summary.calls.extend(target.map(|target| (target, reads_flags)));
                }
                FlowControl::IndirectBranch => {
                    note(self.callees.of(instruction).returns());
                    summary.tables.extend(tables::guess(&instructions, index));
                }
                _ => match direct_target(instruction) {
                    Some(target) if own.contains(&target) => {}
                    Some(target) if self.callees.is_stub(target) => note(self.callees.of(instruction).returns()),
                    target => summary.jumps.extend(target.map(|target| (target, falls_through(instruction)))),
                },
            }
        }
        if instructions.iter().rfind(|it| !is_padding(it)).is_none_or(|last| falls_through(last) && !is_call(last)) {
            note(Returns::Once);
        }
        summary
    }

    /// A range comes back as it does itself, or as any that it jumps to does.
    fn solve_returns(&self, summaries: &[Summary]) -> Vec<Returns> {
        let mut returns: Vec<Returns> = summaries.iter().map(|it| it.returns.unwrap_or(Returns::Never)).collect();
        let mut jumpers = vec![Vec::new(); summaries.len()];
        for (range, summary) in summaries.iter().enumerate() {
            for &(target, _) in &summary.jumps {
                match self.text.range_of(target) {
                    Some(other) => jumpers[other].push(range),
                    None if returns[range] == Returns::Never => returns[range] = Returns::Once,
                    None => {}
                }
            }
        }
        let mut changed: Vec<usize> = (0..summaries.len()).filter(|&range| returns[range] != Returns::Never).collect();
        while let Some(range) = changed.pop() {
            for &jumper in &jumpers[range] {
                if matches!(returns[jumper], Returns::Never | Returns::Once) && returns[jumper] != returns[range] {
                    returns[jumper] = returns[range];
                    changed.push(jumper);
                }
            }
        }
        returns
    }

    fn group(&self, summaries: &[Summary]) -> Vec<Group> {
        let ranges = &self.text.ranges;
        let (mut called, mut odd) = (vec![false; ranges.len()], vec![false; ranges.len()]);
        for &(target, reads_flags) in summaries.iter().flat_map(|summary| &summary.calls) {
            if let Some(range) = self.text.range_of(target) {
                called[range] = true;
                odd[range] |= target != ranges[range].start || (reads_flags && self.returns[range] != Returns::Never);
            }
        }
        let mut functions = Forest::new(ranges.len());
        let mut branched_to = Vec::new();
        for (range, summary) in summaries.iter().enumerate() {
            for &(target, conditional) in &summary.jumps {
                let Some(other) = self.text.range_of(target) else { continue };
                let inside = target != ranges[other].start || !summaries[other].callable;
                // No compiler makes a tail call of a call that does not return.
                let is_cold =
                    || self.returns[other] == Returns::Never || (other < range && self.frames.comes_next(range, other));
                if inside || (conditional && !called[other] && is_cold()) {
                    functions.join(range, other, 0);
                }
                let jumps_back = || summaries[other].jumps.iter().any(|jump| ranges[range].contains(&jump.0));
                if !inside && !called[other] && (conditional || jumps_back()) {
                    branched_to.push((range, other));
                }
            }
            for &(table, shape) in &summary.tables {
                let targets = tables::entries(self, table, shape).take(tables::room(self, table, shape));
                for other in targets.filter_map(|target| self.text.range_of(target)) {
                    if !summaries[other].callable {
                        functions.join(range, other, 0);
                    } else if !called[other] {
                        branched_to.push((range, other));
                    }
                }
            }
        }
        // A fault handler may compare the program counter with such an address, or go on there.
        for (range, summary) in summaries.iter().enumerate() {
            for &other in &summary.points_into {
                odd[other] |= functions.root(range).0 != functions.root(other).0;
            }
        }
        let mut is_entry: Vec<bool> = summaries.iter().map(|summary| summary.callable).collect();
        for (range, other) in branched_to {
            // Cold parts are placed before the code that branches to them.
            is_entry[other] &= functions.root(range).0 != functions.root(other).0 || other >= range;
        }

        let mut members = vec![Vec::new(); ranges.len()];
        for range in (0..ranges.len()).filter(|&range| !self.callees.is_stub(ranges[range].start)) {
            members[functions.root(range).0].push(range);
        }
        let group = |members: Vec<usize>| {
            let main = *members.iter().max_by_key(|&&range| (is_entry[range], called[range], range))?;
            let entries: Vec<u64> = members.iter().filter(|&&it| is_entry[it]).map(|&it| ranges[it].start).collect();
            let odd = members.iter().any(|&range| odd[range]).then_some(Reason::OddLinkage);
            let refused = odd.or(entries.is_empty().then_some(Reason::OddFrame));
            Some(Group { address: ranges[main].start, ranges: members, entries, refused })
        };
        let mut groups: Vec<Group> = members.into_iter().filter_map(group).collect();
        groups.sort_by_key(|group| group.address);
        groups
    }

    /// How `callee` comes back.
    pub fn returns(&self, callee: Callee) -> Returns {
        match (callee, callee.returns()) {
            (Callee::Local(target), _) => self.text.range_of(target).map_or(Returns::Once, |range| self.returns[range]),
            (_, returns) => returns,
        }
    }

    /// Whether `instruction` loads the address of a function that needs to know its caller.
    pub fn loads_caller_sensitive(&self, instruction: &Instruction) -> bool {
        instruction.is_ip_rel_memory_operand()
            && instruction.code() == Code::Mov_r64_rm64
            && instruction.segment_prefix() == Register::None
            && self.callees.in_slot(instruction.ip_rel_memory_address(), false, true).returns() == Returns::ToItsCaller
    }

    /// The value and place of each word of data that points inside `range`.
    pub fn pointers_into(&self, range: usize) -> &[(u64, u64)] {
        let labels = self.labels.get_or_init(|| {
            let words = self.callees.pointers.locals().map(|(place, value)| (value.0, place.0));
            let span = self.text.ranges[0].start..self.text.ranges[self.text.ranges.len() - 1].end;
            let mut labels: Vec<_> =
                words.filter(|word| span.contains(&word.0) && self.text.range_of(word.1).is_none()).collect();
            labels.sort_unstable();
            labels
        });
        let range = &self.text.ranges[range];
        &labels
            [labels.partition_point(|label| label.0 < range.start)..labels.partition_point(|label| label.0 < range.end)]
    }
}
