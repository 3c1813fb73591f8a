//! Where calls through pointers lead. They are sampled, in every kind of path profile.
//!
//! Each such call is a *site*, with a [`Site`] in each thread's own memory. The first calls from a site are all looked
//! at, and later ones ever more seldom, each standing for those since the one before.

use crate::pacing::draw;
use crate::paths::{BELOW, COUNTER_BYTES};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Where the word is from which a thread draws the calls to look at.
pub const LOT: isize = crate::pacing::GATE as isize - 8;

const ENTRIES: usize = 1 << 16;
/// A pair that finds no room among this many entries is lost.
const PROBES: usize = 128;

/// Where the word of site `index` is, from a thread's [base](crate::paths). A module has no more sites than path
/// counters, and its first site has the index of its first counter.
pub fn site(index: usize) -> isize {
    8 * index as isize - BELOW as isize
}

/// The inverse of [`site`].
pub fn index_of(site: isize) -> u32 {
    ((site as usize).wrapping_add(BELOW) % COUNTER_BYTES / 8) as u32
}

/// One thread's place among the calls from one site. Zeroes are a valid first state.
#[derive(Clone, Copy, Default)]
pub struct Site(pub u64);

impl Site {
    /// Deals with a call that made the low 32 bits negative. Returns how many calls it stands for.
    pub fn turn(&mut self, lot: &mut u64) -> u64 {
        const LOOKS_PER_DOUBLING: u64 = 16;
        const DOUBLINGS: u64 = 10;
        let (skipped, looks) = (self.0 >> 32 & 0xffff, ((self.0 >> 48) + 1).min(LOOKS_PER_DOUBLING * DOUBLINGS));
        let skip = draw(lot, 1 << (looks / LOOKS_PER_DOUBLING));
        self.0 = looks << 48 | skip << 32 | skip;
        skipped + 1
    }
}

/// How many calls each site has made to each target, in all threads.
#[repr(C)]
pub struct Targets {
    /// A site's index and a target, or zero, and a count.
    entries: [[AtomicU64; 2]; ENTRIES],
    /// Not zero if some calls found no room.
    pub overflowed: AtomicU64,
}

impl Targets {
    /// Adds `calls` from `site`, whose index is not zero, to a file address in its module, or to zero for any other.
    pub fn add(&self, site: u32, target: u32, calls: u64) {
        let key = u64::from(site) << 32 | u64::from(target);
        let first = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize;
        let is_ours = |[found, _]: &&[AtomicU64; 2]| match found.load(Relaxed) {
            0 => found.compare_exchange(0, key, Relaxed, Relaxed).map_or_else(|taken| taken == key, |_| true),
            taken => taken == key,
        };
        match (first..first + PROBES).map(|at| &self.entries[at % ENTRIES]).find(is_ours) {
            Some([_, count]) => _ = count.fetch_add(calls, Relaxed),
            None => self.overflowed.store(1, Relaxed),
        }
    }

    /// Each site, target and count so far, in no order.
    pub fn all(&self) -> impl Iterator<Item = (u32, u32, u64)> {
        let entries = self.entries.iter().map(|[key, count]| (key.load(Relaxed), count.load(Relaxed)));
        entries.filter(|&(_, count)| count != 0).map(|(key, count)| ((key >> 32) as u32, key as u32, count))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_looks_stand_for_nearly_all_calls_and_no_rhythm_misleads_them() {
        let (mut site, mut lot, mut looks, mut calls) = (Site::default(), 1, 0, [0; 4]);
        for call in 0..4_000_000 {
            match site.0 as u32 {
                0 => {
                    calls[call % 4] += site.turn(&mut lot);
                    looks += 1;
                }
                _ => site.0 -= 1,
            }
        }
        assert!(looks < 10_000 && calls.iter().sum::<u64>() > 4_000_000 - 1024, "{looks} {calls:?}");
        assert!(calls.iter().all(|calls| calls.abs_diff(1_000_000) < 80_000), "{calls:?}");
    }
}
