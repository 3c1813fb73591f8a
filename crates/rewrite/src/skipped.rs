//! What was left alone, and why.

use layout::FileAddress;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(remote = "FileAddress")]
struct Address(u64);

/// Code that was not instrumented, because that could not be shown to be safe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[error("{:#x}: {reason}", address.0)]
pub struct Skipped {
    /// The instruction or function.
    #[serde(with = "Address")]
    pub address: FileAddress,
    /// Why.
    pub reason: Reason,
}

/// Why code was left alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum Reason {
    /// No FDE covers the address.
    #[error("it is in no function that has call frame information")]
    NoFunction,
    /// The function does not decode from start to end.
    #[error("its function holds data or unknown instructions")]
    Undecodable,
    /// The address is inside an instruction.
    #[error("it is not the start of an instruction")]
    InsideInstruction,
    /// Control may arrive at places that are not known.
    #[error("its function has an indirect jump whose targets are unknown")]
    UnknownTargets,
    /// Branch targets, return addresses or other probes are too close on both sides.
    #[error("there is no room for a jump between the branch targets around it")]
    NoRoom,
    /// Patches hold 32-bit addresses and displacements.
    #[error("it lies above the first 2 GiB of its file's addresses")]
    TooFar,
    /// The path sum's place is reckoned from the frame's, and landing pads come from the exception table.
    #[error("its call frame information or exception table is unusual")]
    OddFrame,
    /// A copy would not behave as the original does.
    #[error("it depends on where its own code is, or on registers that calls do not usually keep")]
    OddLinkage,
    /// `loop`, `jrcxz`, `xbegin` and the like.
    #[error("it has an instruction that cannot be moved")]
    Unmovable,
    /// See [`layout::paths::COUNTER_BYTES`].
    #[error("the other functions have taken all the counters")]
    NoCounters,
    /// The kernel guards the sequence only at its own address.
    #[error("its function holds a restartable sequence")]
    Restartable,
}
