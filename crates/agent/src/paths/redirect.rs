//! Finds the clone of the code at a live address.

use crate::link::Link;
use crate::process::modules;
use core::sync::atomic::{AtomicUsize, Ordering::*};
use layout::Stage;
use layout::crossing::{Arrival, Crossing};

/// How many targets of calls and jumps can be remembered.
pub const SLOTS: usize = 1 << 14;

/// Targets, each with where to go in its place or zero. Probing starts at the target over 16, and is linear.
/// A slot never changes its target, so a reader that is interrupted cannot mix two up.
pub static KNOWN: [[AtomicUsize; 2]; SLOTS] = [const { [const { AtomicUsize::new(0) }; 2] }; SLOTS];
static TAKEN: AtomicUsize = AtomicUsize::new(0);

/// Where in a clone to carry on, after such an `arrival` at `address`.
pub fn find(link: Link, arrival: Arrival, address: usize) -> Option<usize> {
    let changes = modules::changes();
    let (entry, module) = modules::holding(address)?;
    let (island, is_original) = (entry.island(), entry.text().contains(&address));
    let offset = Crossing::find(link.heap(module.crossings), arrival, address.wrapping_sub(entry.bias()) as u32)?;
    core::sync::atomic::fence(Acquire);
    // Another thread may have given the entry to a new module meanwhile.
    (is_original && !island.is_empty() && modules::changes() == changes).then(|| island.start + offset as usize)
}

/// Where to go in place of `target`. The answer is remembered while there is room.
pub fn learn(target: usize) -> usize {
    let link = Link::get().filter(|link| link.published.stage() != Stage::Over);
    let clone = link.and_then(|link| find(link, Arrival::Jumping, target)).unwrap_or(target);
    for [key, value] in (0..SLOTS).map(|step| &KNOWN[(target / 16 + step) % SLOTS]) {
        if key.load(Relaxed) == 0 {
            // Probing ends at an empty slot, so some must stay.
            if target == 0 || TAKEN.fetch_add(1, Relaxed) >= SLOTS * 3 / 4 {
                break;
            }
            let _ = key.compare_exchange(0, target, Relaxed, Relaxed);
        }
        if key.load(Relaxed) == target {
            value.store(clone, Relaxed);
            break;
        }
    }
    clone
}

/// Forgets every answer, because a module is going.
pub fn forget() {
    if TAKEN.load(Relaxed) != 0 {
        KNOWN.iter().filter(|[_, value]| value.load(Relaxed) != 0).for_each(|[_, value]| value.store(0, Relaxed));
    }
}
