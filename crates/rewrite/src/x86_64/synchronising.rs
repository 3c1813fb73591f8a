//! Probes on the instructions with which threads spin, and with which they count the begin and end of requests.

use super::assembler::Assembler;
use super::listing::Listing;
use super::probes::{Additions, Probes};
use super::text::Text;
use iced_x86::{Instruction, Mnemonic, OpKind, Register};
use layout::island::{FixupKind, Hook};

const PAUSE: [u8; 2] = [0xf3, 0x90];
/// `lock` and the two `REX.W` prefixes that a counter's address can need, for each register that is added.
const LOCKED: [[u8; 2]; 4] = [[0xf0, 0x48], [0xf0, 0x49], [0xf0, 0x4c], [0xf0, 0x4d]];

/// Where [`Hook::Visit`] finds the counter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Visited {
    /// It may be what this register points at.
    Behind(Register),
    /// It has this number.
    Numbered(u16),
}

/// Counts each `pause`. One that has no room for a probe is taken for work.
pub fn count_spins(text: &Text, probes: &mut Probes) {
    add_to_each(text, probes, &[PAUSE], |it| it.mnemonic() == Mnemonic::Pause, |_, additions| additions.spins = true);
}

/// Shows the agent each atomic addition to a 64-bit word that a register points at.
pub fn watch_increments(text: &Text, probes: &mut Probes) {
    let is_increment = |it: &Instruction| {
        it.has_lock_prefix()
            && matches!(it.mnemonic(), Mnemonic::Add | Mnemonic::Inc | Mnemonic::Xadd)
            && (it.op0_kind(), it.memory_size().size()) == (OpKind::Memory, 8)
            && (it.memory_index(), it.memory_displacement64(), it.has_segment_prefix()) == (Register::None, 0, false)
            && it.memory_base().is_gpr64()
            && it.memory_base() != Register::RSP
    };
    add_to_each(text, probes, &LOCKED, is_increment, |it, additions| {
        additions.visits.push(Visited::Behind(it.memory_base()))
    });
}

/// Puts a probe on each instruction that is `wanted`, in the functions that hold one of `patterns`.
fn add_to_each(
    text: &Text,
    probes: &mut Probes,
    patterns: &[[u8; 2]],
    wanted: impl Fn(&Instruction) -> bool,
    add: impl Fn(&Instruction, &mut Additions),
) {
    let mut ranges = Vec::new();
    for ((base, bytes), pattern) in text.segments().flat_map(|segment| patterns.iter().map(move |it| (segment, it))) {
        ranges.extend(memchr::memmem::find_iter(bytes, pattern).filter_map(|at| text.range_of(base + at as u64)));
    }
    ranges.sort_unstable();
    ranges.dedup();
    ranges.retain(|&range| text.decode(range).is_ok_and(|instructions| instructions.iter().any(&wanted)));
    for listing in Listing::of_ranges(text, &ranges).into_iter().flatten().filter(|it| !it.has_unknown_targets) {
        for (index, instruction) in listing.instructions.iter().enumerate().filter(|(_, it)| wanted(it)) {
            if let Ok(additions) = probes.displace(&listing, index..=index) {
                add(instruction, additions);
            }
        }
    }
}

/// Emits what `additions` has of these probes. They change no register and no flag.
pub fn emit(additions: &Additions, code: &mut Assembler) {
    let with_rax = |code: &mut Assembler, body: &dyn Fn(&mut Assembler)| {
        code.below_red_zone(|code| {
            code.emit_pushing(&[0x50], 8); // push rax
            body(code);
            code.emit_pushing(&[0x58], -8); // pop rax
        });
    };
    if additions.spins {
        with_rax(code, &|code| {
            code.emit(&[0x64, 0x48, 0x8b, 0x04, 0x25]); // mov rax, fs:[spins]
            code.emit_fixed_up(&[0; 4], FixupKind::Spins32, 0);
            code.emit(&[0x48, 0x8d, 0x40, 0x01, 0x64, 0x48, 0x89, 0x04, 0x25]); // lea rax, [rax+1]; mov fs:[spins], rax
            code.emit_fixed_up(&[0; 4], FixupKind::Spins32, 0);
        });
    }
    for &visited in &additions.visits {
        with_rax(code, &|code| {
            match visited {
                Visited::Behind(base) => {
                    let number = base.number() as u8;
                    code.emit(&[0x48 | number >> 3, 0x8b, 0xc0 | number & 7]); // mov rax, base
                }
                Visited::Numbered(counter) => {
                    code.emit(&[0x48, 0xb8]); // mov rax, counter
                    code.emit_fixed_up(&[0; 8], FixupKind::Counter64, counter);
                }
            }
            code.call_hook(Hook::Visit);
        });
    }
}
