//! Addresses that mean the same in every process.

/// An address as the ELF file states it, before the module is loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct FileAddress(pub u64);
