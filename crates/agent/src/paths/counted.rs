//! Counted bursts: the turns that the clones and the fast hook leave to [`Pacing`].

use super::tally;
use crate::link::Link;
use crate::x86_64::calls::with_own_arithmetic;
use crate::x86_64::paths::{load, store};
use core::sync::atomic::Ordering::Relaxed;
use layout::bursts::Bursts;
use layout::pacing::{BURSTS, PACING, Pacing, SPOT_CHECKS, Turn, counter};
use layout::paths::COUNTER_BYTES;

type Words = [u64; size_of::<Pacing>() / 8];

fn place(word: usize) -> isize {
    PACING as isize + 8 * word as isize
}

/// Makes `pacing` the calling thread's.
pub fn set(pacing: Pacing) {
    // SAFETY: it is made of numbers, with no padding.
    let words = unsafe { core::mem::transmute::<Pacing, Words>(pacing) };
    words.into_iter().enumerate().for_each(|(word, value)| store(place(word), value));
}

/// Takes the turn of the path whose counter is `offset` bytes from the thread's base.
pub fn take_turn(offset: isize) {
    let Some(link) = Link::for_counting() else { return };
    let [period, burst] = link.published.path_bursts.each_ref().map(|number| number.load(Relaxed));
    let Ok(bursts) = Bursts::new(period, burst) else { return };
    // SAFETY: any words are a `Pacing`.
    let mut pacing = unsafe { core::mem::transmute::<Words, Pacing>(core::array::from_fn(|word| load(place(word)))) };
    let mut turn = None;
    with_own_arithmetic(|| turn = pacing.turn(bursts));
    set(pacing);
    let Some(turn) = turn else { return };
    if turn == Turn::First {
        tally(counter(BURSTS), 1);
    }
    let index = (offset as usize).wrapping_add(COUNTER_BYTES) / 8;
    tally(if turn == Turn::SpotCheck { counter(index % SPOT_CHECKS) } else { offset }, 1);
}
