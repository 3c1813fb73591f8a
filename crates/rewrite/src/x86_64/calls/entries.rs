//! The probe at a function's entry, which counts the calls that come through a pointer. It tells the caller by the
//! return address, and changes no register: the module's own callers may rely on any.

use super::Calls;
use super::stubs::{JNZ, JS, JZ, jump_forward, load_block, store_site};
use crate::x86_64::assembler::{Assembler, JUMP};
use crate::x86_64::listing::Listing;
use crate::x86_64::probes::Probes;
use crate::x86_64::scan::Sieve;
use crate::x86_64::text::{Text, direct_target, is_call};
use crate::{Reason, Skipped};
use iced_x86::{Code, Register};
use layout::FileAddress;
use layout::calls::{Block, Caller, Counter, PROBES, flag};
use layout::island::Hook;
use std::collections::HashSet;
use std::mem::offset_of;

const JB: u8 = 0x72;
const JMP: u8 = 0xeb;

/// A probed entry.
pub struct Entry {
    function: u64,
    /// With its flags.
    site: u32,
    watch: bool,
}

impl Calls {
    /// Probes each of `functions`, which are sorted and distinct: its address, its site, and whether its own module
    /// may jump to it through a slot.
    pub fn probe(
        &mut self,
        text: &Text,
        probes: &mut Probes,
        functions: &[(FileAddress, u32, bool)],
        watch: bool,
    ) -> Vec<Skipped> {
        let mut ranges: Vec<usize> = functions.iter().filter_map(|it| text.range_of(it.0.0)).collect();
        ranges.dedup();
        let (listings, jumped_to) =
            rayon::join(|| Listing::of_ranges(text, &ranges), || jump_targets(text, functions, &ranges));
        let mut probe = |address: u64, site: u32, through_slot: bool| {
            let range = text.range_of(address).ok_or(Reason::NoFunction)?;
            let listing =
                listings[ranges.partition_point(|&other| other < range)].as_ref().map_err(|&reason| reason)?;
            let first =
                listing.instructions.first().filter(|it| it.ip() == address).ok_or(Reason::InsideInstruction)?;
            let mut place = |index: usize| {
                let at = listing.instructions.get(index).ok_or(Reason::NoRoom)?.ip();
                // A loop that starts there would pass the probe again, with the flags and the red zone in use.
                if listing.instructions.iter().any(|it| !is_call(it) && direct_target(it) == Some(at)) {
                    return Err(Reason::NoRoom);
                }
                probes.displace(listing, index..=index).map(|_| at)
            };
            // glibc's `mempcpy` jumps to just after the move with which `memcpy` starts.
            let is_harmless = first.code() == Code::Mov_rm64_r64 && first.op0_register() == Register::RAX;
            let at = place(0).or_else(|reason| if is_harmless { place(1) } else { Err(reason) })?;
            let is_jumped_to = through_slot || at != address || jumped_to.contains(&address);
            let flags = flag::PROBE | if is_jumped_to { flag::JUMPED_TO } else { 0 };
            self.entries.insert(at, Entry { function: address, site: site | flags, watch });
            Ok(())
        };
        let failures = functions.iter().map(|&(address, site, slot)| (address, probe(address.0, site, slot)));
        failures.filter_map(|(address, outcome)| Some(Skipped { address, reason: outcome.err()? })).collect()
    }
}

/// Holds those of `functions` that another function of the module ends in.
fn jump_targets(text: &Text, functions: &[(FileAddress, u32, bool)], ranges: &[usize]) -> HashSet<u64> {
    if functions.is_empty() {
        return HashSet::new();
    }
    let sieve = Sieve::new(functions.iter().map(|it| it.0.0..it.0.0));
    let is_probed = |to| sieve.may_hold(to) && functions.binary_search_by_key(&to, |it| it.0.0).is_ok();
    let far = text.far_branches(is_probed).into_iter().filter(|&(from, _)| text.bytes_from(from)[0] != 0xe8);
    let near = ranges.iter().flat_map(|&range| text.targets_of_neighbours(range, |to| to == text.ranges[range].start));
    far.map(|(_, to)| to).chain(near).collect()
}

impl Entry {
    /// Emits the probe. Control goes on at its end.
    pub fn emit(&self, text: &Text, code: &mut Assembler) {
        const RESTORE_RAX: [u8; 5] = [0x48, 0x8b, 0x44, 0x24, 0xe8]; // mov rax, [rsp-24]
        const RESTORE_R11: [u8; 5] = [0x4c, 0x8b, 0x5c, 0x24, 0xe0]; // mov r11, [rsp-32]
        let address = self.function;
        let own = text.segments().find(|(start, bytes)| address.wrapping_sub(*start) < bytes.len() as u64);
        let (own_start, own_length) = own.map_or((0, 0), |(start, bytes)| (start, bytes.len() as u32));
        let caller = offset_of!(Block, callers) + self.site as usize % PROBES * size_of::<Caller>();
        let caller = |field: usize| ((caller + field) as u32).to_le_bytes();
        let mut to_end = Vec::new();
        let mut leave = |head: &[u8], code: &mut Assembler| {
            code.emit(head);
            to_end.push(code.offset());
            code.emit(&[0; 4]);
        };

        code.emit(&[0x48, 0x89, 0x44, 0x24, 0xe8]); // mov [rsp-24], rax
        code.emit_to_module(&[0x48, 0x8d, 0x05], address, &[]); // lea rax, [function]
        code.emit(&[0x4c, 0x31, 0xd8]); // xor rax, r11
        let unsure = jump_forward(JZ, code);
        code.emit(&[0x48, 0xff, 0xc0]); // inc rax
        let unmarked = jump_forward(JNZ, code);
        code.emit(&[0x45, 0x31, 0xdb]); // xor r11d, r11d
        let pass = code.offset();
        code.emit(&RESTORE_RAX);
        leave(&[JUMP], code);

        code.land_short_jump(unsure);
        store_site(self.site | flag::STRANGER | flag::MAYBE_BOUND, code);
        let bound = jump_forward(JMP, code);

        code.land_short_jump(unmarked);
        code.emit_to_module(&[0x48, 0x8d, 0x05], own_start, &[]); // lea rax, [own code]
        code.emit(&[0x48, 0xf7, 0xd8, 0x48, 0x03, 0x04, 0x24, 0x48, 0x3d]); // neg rax; add rax, [rsp]; cmp rax, length
        code.emit(&own_length.to_le_bytes());
        code.emit(&[JB, pass.wrapping_sub(code.offset() + 2) as u8]);
        code.emit(&[0x4c, 0x89, 0x5c, 0x24, 0xe0]); // mov [rsp-32], r11
        let without_block = load_block(code);
        code.emit(&[0x48, 0x8b, 0x04, 0x24, 0x49, 0x2b, 0x83]); // mov rax, [rsp]; sub rax, [r11+start]
        code.emit(&caller(offset_of!(Caller, start)));
        code.emit(&[0x49, 0x3b, 0x83]); // cmp rax, [r11+length]
        code.emit(&caller(offset_of!(Caller, length)));
        let known = jump_forward(JB, code);
        code.land_short_jump(without_block);
        store_site(self.site | flag::STRANGER, code);
        let to_agent = code.offset();
        code.emit(&RESTORE_R11);
        code.land_short_jump(bound);
        let mut emit_hook = |hook, code: &mut Assembler| {
            leave(&[0x48, 0x8d, 0x05], code); // lea rax, [end]
            code.emit(&[0x48, 0x89, 0x44, 0x24, 0xf0]); // mov [rsp-16], rax
            code.emit(&RESTORE_RAX);
            code.jump_to_hook(hook);
        };
        emit_hook(Hook::TimeCall, code);

        code.land_short_jump(known);
        store_site(self.site, code);
        code.emit(&[0x49, 0x8b, 0x83]); // mov rax, [r11+counter]
        code.emit(&caller(offset_of!(Caller, counter)));
        code.emit(&[0x49, 0xff, 0x04, 0x03]); // inc qword [r11+rax]
        code.emit(&[0x49, 0xff, 0x4c, 0x03, offset_of!(Counter, countdown) as u8]); // dec qword [r11+rax+countdown]
        code.emit(&[JS, to_agent.wrapping_sub(code.offset() + 2) as u8]);
        code.emit(&RESTORE_R11);
        if self.watch {
            emit_hook(Hook::WatchCall, code);
        } else {
            code.emit(&RESTORE_RAX);
        }
        to_end.into_iter().for_each(|at| code.land_displacement(at));
    }
}
