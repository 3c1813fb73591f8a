//! Who the process tree talks to, by port. It shows load that comes from outside.

use core::sync::atomic::{AtomicI32, AtomicU32, Ordering::Relaxed};

/// Ports that are this far apart share a record.
const PORTS: usize = 8192;
/// A thread looks at one in so many of the datagrams that it receives.
pub const DATAGRAMS_PER_LOOK: u32 = 64;

/// What happened at one port.
#[repr(C)]
pub struct Port {
    /// Connections that were accepted there, less those that were made to it.
    pub accepted: AtomicI32,
    /// Datagrams that were seen to arrive there.
    pub datagrams: AtomicU32,
    /// Not zero if the tree itself has sent anything there.
    pub addressed: AtomicU32,
}

/// Unix sockets, whose names differ with who spells them, all count as port 0.
#[repr(C)]
pub struct Ports([Port; PORTS]);

impl Ports {
    /// The record of port `number`.
    pub fn at(&self, number: u16) -> &Port {
        &self.0[usize::from(number) % PORTS]
    }

    /// The connections from outside, and the ports at which datagrams kept arriving from there.
    pub fn outsiders(&self) -> u64 {
        let of = |port: &Port| {
            let streams = port.datagrams.load(Relaxed) > 1 && port.addressed.load(Relaxed) == 0;
            port.accepted.load(Relaxed).max(0) as u64 + u64::from(streams)
        };
        self.0.iter().map(of).sum()
    }
}
