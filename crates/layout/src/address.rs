//! Addresses that mean the same in every process.

/// An address as the ELF file states it, before the module is loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct FileAddress(pub u64);

/// A place in the code of any process: the number that `record` gave the module, and a file address in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Location(pub u64);

impl Location {
    /// Code outside every known module, such as a JIT's.
    pub const UNKNOWN: Self = Self(0);

    /// Modules are numbered from 1.
    pub fn new(module: u32, address: u32) -> Self {
        Self(u64::from(module) << 32 | u64::from(address))
    }

    /// The module's number.
    pub fn module(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// The address in the module's file.
    pub fn address(self) -> FileAddress {
        FileAddress(self.0 & u64::from(u32::MAX))
    }
}
