//! Generated code, and how it is tied to the module that it instruments.
//!
//! An island is a block of generated code with its own call frame information. It is made once per file and serves
//! every process: the agent copies it to within 2 GiB of the module, applies its [`Fixup`]s, and then writes its
//! [`Patch`]es over the module's code, before any of that code has run.

use crate::Location;
use core::sync::atomic::{AtomicU64, AtomicUsize, Ordering::*};

/// An entry point of the agent that generated code may call.
///
/// Each is called with the stack pointer moved past the red zone, at any alignment, and preserves the flags and every
/// register that it does not name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Hook {
    /// Offers the agent a system call, with the registers as the `syscall` instruction takes them.
    /// If the agent made the call, `rcx` is zero and `rax` holds the result. Otherwise `rcx` is not zero, `rax` is
    /// unchanged and the caller makes the call. Clobbers `r11`.
    Syscall,
    /// Follows a `clone`, `clone3`, `fork` or `vfork` that the caller made, in both parent and child, with the result
    /// in `rax`. Clobbers `rcx` and `r11`.
    Cloned,
    /// Stands in for glibc's `__syscall_cancel_arch` (2.41 and later), whose `syscall` instruction must stay where it
    /// is. It is jumped to, with that function's arguments and return address, and its address in `r11`.
    CancellableSyscall,
    /// Times a call. It is jumped to in place of a function, with the [site](crate::calls) at `rsp - 8` and the
    /// function's address at `rsp - 16`. It clobbers the flags, and `r11` on the way back.
    TimeCall,
    /// As `TimeCall`, but only notices whether the call lasts longer than a tick.
    WatchCall,
    /// Says that the word at `rax` is about to be counted up. If that is a timed [`Counter`](crate::Counter), the agent
    /// stamps the visit.
    Visit,
    /// Takes a path that made the [countdown](crate::pacing) negative. `rcx` says how far its counter is from the
    /// thread's base. It clobbers the flags.
    RecordPath,
    /// Says, by clearing the zero flag, that a timed burst goes on. A [lane](crate::pacing::LANES) has run out.
    /// It clobbers the other flags.
    CheckBurst,
    /// Looks at a call through a pointer. Its target and then its [site](crate::targets::site) were pushed before.
    RecordTarget,
    /// Replaces the address that was pushed before the call with that of its clone, if it has one. It clobbers the flags.
    Redirect,
    /// As `TimeCall`, for a work item with its [site](crate::work::site). It clobbers only the flags.
    WorkCall,
}

/// What a [`Fixup`] adds to the bytes that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum FixupKind {
    /// 32 bits: the module's load bias minus the island's address. The island is assembled as if both were zero.
    ToModule32,
    /// 64 bits: the module's load bias.
    Module64,
    /// 64 bits: the address of the [`Hook`] numbered `argument`.
    Hook64,
    /// 64 bits: the address of the progress counter numbered `argument`.
    Counter64,
    /// 32 bits: how far from the thread pointer the address of the thread's counter memory is kept.
    ThreadCounters32,
    /// 32 bits: the island's address minus the module's load bias.
    FromModule32,
    /// 64 bits: the island's address.
    Island64,
    /// 32 bits: how far from the thread pointer the thread counts its `pause` instructions.
    Spins32,
}

/// A place in an island that depends on where things were loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Fixup {
    /// From the start of the island. It need not be aligned.
    pub offset: u32,
    /// See [`FixupKind`].
    pub argument: u16,
    /// What to add.
    pub kind: FixupKind,
    /// Zero. It keeps the record free of padding.
    pub reserved: u8,
}

/// Bytes to write over a module's code: exactly one instruction, which leads into the island.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Patch {
    /// The file address of the first byte.
    pub address: u32,
    /// How many of `new` and `old` count.
    pub length: u16,
    /// Where in `new` the 32-bit displacement is. The agent adds the island's address minus the load bias.
    /// A short jump to another patch has none, and names bytes past its `length`.
    pub displacement_at: u8,
    /// Not zero if it cannot be taken out again while threads run.
    pub stays: u8,
    /// What to write.
    pub new: [u8; 12],
    /// What the file holds there. If memory differs (a breakpoint, another tool), the patch is left out.
    pub old: [u8; 12],
}

/// The patches that are to be taken out of running programs again. The list only grows.
#[repr(C)]
pub struct Withdrawals {
    count: AtomicUsize,
    patches: [AtomicU64; 1 << 14],
}

impl Withdrawals {
    /// Adds the patch at `location`, unless the list is full. Only one thread may.
    pub fn add(&self, location: Location) {
        let count = self.count.load(Relaxed);
        if let Some(place) = self.patches.get(count) {
            place.store(location.0, Relaxed);
            self.count.store(count + 1, Release);
        }
    }

    /// The one that was added after `index` others.
    pub fn get(&self, index: usize) -> Option<Location> {
        let place = self.patches.get(index).filter(|_| index < self.count.load(Acquire))?;
        Some(Location(place.load(Relaxed)))
    }
}

/// An instruction of a clone that a jump to the original may replace, once the module's patches are out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Exit {
    /// From the start of the island.
    pub offset: u32,
    /// The file address at which to go on.
    pub address: u32,
}

/// Maps island code back to the module. An island's origins are sorted by `start`; each holds until the next starts.
///
/// Code in that range behaves, to a stack walk, as the module's instruction at `address` would with `pushed` more
/// bytes on the stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Origin {
    /// From the start of the island.
    pub start: u32,
    /// A file address in the module.
    pub address: u32,
    /// How far the generated code has lowered the stack pointer.
    pub pushed: u32,
}

impl Origin {
    /// The origin of the island's code at `offset`.
    pub fn find(origins: &[Origin], offset: u32) -> Option<Origin> {
        origins.get(origins.partition_point(|origin| origin.start <= offset).checked_sub(1)?).copied()
    }
}
