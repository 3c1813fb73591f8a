//! The state of a virtual speed-up.
//!
//! A thread's life is cut into *segments* at the system calls with which it may wait or wake. A segment is known by
//! its *site*, a hash of the stack at the call that began it. From the samples, `record` works out what share of each
//! site's time belongs to the target and publishes that. So the agent never learns what the target is.

use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// One, as a share or a speed-up.
pub const WHOLE: u64 = 1 << 15;

const SLOTS: usize = 1 << 14;
const PROBES: usize = 16;
const SHARE_BITS: u64 = 0xffff;

/// What `record` asks of the threads.
#[repr(C)]
pub struct Experiment {
    /// The part of the target's time that is to vanish, out of [`WHOLE`].
    pub speedup: AtomicU64,
    /// [`Ledger::inserted_ns`] when the experiment began. Older debts are void.
    pub floor_ns: AtomicU64,
    /// Not zero while waits pass unseen, so that `record` can tell what seeing them costs.
    pub resting: AtomicU64,
    /// How long a turn of a loop around `pause` takes, in picoseconds.
    pub spin_ps: AtomicU64,
    /// An open-addressed table: the high bits of a [`Key`], and a share out of [`WHOLE`].
    shares: [AtomicU64; SLOTS],
}

/// Mixes `word` into `hash`.
pub fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word ^ 0x2545_f491_4f6c_dd1d) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

/// A class of segments whose share is published.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(u64);

impl Key {
    /// The classes of a segment's running time, from the narrowest to the widest: this thread at this site, any
    /// thread at this site, this thread anywhere.
    pub fn running(thread: u32, site: u64) -> [Self; 3] {
        [Self::new(site, thread.into()), Self::new(site, 0), Self::new(0, thread.into())]
    }

    /// The class of the time that the call at `site` waits for a timer or a device.
    pub fn waiting(site: u64) -> Self {
        Self::new(site, u64::MAX)
    }

    fn new(site: u64, qualifier: u64) -> Self {
        Self((mix(mix(0, site), qualifier) | 1 << 63) & !SHARE_BITS)
    }
}

impl Experiment {
    /// The slot that holds `key`, or the free one that would.
    fn slot(&self, key: Key) -> Option<(&AtomicU64, u64)> {
        let slots = (0..PROBES).map(|probe| &self.shares[((key.0 >> 16) as usize + probe) % SLOTS]);
        slots.map(|slot| (slot, slot.load(Relaxed))).find(|&(_, entry)| entry == 0 || entry & !SHARE_BITS == key.0)
    }

    /// The target's share of the first of `keys` that is published, out of [`WHOLE`].
    pub fn share(&self, keys: &[Key]) -> u64 {
        let mut entries = keys.iter().filter_map(|&key| self.slot(key)).map(|(_, entry)| entry);
        entries.find(|&entry| entry != 0).map_or(0, |entry| entry & SHARE_BITS)
    }

    /// Publishes a share out of [`WHOLE`]. A full table drops it, and a wider class stands in.
    pub fn publish(&self, key: Key, share: u64) {
        if let Some((slot, _)) = self.slot(key) {
            slot.store(key.0 | share.min(WHOLE), Relaxed);
        }
    }

    /// Withdraws every share.
    pub fn clear(&self) {
        self.shares.iter().for_each(|slot| slot.store(0, Relaxed));
    }
}

/// A count on a cache line of its own.
#[repr(C, align(64))]
pub struct Tally(pub AtomicU64);

/// What the threads of the process tree owe each other. Virtual time is real time minus `inserted_ns`.
#[repr(C)]
pub struct Ledger {
    /// The most real time that any thread has removed from its own clock. The others must remove as much.
    pub inserted_ns: Tally,
    /// The time that speed-ups removed, summed over threads.
    pub removed_ns: Tally,
    /// The most that any thread had removed when it last did something that may wake another.
    pub waker_ns: Tally,
    /// The same for the threads that spin, whose waking cannot be seen.
    pub spinner_ns: Tally,
    /// How often threads slept until a deadline, and not for a fixed time.
    pub deadlines: Tally,
    /// Per core, the time that threads removed while they held it.
    pub core_ns: [Tally; 1024],
    /// Counts threads.
    pub threads: AtomicU32,
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Threads that make no system calls all have the same small site, and small numbers of their own.
    #[test]
    fn threads_at_one_site_have_classes_of_their_own() {
        for (one, other) in (1..20).flat_map(|one| (1..one).map(move |other| (one, other))) {
            let ([own, shared, anywhere], theirs) = (Key::running(one, 1), Key::running(other, 1));
            assert!(shared == theirs[1] && !theirs.contains(&own) && !theirs.contains(&anywhere));
        }
    }
}
