//! The probe at a function's entry that makes each of its calls a work item. It changes no register.

use super::assembler::{Assembler, JUMP, condition};
use super::calls::store_site;
use super::listing::Listing;
use super::probes::Probes;
use super::text::{Text, direct_target, falls_through, is_call};
use crate::{Reason, Skipped};
use iced_x86::Instruction;
use layout::FileAddress;
use layout::island::Hook;
use std::collections::HashMap;

/// What is done as a function is entered.
#[derive(Clone, Copy, Debug)]
pub enum Arrival {
    /// The agent is shown the call, with this [site](layout::work::site).
    Work(u32),
    /// One is added to the progress counter with this number.
    Progress(u16),
}

/// The probed entries of one module.
#[derive(Default)]
pub struct Entries {
    arrivals: HashMap<u64, Vec<Arrival>>,
    /// The jumps by which a function loops to its first instruction. They are no calls, and pass the probe by.
    loops: HashMap<u64, u64>,
    /// Where each function goes on after its probe, once that is emitted.
    bodies: HashMap<u64, u32>,
}

impl Entries {
    /// Probes each of `functions`, which are sorted. Returns those that could not be.
    pub fn probe(&mut self, text: &Text, probes: &mut Probes, functions: &[(FileAddress, Arrival)]) -> Vec<Skipped> {
        let mut ranges: Vec<usize> = functions.iter().filter_map(|it| text.range_of(it.0.0)).collect();
        ranges.dedup();
        let listings = Listing::of_ranges(text, &ranges);
        let mut probe = |address: u64, arrival: Arrival| {
            let range = text.range_of(address).ok_or(Reason::NoFunction)?;
            let listing = listings[ranges.partition_point(|&other| other < range)].as_ref().map_err(|&why| why)?;
            listing.index_of(address).filter(|&index| index == 0).ok_or(Reason::InsideInstruction)?;
            probes.displace(listing, 0..=0)?;
            let jumps = listing.instructions.iter().enumerate();
            let loops: Vec<_> = jumps.filter(|(_, it)| !is_call(it) && direct_target(it) == Some(address)).collect();
            loops.iter().try_for_each(|&(index, _)| probes.displace(listing, index..=index).map(drop))?;
            self.loops.extend(loops.iter().map(|(_, jump)| (jump.ip(), address)));
            self.arrivals.entry(address).or_default().push(arrival);
            Ok(())
        };
        let outcomes = functions.iter().map(|&(address, arrival)| (address, probe(address.0, arrival)));
        outcomes.filter_map(|(address, outcome)| Some(Skipped { address, reason: outcome.err()? })).collect()
    }

    /// The one progress counter of the entry at `address`, or of that to which the jump there loops.
    pub fn counter_at(&self, address: u64) -> Option<u16> {
        let arrivals = self.arrivals.get(self.loops.get(&address).unwrap_or(&address))?;
        if let [Arrival::Progress(counter)] = arrivals[..] { Some(counter) } else { None }
    }

    /// Whether any function's calls are work items.
    pub fn has_work(&self) -> bool {
        self.arrivals.values().flatten().any(|arrival| matches!(arrival, Arrival::Work(_)))
    }

    /// Emits what comes before a displaced `instruction`, if it is the first of a probed function.
    pub fn emit_arrivals(&mut self, instruction: &Instruction, code: &mut Assembler) {
        let Some(arrivals) = self.arrivals.get(&instruction.ip()) else { return };
        for &arrival in arrivals {
            match arrival {
                Arrival::Progress(counter) => super::probes::emit_count(counter, code),
                Arrival::Work(site) => {
                    code.emit(&[0x48, 0x89, 0x44, 0x24, 0xf8, 0x48, 0x8d, 0x05]); // mov [rsp-8], rax; lea rax, [body]
                    let body = code.offset();
                    code.emit(&[0, 0, 0, 0, 0x48, 0x89, 0x44, 0x24, 0xf0]); // mov [rsp-16], rax
                    code.emit(&[0x48, 0x8b, 0x44, 0x24, 0xf8]); // mov rax, [rsp-8]
                    store_site(site, code);
                    code.jump_to_hook(Hook::WorkCall);
                    code.land_displacement(body);
                }
            }
        }
        self.bodies.insert(instruction.ip(), code.offset());
    }

    /// Emits a displaced `jump` if it loops to a probed entry, and then says whether control may go on to the next.
    pub fn emit_loop(&self, jump: &Instruction, code: &mut Assembler) -> Option<bool> {
        let body = self.bodies.get(self.loops.get(&jump.ip())?)?;
        code.emit(&if falls_through(jump) { vec![0x0f, 0x80 | condition(jump)] } else { vec![JUMP] });
        code.emit(&body.wrapping_sub(code.offset() + 4).to_le_bytes());
        Some(falls_through(jump))
    }
}
