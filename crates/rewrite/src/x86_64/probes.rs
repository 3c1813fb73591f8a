//! Probes: a jump over a few of the module's instructions, to a copy of them with something added.

use super::assembler::{Assembler, JUMP, JUMP_LENGTH, movable};
use super::calls::Calls;
use super::listing::Listing;
use super::synchronising::{self, Visited};
use super::syscalls::{self, Syscall};
use super::text::{Text, falls_through, is_call, is_padding};
use crate::Reason;
use iced_x86::{Instruction, Register};
use layout::island::FixupKind;
use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

/// How many instructions before the one of interest a window may start.
const LOOK_BACK: usize = 8;

/// What is added to one instruction.
#[derive(Default)]
pub struct Additions {
    /// The progress counters that count it, each with the address that was asked for.
    pub counters: Vec<(u64, u16)>,
    /// What becomes of it, if it makes a system call.
    pub syscall: Option<Syscall>,
    /// It is a `pause` that is counted.
    pub spins: bool,
    /// The counters whose visits are stamped before it.
    pub visits: Vec<Visited>,
}

impl Additions {
    fn is_empty(&self) -> bool {
        let Self { counters, syscall, spins, visits } = self;
        counters.is_empty() && syscall.is_none() && !spins && visits.is_empty()
    }
}

/// The probes of one module.
#[derive(Default)]
pub struct Probes {
    /// The displaced instructions, by the address of the first. Control enters a window only there.
    windows: BTreeMap<u64, Vec<Instruction>>,
    /// By the address of a displaced instruction.
    additions: BTreeMap<u64, Additions>,
    /// The instructions that must stay where they are, by address.
    pinned: BTreeMap<u64, Instruction>,
}

impl Probes {
    /// Keeps `instruction` out of every window.
    pub fn pin(&mut self, instruction: &Instruction) {
        self.pinned.insert(instruction.ip(), *instruction);
    }

    /// The windows to whose instructions nothing is added here.
    pub fn plain_windows(&self) -> impl Iterator<Item = &[Instruction]> {
        let is_plain = |window: &&[Instruction]| {
            window.iter().filter_map(|it| self.additions.get(&it.ip())).all(Additions::is_empty)
        };
        self.windows.values().map(Vec::as_slice).filter(is_plain)
    }

    /// Whether the instruction at `address` is in a window.
    pub fn is_displaced(&self, address: u64) -> bool {
        let window = self.windows.range(..=address).next_back();
        window.is_some_and(|(_, window)| window.iter().any(|instruction| instruction.ip() == address))
    }

    /// Displaces one of the instructions `choices`, all of one block, and returns what is added to it.
    pub fn displace(&mut self, listing: &Listing, choices: RangeInclusive<usize>) -> Result<&mut Additions, Reason> {
        let address = |index: usize| listing.instructions[index].ip();
        let chosen = match choices.clone().find(|&index| self.is_displaced(address(index))) {
            Some(index) => index,
            None => {
                let starts = choices.start().saturating_sub(LOOK_BACK)..=*choices.end();
                let windows = starts.filter_map(|start| {
                    let chosen = start.max(*choices.start());
                    Some((chosen, self.window(listing, start, chosen)?))
                });
                // A displaced call spoils the processor's prediction of its return. A jump that covers
                // a single instruction cannot be in the way of any branch.
                let cost =
                    |window: &[Instruction]| (window.iter().any(is_call), window[0].len() < JUMP_LENGTH, window.len());
                let (chosen, window) = windows.min_by_key(|(_, window)| cost(window)).ok_or(Reason::NoRoom)?;
                self.windows.insert(window[0].ip(), window.to_vec());
                chosen
            }
        };
        Ok(self.additions.entry(address(chosen)).or_default())
    }

    /// The shortest window from instruction `start` that holds instruction `needed` and has room for a jump.
    fn window<'a>(&self, listing: &'a Listing, start: usize, needed: usize) -> Option<&'a [Instruction]> {
        let mut ended = false;
        for (index, instruction) in listing.instructions.iter().enumerate().skip(start) {
            let uses_stack = is_call(instruction)
                && (instruction.memory_base() == Register::RSP || instruction.op0_register() == Register::RSP);
            let taken = self.is_displaced(instruction.ip()) || self.pinned.contains_key(&instruction.ip());
            let entered = index > start && listing.entered[index];
            if entered || taken || uses_stack || !movable(instruction) || (ended && !is_padding(instruction)) {
                return None;
            }
            ended |= !falls_through(instruction);
            if index >= needed && instruction.next_ip() - listing.instructions[start].ip() >= JUMP_LENGTH as u64 {
                return Some(&listing.instructions[start..=index]);
            }
        }
        None
    }

    /// Emits every probe, and the patches that lead to them.
    pub fn emit(&self, text: &Text, calls: &mut Calls, code: &mut Assembler) {
        for (&address, window) in &self.windows {
            code.patch(address, text.bytes_from(address), &[JUMP], code.offset());
            if self.has_syscall(address..window[window.len() - 1].next_ip(), &[Syscall::Lasting]) {
                code.keep_last_patch();
            }
            self.emit_window(text, window, calls, code);
        }
        for (address, branch) in &self.pinned {
            if let Some(Syscall::Cancellable) = self.additions.get(address).and_then(|it| it.syscall) {
                let bytes = text.bytes_of(branch);
                code.patch(*address, bytes, &bytes[..bytes.len() - 4], code.offset());
                syscalls::emit_cancellable(branch.near_branch64(), code);
            }
        }
    }

    /// Leads `branch`, which has a 32-bit displacement to `__syscall_cancel_arch`, to the agent instead.
    pub fn divert_cancellable(&mut self, branch: &Instruction) -> Result<(), Reason> {
        if self.is_displaced(branch.ip()) {
            return Err(Reason::NoRoom);
        }
        self.pin(branch);
        self.additions.entry(branch.ip()).or_default().syscall = Some(Syscall::Cancellable);
        Ok(())
    }

    /// Whether the code in `range` must run where it is: it is pinned, comes back on another stack, or outlasts clones.
    pub fn must_stay(&self, range: Range<u64>) -> bool {
        self.pinned.range(range.clone()).next().is_some()
            || self.has_syscall(range, &[Syscall::Cloning, Syscall::Lasting])
    }

    fn has_syscall(&self, range: Range<u64>, kinds: &[Syscall]) -> bool {
        self.additions.range(range).any(|(_, additions)| additions.syscall.is_some_and(|it| kinds.contains(&it)))
    }

    /// Drops the windows in `range`, whose clone has their additions.
    pub fn hand_over(&mut self, range: Range<u64>) {
        self.windows.extract_if(range, |_, _| true).for_each(drop);
    }

    /// Emits the progress points that count `instruction`.
    pub fn emit_counts(&self, instruction: &Instruction, code: &mut Assembler) {
        if let Some(additions) = self.additions.get(&instruction.ip()) {
            synchronising::emit(additions, code);
            additions.counters.iter().for_each(|&(_, counter)| emit_count(counter, code));
        }
    }

    /// Emits the hooked form of `instruction`, if it has one.
    pub fn emit_hooked(&self, instruction: &Instruction, code: &mut Assembler) -> bool {
        let syscall = self.additions.get(&instruction.ip()).and_then(|it| it.syscall);
        syscall.inspect(|&syscall| syscalls::emit(instruction, syscall, code)).is_some()
    }

    fn emit_window(&self, text: &Text, window: &[Instruction], calls: &mut Calls, code: &mut Assembler) {
        for instruction in window {
            code.origin(instruction.ip(), 0);
            self.emit_counts(instruction, code);
            match calls.emit_displaced(text, instruction, code) {
                Some(true) => continue,
                Some(false) => return,
                None => {}
            }
            if !self.emit_hooked(instruction, code) {
                if is_call(instruction) {
                    return code.copy_call_returning_to_module(instruction, text.bytes_of(instruction));
                }
                code.copy(instruction, text.bytes_of(instruction));
            }
            if !falls_through(instruction) {
                return;
            }
        }
        let next = window[window.len() - 1].next_ip();
        code.origin(next, 0);
        code.jump_to_module(next);
    }
}

/// Adds one to a progress counter in the thread's [`Visits`](layout::Visits), and changes nothing else.
pub fn emit_count(counter: u16, code: &mut Assembler) {
    code.preserving(true, |code, _| {
        code.emit(&[0x64, 0x48, 0x8b, 0x0c, 0x25]); // mov rcx, fs:[counters]
        code.emit_fixed_up(&[0; 4], FixupKind::ThreadCounters32, 0);
        code.emit(&[0xe3, 7, 0x48, 0xff, 0x81]); // jrcxz past; inc qword [rcx+counter]
        code.emit(&(8 * u32::from(counter)).to_le_bytes());
    });
}
