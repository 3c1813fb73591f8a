//! The stub of one import. Like the loader's lazy binding, it may change `r11` and the flags.
//!
//! It leaves the complement of the function's address in `r11`. By that, a probe at the function's entry knows that
//! the call has been counted.

use crate::x86_64::assembler::Assembler;
use crate::x86_64::probes::emit_count;
use binary::Import;
use layout::calls::{Block, Counter};
use layout::island::{FixupKind, Hook};
use std::mem::offset_of;

/// What a stub does with a call.
#[derive(Clone, Copy, Debug)]
pub enum Stub {
    /// Counts it in the thread's [`Block`], and has the agent time it when the countdown runs out.
    Profile {
        /// Its number in the block.
        site: u32,
        /// Whether the agent watches all other calls too.
        watch: bool,
    },
    /// Adds one to the progress counter with this number.
    Progress(u16),
}

/// An import that has a stub.
pub struct Target {
    slot: u64,
    stub: Stub,
    /// The PLT entry by which other modules' stubs reach this one.
    canonical: Option<u64>,
    /// What the slot holds until it is bound, and what `r11` must hold then.
    pub lazy_index: Option<(u64, u32)>,
}

/// Where in a block the slot of `site` is.
fn slot_offset(site: u32) -> u32 {
    (offset_of!(Block, counters) + site as usize * size_of::<Counter>()) as u32
}

/// Emits a short jump that is still to be landed, and returns its end.
pub fn jump_forward(opcode: u8, code: &mut Assembler) -> u32 {
    code.emit(&[opcode, 0]);
    code.offset()
}

pub const JZ: u8 = 0x74;
pub const JNZ: u8 = 0x75;
pub const JS: u8 = 0x78;

/// Loads the thread's block into `r11`, and returns the jump that is taken if there is none.
pub fn load_block(code: &mut Assembler) -> u32 {
    code.emit(&[0x64, 0x4c, 0x8b, 0x1c, 0x25]); // mov r11, fs:[counters]
    code.emit_fixed_up(&[0; 4], FixupKind::ThreadCounters32, 0);
    code.emit(&[0x4d, 0x85, 0xdb]); // test r11, r11
    jump_forward(JZ, code)
}

/// Puts `site`, with its flags, where the hooks want it.
pub fn store_site(site: u32, code: &mut Assembler) {
    code.emit(&[0x48, 0xc7, 0x44, 0x24, 0xf8]); // mov qword [rsp-8], site
    code.emit(&site.to_le_bytes());
}

impl Target {
    /// The progress counter that it adds to.
    pub fn counter(&self) -> Option<u16> {
        if let Stub::Progress(counter) = self.stub { Some(counter) } else { None }
    }

    pub fn new(import: &Import, stub: Stub) -> Self {
        Self { slot: import.slot.0, stub, canonical: import.canonical.map(|entry| entry.0), lazy_index: None }
    }

    /// Emits the stub, which stands for the instruction at `origin`, and returns where it is.
    pub fn emit(&self, origin: u64, code: &mut Assembler) -> u32 {
        // The usual way through lies in one cache line.
        code.emit(&vec![0xcc; (code.offset().next_multiple_of(64) - code.offset()) as usize]);
        let start = code.offset();
        code.origin(origin, 0);
        let counted = self.canonical.map(|entry| {
            code.emit(&[0x48, 0x89, 0x44, 0x24, 0xf8]); // mov [rsp-8], rax
            code.emit_to_module(&[0x48, 0x8d, 0x05], entry, &[]); // lea rax, [entry]
            code.emit(&[0x4c, 0x01, 0xd8, 0x48, 0xff, 0xc0]); // add rax, r11; inc rax
            code.emit(&[0x48, 0x8b, 0x44, 0x24, 0xf8]); // mov rax, [rsp-8]
            jump_forward(JZ, code)
        });
        let (site, watch) = match self.stub {
            Stub::Profile { site, watch } => (site, watch),
            Stub::Progress(counter) => {
                emit_count(counter, code);
                counted.into_iter().for_each(|jump| code.land_short_jump(jump));
                self.emit_jump(code);
                return start;
            }
        };
        let without_block = load_block(code);
        code.emit(&[0x49, 0xff, 0x83]); // inc qword [r11+count]
        code.emit(&slot_offset(site).to_le_bytes());
        code.emit(&[0x49, 0xff, 0x8b]); // dec qword [r11+countdown]
        code.emit(&(slot_offset(site) + offset_of!(Counter, countdown) as u32).to_le_bytes());
        let sampled = jump_forward(JS, code);
        if watch {
            self.emit_hook(site, Hook::WatchCall, code);
        }
        counted.into_iter().chain([without_block]).for_each(|jump| code.land_short_jump(jump));
        self.emit_jump(code);
        code.land_short_jump(sampled);
        self.emit_hook(site, Hook::TimeCall, code);
        start
    }

    fn emit_jump(&self, code: &mut Assembler) {
        code.emit_to_module(&[0x4c, 0x8b, 0x1d], self.slot, &[]); // mov r11, [slot]
        self.emit_mark(code);
        code.emit_to_module(&[0xff, 0x25], self.slot, &[]); // jmp [slot]
    }

    fn emit_hook(&self, site: u32, hook: Hook, code: &mut Assembler) {
        code.emit_to_module(&[0x4c, 0x8b, 0x1d], self.slot, &[]); // mov r11, [slot]
        code.emit(&[0x4c, 0x89, 0x5c, 0x24, 0xf0]); // mov [rsp-16], r11
        self.emit_mark(code);
        store_site(site, code);
        code.jump_to_hook(hook);
    }

    /// Turns the slot's content in `r11` into what the callee is to find there.
    fn emit_mark(&self, code: &mut Assembler) {
        if let Some((unbound, index)) = self.lazy_index {
            code.compare_r11_with_module(unbound);
            code.emit(&[JNZ, 7, 0x49, 0xc7, 0xc3]); // mov r11, ~index
            code.emit(&(!index).to_le_bytes());
        }
        code.emit(&[0x49, 0xf7, 0xd3]); // not r11
    }
}
