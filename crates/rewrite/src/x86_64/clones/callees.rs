//! Where calls lead, and which of them do not simply return.

use super::super::text::{Text, direct_target};
use binary::{Import, Pointer, Pointers};
use iced_x86::{Code, Decoder, DecoderOptions, Instruction};
use layout::FileAddress;
use std::ops::Range;

/// How a function comes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Returns {
    Once,
    Never,
    /// Perhaps again, when the frame's path sum has moved on.
    Twice,
    /// Once, but it reads its return address, or acts for the module that holds that.
    ToItsCaller,
}

/// Where a call or a tail call leads.
#[derive(Clone, Copy, Debug)]
pub enum Callee<'a> {
    Local(u64),
    /// Through the GOT entry at `slot`. `bare` says that a PLT stub on the way does nothing but jump through it.
    Import {
        slot: u64,
        name: &'a str,
        defined: Option<u64>,
        bare: bool,
    },
    Unknown,
}

/// Resolves calls in one module.
pub struct Callees<'a> {
    text: &'a Text<'a>,
    pub pointers: Pointers<'a>,
    plt: Vec<Range<FileAddress>>,
}

impl<'a> Callees<'a> {
    pub fn new(text: &'a Text<'a>) -> Self {
        let plt = text.elf.linkage_tables().map(|(start, code)| start..FileAddress(start.0 + code.len() as u64));
        Self { text, pointers: Pointers::new(text.elf), plt: plt.collect() }
    }

    pub fn is_stub(&self, address: u64) -> bool {
        self.plt.iter().any(|range| range.contains(&FileAddress(address)))
    }

    /// Where `branch` leads.
    pub fn of(&self, branch: &Instruction) -> Callee<'a> {
        match direct_target(branch) {
            Some(target) if self.is_stub(target) => self.of_stub(target),
            Some(target) => Callee::Local(target),
            None if branch.is_ip_rel_memory_operand() => self.in_slot(branch.ip_rel_memory_address(), false, true),
            None => Callee::Unknown,
        }
    }

    fn of_stub(&self, stub: u64) -> Callee<'a> {
        let decoder = Decoder::with_ip(64, self.text.bytes_from(stub), stub, DecoderOptions::NONE);
        let instructions = decoder.into_iter().filter(|instruction| instruction.code() != Code::Endbr64);
        match instructions
            .take(2)
            .enumerate()
            .find(|(_, it)| it.code() == Code::Jmp_rm64 && it.is_ip_rel_memory_operand())
        {
            Some((position, jump)) => self.in_slot(jump.ip_rel_memory_address(), true, position == 0),
            None => Callee::Unknown,
        }
    }

    /// What the word at `slot` points to. Unless it is known to be `in_got`, the program may have changed it.
    pub fn in_slot(&self, slot: u64, in_got: bool, bare: bool) -> Callee<'a> {
        match self.pointers.at(FileAddress(slot)) {
            _ if !in_got && !self.pointers.is_constant(FileAddress(slot)) => Callee::Unknown,
            Some(Pointer::Symbol(Import { name, own, .. })) => {
                Callee::Import { slot, name, defined: own.map(|it| it.0), bare }
            }
            Some(Pointer::Local(target)) if !in_got && self.text.range_of(target.0).is_some() => {
                Callee::Local(target.0)
            }
            _ => Callee::Unknown,
        }
    }
}

impl Callee<'_> {
    /// What its name says, if it is a function of the C or C++ runtime.
    pub fn returns(&self) -> Returns {
        let Callee::Import { name, .. } = *self else { return Returns::Once };
        match name {
            "setjmp" | "_setjmp" | "sigsetjmp" | "__sigsetjmp" | "getcontext" | "fork" | "vfork" => Returns::Twice,
            "dlopen" | "dlmopen" | "dlsym" | "dlvsym" => Returns::ToItsCaller,
            "exit"
            | "_exit"
            | "_Exit"
            | "quick_exit"
            | "abort"
            | "pthread_exit"
            | "thrd_exit"
            | "__libc_start_main"
            | "longjmp"
            | "_longjmp"
            | "siglongjmp"
            | "__longjmp_chk"
            | "__stack_chk_fail"
            | "__chk_fail"
            | "__assert_fail"
            | "_Unwind_Resume"
            | "__cxa_throw"
            | "__cxa_rethrow"
            | "__cxa_bad_cast"
            | "__cxa_bad_typeid"
            | "__cxa_throw_bad_array_new_length"
            | "__cxa_call_unexpected"
            | "_ZSt9terminatev" => Returns::Never,
            // std::__throw_length_error and its kind.
            name if name
                .strip_prefix("_ZSt")
                .and_then(|rest| rest.get(2..))
                .is_some_and(|it| it.starts_with("__throw_")) =>
            {
                Returns::Never
            }
            _ => Returns::Once,
        }
    }
}
