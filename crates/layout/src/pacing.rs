//! What each thread keeps when only some of its paths are counted.

use crate::bursts::Bursts;
use crate::paths::COUNTER_BYTES;

/// Where a thread's [`Pacing`] is, from its [base](crate::paths).
pub const PACING: i32 = -(COUNTER_BYTES as i32) - 64;
/// Where [`Pacing::countdown`] is.
pub const COUNTDOWN: i32 = PACING;
/// Where [`Pacing::left`] is.
pub const LEFT: i32 = PACING + 8;
/// Where the word is that is not zero during a timed burst.
pub const GATE: i32 = PACING - 8;

/// The first counters tally the spot checks of counted bursts, each at its path's counter modulo this.
pub const SPOT_CHECKS: usize = 4093;
/// The counter of bursts.
pub const BURSTS: usize = SPOT_CHECKS;
/// The counter of timed bursts that were in the original code when they ended.
pub const STRAYED: usize = SPOT_CHECKS + 1;
/// The counter of the first module's first path.
pub const FIRST_PATH: usize = 4096;

/// Where counter `index` is, from a thread's base.
pub fn counter(index: usize) -> isize {
    8 * index as isize - COUNTER_BYTES as isize
}

/// A thread's place among counted bursts. Zeroes are a valid first state.
///
/// One path of each gap, drawn by lot, is a *spot check*. Spot checks cannot beat against a loop, so they show
/// whether the bursts do.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Pacing {
    /// Each path takes one off, and one that makes it negative is looked at.
    pub countdown: i64,
    /// Each path that is looked at takes one off. Unless that makes it negative, the path is simply recorded.
    pub left: i64,
    /// How many paths of the burst are recorded once `left` has run out.
    recorded: u64,
    /// If the next path to be looked at is a spot check, how many paths it is from the next burst.
    to_burst: u64,
    lot: u64,
}

/// What a path is to the sampler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// The first of a burst.
    First,
    /// A later one.
    Later,
    /// See [`Pacing`].
    SpotCheck,
}

impl Pacing {
    /// Deals with a path that made [`left`](Self::left) negative.
    pub fn turn(&mut self, bursts: Bursts) -> Turn {
        self.left = 0;
        if self.to_burst != 0 {
            self.countdown = (core::mem::take(&mut self.to_burst) - 1) as i64;
            return Turn::SpotCheck;
        }
        let turn = if self.recorded == 0 { Turn::First } else { Turn::Later };
        let next = bursts.after(self.recorded);
        (self.countdown, self.recorded) = (0, 0);
        if next.recorded != 0 {
            self.recorded = bursts.burst() - 1;
            self.left = (self.recorded - next.recorded) as i64;
        } else {
            let before = draw(&mut self.lot, next.countdown as u64);
            (self.countdown, self.to_burst) = (before as i64, next.countdown as u64 - before);
        }
        turn
    }
}

/// The next number below `bound`, or zero, from the linear congruential generator of Knuth's MMIX.
pub fn draw(state: &mut u64, bound: u64) -> u64 {
    *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
    ((u128::from(*state) * u128::from(bound)) >> 64) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_period_has_its_burst_and_one_spot_check() {
        for (period, burst) in [(1, 1), (2, 1), (3, 2), (1009, 1), (1009, 1008), (65536, 200), (65537, 3)] {
            let (bursts, mut pacing, mut checks) = (Bursts::new(period, burst).unwrap(), Pacing::default(), 0);
            for event in 0..5 * period {
                pacing.countdown -= 1;
                pacing.left -= i64::from(pacing.countdown < 0);
                let turn =
                    (pacing.countdown < 0).then(|| if pacing.left < 0 { pacing.turn(bursts) } else { Turn::Later });
                match event % period {
                    0 => assert_eq!(turn, Some(Turn::First)),
                    place if place < burst => assert_eq!(turn, Some(Turn::Later)),
                    _ => checks += turn.inspect(|&turn| assert_eq!(turn, Turn::SpotCheck)).iter().count(),
                }
            }
            assert_eq!(checks, if burst < period { 5 } else { 0 }, "{bursts:?}");
        }
    }
}
