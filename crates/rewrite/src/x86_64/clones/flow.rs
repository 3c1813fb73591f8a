//! A function's instructions, and how control leaves each.

use super::super::text::{direct_target, falls_through, is_call, is_padding};
use super::callees::{Callee, Returns};
use super::survey::{Group, Survey, is_frameless};
use super::tables::{self, Shape, Table};
use crate::Reason;
use iced_x86::{Code, FlowControl, Instruction, Mnemonic, Register};
use layout::x86_64::unwind::Row;
use profile::paths::End;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// How control leaves an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// To the next instruction, perhaps after a call.
    Next,
    /// By a direct jump, which may be conditional.
    Jump,
    /// Through a jump table, whose entries are edges.
    Switch,
    /// Out of the graph. A [`End::Dispatch`] may have a table too.
    Leaves(End),
}

/// The decoded form of a [`Group`]. Everything is by instruction index.
#[derive(Default)]
pub struct Body {
    pub instructions: Vec<Instruction>,
    pub flows: Vec<Flow>,
    pub rows: Vec<Row>,
    /// Equal for instructions that an unwinder need not tell apart.
    pub contexts: Vec<u32>,
    /// The addresses where it may be called.
    pub entries: Vec<u64>,
    pub landing_pads: BTreeSet<usize>,
    /// Where computed gotos may lead, each with whether one may use the original address.
    pub labels: BTreeMap<usize, bool>,
    /// The calls that must return to the original code.
    pub calls_from_module: BTreeSet<usize>,
    /// The calls at which the search for an exception's handler may end.
    pub may_catch: BTreeSet<usize>,
    pub tables: BTreeMap<usize, Table>,
    jumps: HashMap<usize, Vec<usize>>,
}

impl Body {
    pub fn new(survey: &Survey, group: &Group) -> Result<Self, Reason> {
        group.refused.map_or(Ok(()), Err)?;
        let mut body = Self { entries: group.entries.clone(), ..Self::default() };
        let mut pads = Vec::new();
        for &range in &group.ranges {
            pads.extend(body.decode(survey, range)?);
        }
        body.landing_pads = pads.into_iter().filter_map(|pad| body.index_of(pad)).collect();
        body.follow_direct(survey, group)?;
        body.follow_indirect(survey, group)?;
        Ok(body)
    }

    /// Appends the instructions of `range`, and returns its landing pads.
    fn decode(&mut self, survey: &Survey, range: usize) -> Result<Vec<u64>, Reason> {
        let (instructions, rows) = (survey.text.decode(range)?, survey.frames.rows(range));
        let sites = survey.frames.call_sites(range).filter(|_| rows.len() > 1).ok_or(Reason::OddFrame)?;
        let mut edges: Vec<u64> = sites.iter().flat_map(|site| [site.code.start.0, site.code.end.0]).collect();
        edges.sort_unstable();
        let (first, mut row, mut edge) = (self.contexts.last().map_or(0, |last| last + 1), 0, 0);
        for instruction in &instructions {
            row += rows[row + 1..].iter().take_while(|next| u64::from(next.start) <= instruction.ip()).count();
            edge += edges[edge..].iter().take_while(|&&next| next <= instruction.ip()).count();
            self.rows.push(rows[row]);
            self.contexts.push(first + (row + edge) as u32);
        }
        if survey.frames.has_lsda(range) {
            let passes = |call: &Instruction| {
                let site = sites.get(sites.partition_point(|site| site.code.end.0 < call.next_ip()));
                site.is_some_and(|site| site.code.start.0 < call.next_ip() && !site.catches)
            };
            let indexed = (self.instructions.len()..).zip(&instructions);
            self.may_catch.extend(indexed.filter(|(_, it)| is_call(it) && !passes(it)).map(|(index, _)| index));
        }
        self.instructions.extend(instructions);
        Ok(sites.iter().filter_map(|site| Some(site.landing_pad?.0)).collect())
    }

    pub fn index_of(&self, address: u64) -> Option<usize> {
        self.instructions.binary_search_by_key(&address, Instruction::ip).ok()
    }

    /// The instruction that lies straight after instruction `index`, if it is this function's.
    pub fn after(&self, index: usize) -> Option<usize> {
        self.instructions
            .get(index + 1)
            .filter(|next| next.ip() == self.instructions[index].next_ip())
            .map(|_| index + 1)
    }

    /// Whether instruction `index + 1` may run straight after instruction `index`.
    pub fn runs_on(&self, index: usize) -> bool {
        falls_through(&self.instructions[index])
            && self.flows[index] != Flow::Leaves(End::Stop)
            && self.after(index).is_some()
    }

    /// The jumps that are known to lead to instruction `index`.
    pub fn jumps_to(&self, index: usize) -> &[usize] {
        self.jumps.get(&index).map_or(&[], Vec::as_slice)
    }

    fn follow_direct(&mut self, survey: &Survey, group: &Group) -> Result<(), Reason> {
        let holds_sensitive = self.instructions.iter().any(|instruction| survey.loads_caller_sensitive(instruction));
        for (index, instruction) in self.instructions.iter().enumerate() {
            // The check of a split stack calls a function that moves its return address.
            if instruction.segment_prefix() == Register::FS && instruction.op0_register() == Register::RSP {
                return Err(Reason::OddLinkage);
            }
            let flow = match instruction.flow_control() {
                _ if is_call(instruction) => {
                    let callee = survey.callees.of(instruction);
                    let by_register = holds_sensitive && instruction.op0_register().is_gpr64();
                    match if by_register { Returns::ToItsCaller } else { survey.returns(callee) } {
                        _ if self.cannot_return_to(index) => Flow::Leaves(End::Stop),
                        Returns::Never => Flow::Leaves(End::Stop),
                        Returns::Once => Flow::Next,
                        Returns::Twice => Flow::Leaves(End::Suspend),
                        Returns::ToItsCaller => {
                            self.calls_from_module.insert(index);
                            Flow::Leaves(End::Suspend)
                        }
                    }
                }
                FlowControl::Return => Flow::Leaves(End::Return),
                FlowControl::IndirectBranch => Flow::Leaves(End::TailCall),
                _ if direct_target(instruction).is_some() => Flow::Jump,
                _ if falls_through(instruction) => Flow::Next,
                _ => Flow::Leaves(End::Stop),
            };
            self.flows.push(flow);
            if let (Flow::Jump, Some(target)) = (flow, direct_target(instruction)) {
                match self.index_of(target) {
                    Some(target) => self.jumps.entry(target).or_default().push(index),
                    None if is_in(survey, group, target) => return Err(Reason::Undecodable),
                    None => {}
                }
            }
        }
        Ok(())
    }

    /// Whether what follows the call at `index` shows that the compiler expected no return.
    fn cannot_return_to(&self, index: usize) -> bool {
        let mut following = std::iter::successors(self.after(index), |&at| self.after(at));
        let Some(next) = following.find(|&at| !is_padding(&self.instructions[at])) else { return true };
        let frame = |at: usize| (self.rows[at].cfa, self.rows[at].cfa_offset);
        self.instructions[next].mnemonic() == Mnemonic::Ud2
            || self.landing_pads.contains(&next)
            || self.entries.contains(&self.instructions[next].ip())
            || frame(next) != frame(index)
    }

    fn follow_indirect(&mut self, survey: &Survey, group: &Group) -> Result<(), Reason> {
        let is_open = |&index: &usize| {
            let instruction = &self.instructions[index];
            instruction.flow_control() == FlowControl::IndirectBranch
                && matches!(survey.callees.of(instruction), Callee::Unknown)
        };
        let mut open: Vec<usize> = (0..self.instructions.len()).filter(is_open).collect();
        let has_indirect_jumps = !open.is_empty();
        // One table may be the only way to the code that sets the base of another.
        while let found @ [_, ..] =
            &open.iter().filter_map(|&jump| Some((jump, tables::resolve(survey, self, jump)?))).collect::<Vec<_>>()[..]
        {
            for (jump, table) in found {
                let targets: BTreeSet<usize> = self.targets_of(table).collect();
                targets.into_iter().for_each(|target| self.jumps.entry(target).or_default().push(*jump));
                self.tables.insert(*jump, table.clone());
            }
            open.retain(|jump| !self.tables.contains_key(jump));
        }
        if self.tables.iter().any(|(&jump, table)| tables::resolve(survey, self, jump).as_ref() != Some(table))
            || open.iter().any(|&jump| tables::is_calculated(&self.instructions, jump))
        {
            return Err(Reason::UnknownTargets);
        }
        self.find_labels(survey, group, &open, has_indirect_jumps)?;

        let has_frame = !self.rows.iter().all(|row| is_frameless(row) || row.cfa_offset == 0);
        let mut goes_anywhere = false;
        for &jump in &open {
            let frameless = is_frameless(&self.rows[jump]);
            let has_left_frame = frameless && has_frame;
            if !self.labels.is_empty() && !has_left_frame {
                self.flows[jump] = Flow::Leaves(End::Dispatch);
                goes_anywhere = true;
            } else if !frameless {
                return Err(Reason::UnknownTargets);
            }
        }
        // The table of a computed goto is read in many places. As edges, it would make the graph dense.
        let mut readers = HashMap::<u64, usize>::new();
        self.tables.values().for_each(|table| *readers.entry(table.address).or_default() += 1);
        for (&jump, table) in &self.tables {
            if readers[&table.address] > 2 || (goes_anywhere && table.shape == Shape::Absolute) {
                self.flows[jump] = Flow::Leaves(End::Dispatch);
                for target in self.targets_of(table).collect::<Vec<_>>() {
                    self.labels.entry(target).or_insert(false);
                }
            } else {
                self.flows[jump] = Flow::Switch;
            }
        }
        if !open.is_empty() && self.has_orphans() { Err(Reason::UnknownTargets) } else { Ok(()) }
    }

    /// The instructions that the entries of `table` lead to.
    pub fn targets_of(&self, table: &Table) -> impl Iterator<Item = usize> {
        table.targets[..table.own].iter().filter_map(|&target| self.index_of(target))
    }

    /// Finds the labels whose addresses the program can get hold of. `open` are the jumps that have no table.
    fn find_labels(&mut self, survey: &Survey, group: &Group, open: &[usize], jumps: bool) -> Result<(), Reason> {
        let absolute = survey.callees.pointers.are_absolute();
        let mut taken = Vec::new();
        for instruction in &self.instructions {
            let address = instruction.memory_displacement64();
            if instruction.is_ip_rel_memory_operand()
                && is_in(survey, group, address)
                && !self.entries.contains(&address)
            {
                if !jumps || instruction.code() != Code::Lea_r64_m || self.index_of(address).is_none() {
                    return Err(Reason::OddLinkage);
                }
                taken.push(address);
            } else if absolute && !open.is_empty() && instruction.mnemonic() == Mnemonic::Mov {
                taken.extend(instruction.try_immediate(1));
            }
        }
        if !open.is_empty() {
            // Beside mere tail calls, the entries of a switch's table are no labels.
            let tail_calls = open.iter().all(|&jump| is_frameless(&self.rows[jump]));
            let in_table =
                |place: u64| self.tables.values().any(|it| place.wrapping_sub(it.address) < 8 * it.own as u64);
            let pointers = group.ranges.iter().flat_map(|&range| survey.pointers_into(range));
            taken.extend(pointers.filter(|pointer| !(tail_calls && in_table(pointer.1))).map(|pointer| pointer.0));
        }
        let taken = taken.into_iter().filter(|address| !self.entries.contains(address));
        self.labels = taken.filter_map(|address| Some((self.index_of(address)?, true))).collect();
        Ok(())
    }

    /// Whether there is code that nothing is known to lead to.
    fn has_orphans(&self) -> bool {
        let mut reached = false;
        self.instructions.iter().enumerate().any(|(index, instruction)| {
            reached |= self.jumps.contains_key(&index)
                || self.labels.contains_key(&index)
                || self.landing_pads.contains(&index)
                || self.entries.contains(&instruction.ip());
            let is_orphan = !reached && !is_padding(instruction) && instruction.mnemonic() != Mnemonic::Ud2;
            reached &= falls_through(instruction);
            is_orphan
        })
    }
}

fn is_in(survey: &Survey, group: &Group, address: u64) -> bool {
    group.ranges.iter().any(|&range| survey.text.ranges[range].contains(&address))
}
