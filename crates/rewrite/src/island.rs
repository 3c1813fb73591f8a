//! The result of rewriting one file.

use layout::crossing::Crossing;
use layout::island::{Exit, Fixup, Origin, Patch};

/// Generated code for one file, and all that the agent needs to install it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Island {
    /// Code, constants and call frame information, assembled as if the island and the module were both at zero.
    pub bytes: Vec<u8>,
    /// Where in `bytes` the `.eh_frame_hdr` is.
    pub eh_frame_hdr: u32,
    /// The places in `bytes` that depend on where things are loaded.
    pub fixups: Vec<Fixup>,
    /// What leads from the module into the island, sorted by address.
    pub patches: Vec<Patch>,
    /// The way back from the island's code to the module's.
    pub origins: Vec<Origin>,
    /// The ways into the island that need no patch.
    pub crossings: Vec<Crossing>,
    /// The ways out of its clones.
    pub exits: Vec<Exit>,
}

impl Island {
    /// Whether nothing leads into it, so that there is nothing to install.
    pub fn is_unused(&self) -> bool {
        self.patches.is_empty() && self.crossings.is_empty()
    }
}
