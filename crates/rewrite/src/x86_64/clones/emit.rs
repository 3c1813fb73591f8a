//! Writes the code of one clone.

use super::super::assembler::{Assembler, CALL, JUMP, SHORT_JUMP, TRAP, displacement_offset};
use super::super::probes::Probes;
use super::super::text::{direct_target, is_call};
use super::callees::Callee;
use super::counting::{self, Slot};
use super::doors;
use super::flow::Flow;
use super::function::{Function, may_not_return, stack_change};
use super::liveness::{self, Live};
use super::pieces::{Content, Next, Pieces};
use super::pointers;
use super::sampling;
use super::survey::Survey;
use super::tables::{Shape, Table};
use crate::Reason;
use crate::paths::{Count, Link, Numbering, Pace, Plan};
use iced_x86::{Instruction, Mnemonic};
use layout::crossing::Arrival;
use layout::island::FixupKind;
use profile::paths::{End, Start};
use std::collections::{BTreeMap, HashMap};

const EQUAL: u8 = 4;

/// A clone, assembled from zero.
#[derive(Default)]
pub struct Emitted {
    pub code: Assembler,
    /// Where the offsets of counters are, as if the function's first were at zero.
    pub references: Vec<u32>,
    /// The same for its sites.
    pub site_references: Vec<u32>,
}

/// The rare half of a countdown, which is kept out of the way.
enum Aside {
    /// A path's end under counted bursts.
    Path(Count, Option<Slot>),
    /// A path's beginning under timed bursts.
    Gate,
    /// A call through a pointer, from the site with this index.
    Call(usize),
}

/// A jump between pieces.
#[derive(Clone, Copy)]
struct Jump {
    end: u32,
    to: usize,
    short: bool,
}

/// What stays the same from one pass to the next.
struct Source<'a, 'm> {
    survey: &'a Survey<'m>,
    probes: &'a Probes,
    function: &'a Function,
    pieces: Pieces,
    live: Vec<Live>,
    pace: Pace,
    /// The pieces that are the lead-in, if there is one.
    lead_in: std::ops::Range<usize>,
    has_red_zone: bool,
    /// Whether it counts anything.
    counts: bool,
}

struct Pass<'a, 'm> {
    source: &'a Source<'a, 'm>,
    out: Emitted,
    /// Where each piece starts.
    offsets: Vec<u32>,
    jumps: Vec<Jump>,
    /// For each jump, whether the pass before found its target near.
    near: Vec<bool>,
    /// The unwinding context of the last origin.
    context: Option<u32>,
    /// Whether the slots so far were of a realigned frame.
    realigned: Option<bool>,
    /// The displacement of each load from a table, the table, and its entries.
    tables: Vec<(u32, &'a Table, &'a [Option<usize>])>,
    /// For each call that skips the PLT: the end of the branch for when it must not, the call, and its end.
    detours: Vec<(u32, usize, u32)>,
    /// Each with the instruction that it stands for, and the end of the branch that leads to it.
    asides: Vec<(Aside, usize, u32)>,
}

/// Writes the clone of `function`, and the patches that lead to it.
pub fn clone(
    survey: &Survey,
    probes: &Probes,
    function: &Function,
    numbering: &Numbering,
    plan: &Plan,
    measured: bool,
    pace: Pace,
) -> Result<Emitted, Reason> {
    let stores = plan.links.iter().any(|link| matches!(link.count, Some(Count::Stored(_))));
    let live = liveness::before_each(function, &numbering.order, stores);
    let (pieces, timed) = (Pieces::new(function, numbering, plan, measured, pace), pace == Pace::Timed);
    let lead_in = if timed { plan.copies.len() - function.spans.len()..plan.copies.len() } else { 0..0 };
    let (has_red_zone, counts) = (sampling::may_use_red_zone(function), lead_in.len() < plan.copies.len());
    let source = Source { survey, probes, function, pieces, live, pace, lead_in, has_red_zone, counts };
    // The first pass has only long jumps and the most padding, so nothing is further apart in the second.
    let long = Pass::run(&source, Vec::new())?;
    let is_near = |jump: &Jump| (-122..=127).contains(&(i64::from(long.offsets[jump.to]) - i64::from(jump.end)));
    let Pass { mut out, offsets, .. } = Pass::run(&source, long.jumps.iter().map(is_near).collect())?;

    let mut doors = BTreeMap::new();
    for (&(start, block), &piece) in function.graph.roots.iter().zip(&source.pieces.roots) {
        let index = function.spans[block as usize].start;
        let address = function.body.instructions[index].ip();
        let has_door = match start {
            Start::Label => function.body.labels[&index] || function.body.landing_pads.contains(&index),
            Start::Resumed => function.body.calls_from_module.contains(&(index - 1)),
            _ => true,
        };
        if start == Start::Entry {
            out.code.note_clone(address, offsets[piece]);
        }
        doors.extend(has_door.then_some((address, offsets[piece])));
    }
    if !timed {
        doors::open(survey.text, function, &doors, &mut out.code)?;
    }
    Ok(out)
}

impl<'a, 'm> Pass<'a, 'm> {
    fn run(source: &'a Source<'a, 'm>, near: Vec<bool>) -> Result<Self, Reason> {
        let Pieces { pieces, order, .. } = &source.pieces;
        let (out, jumps, context, realigned, tables, detours, asides) = Default::default();
        let offsets = vec![u32::MAX; pieces.len()];
        let mut pass = Self { source, out, offsets, jumps, near, context, realigned, tables, detours, asides };
        for (position, &index) in order.iter().enumerate() {
            pass.offsets[index] = pass.out.code.offset();
            match pieces[index].content {
                Content::Block(block, count) => {
                    pass.block(block, count, &pieces[index].next, source.lead_in.contains(&index))?
                }
                Content::Gate(at) => pass.gate(at, source.pieces.roots.binary_search(&index).is_ok()),
                Content::Link(link, at) => pass.link(&link, at, source.live[at])?,
                Content::Exit(link, from, address) => {
                    pass.link(&link, from, Live::AT_EXIT)?;
                    pass.leave_for(from, address);
                }
            }
            let following = order.get(position + 1).copied();
            match pieces[index].next {
                Next::Goto(to) => pass.goto(to, following),
                Next::Branch { condition, taken, otherwise } if following == Some(taken) => {
                    pass.jump(Some(condition ^ 1), otherwise);
                }
                Next::Branch { condition, taken, otherwise }
                    if pieces[otherwise].weight > pieces[taken].weight && following != Some(otherwise) =>
                {
                    pass.jump(Some(condition ^ 1), otherwise);
                    pass.goto(taken, following);
                }
                Next::Branch { condition, taken, otherwise } => {
                    pass.jump(Some(condition), taken);
                    pass.goto(otherwise, following);
                }
                Next::Nowhere | Next::Table(_) => {}
            }
        }
        pass.finish();
        Ok(pass)
    }

    /// What follows stands for the instruction with this index.
    fn stand_for(&mut self, index: usize) {
        let body = &self.source.function.body;
        let instruction = &body.instructions[index];
        if self.context.replace(body.contexts[index]) != Some(body.contexts[index]) || is_call(instruction) {
            // With its last byte as the origin, a call shows in a backtrace with its true return address.
            self.out.code.origin(if is_call(instruction) { instruction.next_ip() - 1 } else { instruction.ip() }, 0);
        }
    }

    fn goto(&mut self, to: usize, following: Option<usize>) {
        if following != Some(to) {
            match self.source.pieces.pieces[to].content {
                Content::Block(block, _) => self.stand_for(self.source.function.spans[block as usize].start),
                Content::Link(_, at) | Content::Exit(_, at, _) | Content::Gate(at) => self.stand_for(at),
            }
            self.jump(None, to);
        }
    }

    fn jump(&mut self, condition: Option<u8>, to: usize) {
        let short = self.near.get(self.jumps.len()) == Some(&true);
        match (condition, short) {
            (Some(condition), true) => self.out.code.emit(&[0x70 | condition, 0]),
            (Some(condition), false) => self.out.code.emit(&[0x0f, 0x80 | condition, 0, 0, 0, 0]),
            (None, true) => self.out.code.emit(&[SHORT_JUMP, 0]),
            (None, false) => self.out.code.emit(&[JUMP, 0, 0, 0, 0]),
        }
        self.jumps.push(Jump { end: self.out.code.offset(), to, short });
    }

    fn slot(&mut self, at: usize) -> Result<Slot, Reason> {
        let function = self.source.function;
        let slot = Slot::of(&function.body.rows[at]).filter(|_| function.frame_is_sure);
        slot.filter(|slot| *self.realigned.get_or_insert(slot.realigned) == slot.realigned).ok_or(Reason::OddFrame)
    }

    fn count(&mut self, count: Count, at: usize, live: Live) -> Result<(), Reason> {
        let slot = if matches!(count, Count::Stored(_)) { Some(self.slot(at)?) } else { None };
        let start = self.out.code.offset();
        let reference = match self.source.pace {
            Pace::Counted(lanes) => {
                let lane = self.next_lane() % lanes;
                if live.has_flags() {
                    Some(sampling::count_keeping_flags(&mut self.out.code, lane, count, slot))
                } else {
                    sampling::count_down(&mut self.out.code, lane);
                    self.set_aside(Aside::Path(count, slot), at);
                    None
                }
            }
            Pace::Every | Pace::Timed => Some(counting::count(&mut self.out.code, count, live, slot)),
        };
        self.out.references.extend(reference);
        if self.source.pace != Pace::Timed {
            self.out.code.note_exit(start, self.source.function.body.instructions[at].ip());
        }
        Ok(())
    }

    /// Neighbours get different lanes, and so do the first places of most functions.
    fn next_lane(&self) -> usize {
        self.source.function.graph.blocks[0].address as usize / 16 + self.asides.len()
    }

    /// Branches to `aside` if the sign flag is set.
    fn set_aside(&mut self, aside: Aside, at: usize) {
        self.out.code.emit(&[0x0f, 0x88, 0, 0, 0, 0]); // js
        self.asides.push((aside, at, self.out.code.offset()));
    }

    fn gate(&mut self, at: usize, is_root: bool) {
        let address = self.source.function.body.instructions[at].ip();
        self.stand_for(at);
        if is_root {
            self.out.code.note_crossing(Arrival::Jumping, address, 1);
        }
        if self.source.live[at].has_flags() {
            return sampling::gate_keeping_flags(&mut self.out.code, address);
        }
        let lane = self.next_lane();
        sampling::count_down(&mut self.out.code, lane);
        self.set_aside(Aside::Gate, at);
    }

    fn link(&mut self, link: &Link, at: usize, live: Live) -> Result<(), Reason> {
        self.stand_for(at);
        if let Some(count) = link.count {
            self.count(count, at, live)?;
        }
        if let Some(update) = link.update {
            let slot = self.slot(at)?;
            counting::update(&mut self.out.code, update, live, slot);
        }
        Ok(())
    }

    fn block(&mut self, block: u32, count: Option<Count>, next: &'a Next, is_lead_in: bool) -> Result<(), Reason> {
        let Source { function, probes, live, .. } = self.source;
        let (body, span) = (&function.body, function.spans[block as usize].clone());
        let last = span.end - 1;
        let count_before = count.map(|count| {
            let first =
                (span.start..last).rfind(|&at| may_not_return(&body.instructions[at])).map_or(span.start, |at| at + 1);
            // Epilogues have not always had call frame information.
            let latest = (first..last).find(|&at| stack_change(&body.instructions[at]) != 0).unwrap_or(last);
            (first..=latest).find(|&at| counting::is_cheap(count, live[at])).unwrap_or(first)
        });
        for index in span {
            let instruction = &body.instructions[index];
            self.stand_for(index);
            if is_lead_in {
                self.out.code.note_crossing(Arrival::Interrupted, instruction.ip(), instruction.len() as u16);
            }
            if let Some(count) = count.filter(|_| count_before == Some(index)) {
                self.count(count, index, live[index])?;
            }
            probes.emit_counts(instruction, &mut self.out.code);
            if probes.emit_hooked(instruction, &mut self.out.code) {
                self.context = None;
                continue;
            }
            if pointers::is_indirect(instruction)
                && let Ok(site) = function.graph.sites.binary_search(&(instruction.ip() as u32))
                && self.source.counts
            {
                self.out.site_references.push(pointers::count_call(&mut self.out.code, site));
                self.set_aside(Aside::Call(site), index);
            }
            match (next, body.flows[index]) {
                (Next::Table(entries), _) if body.tables[&last].load == index => {
                    self.load(instruction, &body.tables[&last], entries)
                }
                (_, Flow::Jump) => {}
                _ if instruction.mnemonic() == Mnemonic::Nop => {}
                (_, Flow::Leaves(End::Suspend)) if body.calls_from_module.contains(&index) => {
                    self.out
                        .code
                        .copy_call_returning_to_module(instruction, self.source.survey.text.bytes_of(instruction));
                    self.context = None;
                }
                _ if !body.tables.contains_key(&index) && self.redirect(instruction) => {}
                _ if is_call(instruction) => self.call(index),
                _ => self.out.code.copy(instruction, self.source.survey.text.bytes_of(instruction)),
            }
            if is_lead_in && is_call(instruction) && body.flows[index] == Flow::Next {
                let arrival =
                    if body.may_catch.contains(&index) { Arrival::ReturningToHandler } else { Arrival::Returning };
                self.out.code.note_crossing(arrival, instruction.next_ip(), 1);
            }
        }
        if body.flows[last] == Flow::Leaves(End::Stop) {
            self.out.code.jump_to_module(body.instructions[last].next_ip());
        }
        Ok(())
    }

    /// Sets the flags to say whether the GOT entry at `slot` holds the module's own function at `defined`.
    /// No call through the GOT keeps `r11`.
    fn compare_binding(&mut self, slot: u64, defined: u64) {
        self.out.code.emit_to_module(&[0x4c, 0x8d, 0x1d], defined, &[]); // lea r11, [defined]
        self.out.code.emit_to_module(&[0x4c, 0x3b, 0x1d], slot, &[]); // cmp r11, [slot]
    }

    /// Emits `branch` so that it leads to its target's clone, if no patch would and the target is known only when it runs.
    fn redirect(&mut self, branch: &Instruction) -> bool {
        let (survey, code) = (self.source.survey, &mut self.out.code);
        let redirects = self.source.pace == Pace::Timed && !self.source.has_red_zone;
        match direct_target(branch).filter(|_| redirects).map(|_| survey.callees.of(branch)) {
            Some(Callee::Import { slot, bare: true, defined: None, .. }) => pointers::push_slot(code, slot),
            None if redirects && pointers::is_indirect(branch) => {
                pointers::push_target(code, branch, survey.text.bytes_of(branch))
            }
            _ => return false,
        }
        pointers::redirect(code, is_call(branch));
        true
    }

    fn call(&mut self, index: usize) {
        let instruction = &self.source.function.body.instructions[index];
        match self.source.survey.callees.of(instruction) {
            Callee::Local(target) => self.out.code.branch(&[CALL], target),
            Callee::Import { slot, defined: Some(defined), .. } => {
                self.compare_binding(slot, defined);
                self.out.code.emit(&[0x0f, 0x80 | EQUAL ^ 1, 0, 0, 0, 0]);
                let branch_end = self.out.code.offset();
                self.out.code.branch(&[CALL], defined);
                self.detours.push((branch_end, index, self.out.code.offset()));
            }
            Callee::Import { slot, bare: true, .. } => self.out.code.emit_to_module(&[0xff, 0x15], slot, &[]),
            _ => self.out.code.copy(instruction, self.source.survey.text.bytes_of(instruction)),
        }
    }

    /// Jumps out of the function, to where instruction `from` leads.
    fn leave_for(&mut self, from: usize, address: u64) {
        let instruction = &self.source.function.body.instructions[from];
        if direct_target(instruction) == Some(address) && self.redirect(instruction) {
            return;
        }
        if direct_target(instruction) == Some(address)
            && let Callee::Import { slot, defined: Some(defined), .. } = self.source.survey.callees.of(instruction)
        {
            self.compare_binding(slot, defined);
            self.out.code.branch(&[0x0f, 0x80 | EQUAL], defined);
        }
        self.out.code.jump_to_module(address);
    }

    /// Emits `instruction` so that it reads the clone's table. It has an index, so a SIB byte, and no immediate.
    fn load(&mut self, instruction: &Instruction, table: &'a Table, entries: &'a [Option<usize>]) {
        let bytes = self.source.survey.text.bytes_of(instruction);
        let length = if instruction.memory_displ_size() == 0 { bytes.len() } else { displacement_offset(bytes) };
        let mut head = bytes[..length].to_vec();
        if instruction.memory_base() != iced_x86::Register::None {
            head[length - 2] = head[length - 2] & 0x3f | 0x80;
        }
        self.out.code.emit(&head);
        self.tables.push((self.out.code.offset(), table, entries));
        let displacement = instruction.memory_displacement64().wrapping_sub(table.address) as u32;
        self.out.code.emit_fixed_up(&displacement.to_le_bytes(), FixupKind::FromModule32, 0);
    }

    fn finish(&mut self) {
        for (branch_end, index, call_end) in std::mem::take(&mut self.detours) {
            let instruction = &self.source.function.body.instructions[index];
            self.stand_for(index);
            let code = &mut self.out.code;
            code.add_at(branch_end - 4, code.offset() - branch_end);
            code.copy(instruction, self.source.survey.text.bytes_of(instruction));
            code.jump_back(call_end);
        }
        for (aside, at, back) in std::mem::take(&mut self.asides) {
            self.stand_for(at);
            let Emitted { code, references, site_references } = &mut self.out;
            let instruction = &self.source.function.body.instructions[at];
            code.land_displacement(back - 4);
            match aside {
                Aside::Path(count, slot) => references.push(sampling::offer_path(code, count, slot)),
                Aside::Gate => sampling::check_burst(code, instruction.ip(), self.source.has_red_zone),
                Aside::Call(site) => {
                    pointers::push_target(code, instruction, self.source.survey.text.bytes_of(instruction));
                    site_references.push(pointers::show_target(code, site));
                }
            }
            code.jump_back(back);
        }
        let (code, offsets) = (&mut self.out.code, &self.offsets);
        for &Jump { end, to, short } in &self.jumps {
            if short {
                code.aim_short_jump(end, offsets[to])
            } else {
                code.add_at(end - 4, offsets[to].wrapping_sub(end))
            }
        }
        let mut placed = HashMap::new();
        for &(displacement, table, entries) in &self.tables {
            let offset = *placed.entry((table.address, entries)).or_insert_with(|| {
                code.emit(&[TRAP; 8][..(code.offset().next_multiple_of(8) - code.offset()) as usize]);
                let offset = code.offset();
                for (&target, entry) in table.targets.iter().zip(entries) {
                    match (table.shape, entry.map(|piece| offsets[piece])) {
                        (Shape::Absolute, Some(at)) => {
                            code.emit_fixed_up(&u64::from(at).to_le_bytes(), FixupKind::Island64, 0)
                        }
                        (Shape::Absolute, None) => code.emit_fixed_up(&target.to_le_bytes(), FixupKind::Module64, 0),
                        (Shape::Relative(base), Some(at)) => {
                            code.emit_fixed_up(&at.wrapping_sub(base as u32).to_le_bytes(), FixupKind::FromModule32, 0);
                        }
                        (Shape::Relative(base), None) => code.emit(&(target.wrapping_sub(base) as u32).to_le_bytes()),
                    }
                }
                offset
            });
            code.add_at(displacement, offset);
        }
    }
}
