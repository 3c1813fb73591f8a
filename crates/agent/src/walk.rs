//! The stack walker. It follows the flat tables of call frame information, and never faults.

use crate::link::Link;
use crate::process::modules;
use crate::sys;
use core::cell::Cell;
use layout::Location;
use layout::island::Origin;
use layout::x86_64::PAGE;
use layout::x86_64::unwind::{Cfa, Registers, Row};

/// A frame that is larger than this is taken for a jump to another stack.
const LARGEST_GAP: u64 = 64 * PAGE;

/// What is known of one address.
#[derive(Clone, Copy)]
struct Step {
    pc: u64,
    location: Location,
    row: Row,
    /// In an island, how far the stack pointer was lowered.
    pushed: u32,
}

/// What a thread remembers from walk to walk. Zeroes are a valid first state.
/// A walk must not interrupt another on the same walker.
pub struct Walker {
    steps: [Cell<Step>; 256],
    module_changes: Cell<usize>,
    /// The pages around the stack pointer that were found readable.
    readable: Cell<(u64, u64)>,
}

/// The number of the agent's own module, whose frames are left out.
fn agent_number() -> u32 {
    modules::holding(agent_number as *const () as usize).map_or(u32::MAX, |(_, module)| module.number)
}

/// Stands for a frame of the agent.
const AGENT: Location = Location(u64::MAX);

impl Walker {
    /// Gives `visit` the program's frames from `now` outwards, at most `limit` of them.
    /// Returns whether there were frames of the agent among them.
    #[inline]
    pub fn walk(&self, link: Link, mut now: Registers, limit: usize, mut visit: impl FnMut(Location)) -> bool {
        self.forget_if_stale();
        let (mut depth, mut met_agent) = (0, false);
        for _ in 0..limit + 16 {
            let step = self.step(link, now.pc);
            if step.location == AGENT {
                met_agent = true;
            } else {
                visit(step.location);
                depth += 1;
            }
            now.sp = now.sp.wrapping_add(step.pushed.into());
            match step.row.caller(now, |address| self.read(address)) {
                Some(caller) if depth < limit && caller.pc != 0 => now = caller,
                _ => break,
            }
        }
        met_agent
    }

    /// Gives `visit` the place and the value of each return address from `now` outwards. Returns whether the walk
    /// came to a proper end: the thread's first frame, a signal's frame, or `limit`.
    pub fn return_addresses(
        &self,
        link: Link,
        mut now: Registers,
        limit: usize,
        mut visit: impl FnMut(u64, u64),
    ) -> bool {
        self.forget_if_stale();
        for _ in 0..limit {
            let step = self.step(link, now.pc);
            if matches!(step.row.cfa, Cfa::Outermost | Cfa::Signal) {
                break;
            }
            now.sp = now.sp.wrapping_add(step.pushed.into());
            let Some(caller) = step.row.caller(now, |address| self.read(address)) else { return false };
            visit(caller.sp - 8, caller.pc + 1);
            now = caller;
        }
        true
    }

    #[inline]
    fn forget_if_stale(&self) {
        if self.module_changes.replace(modules::changes()) != modules::changes() {
            self.steps.iter().for_each(|step| step.set(Step { pc: 0, ..step.get() }));
        }
    }

    #[inline]
    fn step(&self, link: Link, pc: u64) -> Step {
        let cached = &self.steps[(pc ^ pc >> 8) as usize % self.steps.len()];
        if cached.get().pc != pc {
            cached.set(look_up(link, pc));
        }
        cached.get()
    }

    #[inline]
    fn read(&self, address: u64) -> Option<u64> {
        let (start, end) = self.readable.get();
        if !address.is_multiple_of(8) || !(start..end).contains(&address) && !self.probe(address) {
            return None;
        }
        // SAFETY: the kernel said that the page can be read, and it is part of the stack that the thread is using.
        Some(unsafe { (address as *const u64).read_volatile() })
    }

    /// Asks the kernel whether `address` can be read, and remembers the answer.
    #[cold]
    fn probe(&self, address: u64) -> bool {
        let (start, end) = self.readable.get();
        let page = address & !(PAGE - 1);
        if !sys::is_readable(page) {
            return false;
        }
        let gap = if page < start { page + PAGE..start } else { end..page };
        let joins = gap.end - gap.start <= LARGEST_GAP && gap.step_by(PAGE as usize).all(sys::is_readable);
        self.readable.set(if joins { (start.min(page), end.max(page + PAGE)) } else { (page, page + PAGE) });
        true
    }
}

#[cold]
fn look_up(link: Link, pc: u64) -> Step {
    let unknown = Step { pc, location: Location::UNKNOWN, row: Row { cfa: Cfa::Unknown, ..Row::default() }, pushed: 0 };
    let Some((entry, module)) = modules::holding(pc as usize) else { return unknown };
    let origin = if entry.island().contains(&(pc as usize)) {
        Origin::find(link.heap(module.origins), (pc as usize - entry.island().start) as u32)
    } else {
        Some(Origin { address: (pc as usize - entry.bias()) as u32, ..Origin::default() })
    };
    origin.map_or(unknown, |Origin { address, pushed, .. }| {
        let location = if module.number == agent_number() { AGENT } else { Location::new(module.number, address) };
        Step { pc, location, row: Row::find(link.heap(module.rows), address), pushed }
    })
}
