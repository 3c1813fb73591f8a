//! What each thread keeps when only some of its paths are counted.

use crate::bursts::Bursts;
use crate::paths::COUNTER_BYTES;

/// Where a thread's [`Pacing`] is, from its [base](crate::paths).
pub const PACING: i32 = -(COUNTER_BYTES as i32) - 256;
/// Where [`Pacing::left`] is.
pub const LEFT: i32 = PACING + core::mem::offset_of!(Pacing, left) as i32;
/// Where the word is that holds, during a timed burst, what each lane was last set to. Otherwise it is zero.
pub const GATE: i32 = PACING - 8;

/// A countdown is spread over this many words, and each place in the code takes from one of them. With one word, each
/// path would wait for the store of the path before, which takes about as long as a path.
pub const LANES: usize = 8;

/// Where the word of this lane is.
pub fn lane(index: usize) -> i32 {
    PACING + 8 * (index % LANES) as i32
}

/// The first counters tally the spot checks of counted bursts, each at its path's counter modulo this.
pub const SPOT_CHECKS: usize = 4091;
/// The counter of bursts.
pub const BURSTS: usize = SPOT_CHECKS;
/// The counter of timed bursts that were in the original code when they ended.
pub const STRAYED: usize = SPOT_CHECKS + 1;
/// The counter of the nanoseconds that timed bursts were meant to last.
pub const BURST_NS: usize = SPOT_CHECKS + 2;
/// The counter of the paths that began in timed bursts, in any clone.
pub const GATES: usize = SPOT_CHECKS + 3;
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
    /// Each path takes one off a lane, and one that makes that negative is looked at.
    /// Their sum is how many paths pass before the next one that has a [`Turn`].
    pub lanes: [i64; LANES],
    /// Each path that is looked at takes one off. Unless that makes it negative, the path is simply recorded.
    pub left: i64,
    /// How many paths of the burst are recorded once `left` has run out.
    recorded: u64,
    /// If the next path to be looked at is a spot check, how many paths it is from the next burst.
    to_burst: u64,
    lot: u64,
    /// What the lanes were last set to.
    given: [i64; LANES],
    /// Of late, the share of the paths that each lane has had.
    shares: [f32; LANES],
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
    /// Deals with a path that made [`left`](Self::left) negative. It has no turn if only its own lane ran out.
    pub fn turn(&mut self, bursts: Bursts) -> Option<Turn> {
        self.left = 0;
        if let rest @ 0.. = self.lanes.into_iter().fold(0, i64::wrapping_add) {
            self.learn();
            self.spread(rest);
            return None;
        }
        if self.to_burst != 0 {
            let rest = core::mem::take(&mut self.to_burst) - 1;
            self.spread(rest as i64);
            return Some(Turn::SpotCheck);
        }
        let turn = if self.recorded == 0 { Turn::First } else { Turn::Later };
        let next = bursts.after(self.recorded);
        if next.recorded != 0 {
            self.recorded = bursts.burst() - 1;
            (self.lanes, self.left) = ([0; LANES], (self.recorded - next.recorded) as i64);
        } else {
            let before = draw(&mut self.lot, next.countdown as u64);
            (self.recorded, self.to_burst) = (0, next.countdown as u64 - before);
            self.spread(before as i64);
        }
        Some(turn)
    }

    fn learn(&mut self) {
        let used: [f32; LANES] = core::array::from_fn(|lane| self.given[lane].wrapping_sub(self.lanes[lane]) as f32);
        let all = used.iter().sum::<f32>().max(1.0);
        let trust = if all < 64.0 { 0.125 } else { 0.5 };
        self.shares.iter_mut().zip(used).for_each(|(share, used)| *share += trust * (used / all - *share));
    }

    /// Shares `paths` out so that the lanes run out at about the same time. The one that just did gets extra.
    fn spread(&mut self, paths: i64) {
        let spent = (0..LANES).min_by_key(|&lane| self.lanes[lane]).unwrap_or(0);
        let part = |share: f32| if share > 0.0 { 0.8 * share + 0.1 / LANES as f32 } else { 0.0 };
        self.lanes = self.shares.map(|share| (paths as f32 * part(share)) as i64);
        self.lanes[spent % LANES] += self.lanes.into_iter().fold(paths, i64::wrapping_sub);
        self.given = self.lanes;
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
        let cases = [(1, 1), (2, 1), (3, 2), (1009, 1), (1009, 1008), (65536, 200), (65537, 3)];
        for ((period, burst), lanes) in cases.into_iter().flat_map(|case| [(case, 1), (case, LANES as u64)]) {
            let (bursts, mut pacing) = (Bursts::new(period, burst).unwrap(), Pacing::default());
            let (mut checks, mut idle_turns, mut lot) = (0, 0, 1);
            for event in 0..20 * period {
                let busy = 1 + draw(&mut lot, lanes);
                let lane = &mut pacing.lanes[draw(&mut lot, busy) as usize];
                *lane -= 1;
                let looked_at = *lane < 0;
                pacing.left -= i64::from(looked_at);
                let turn = looked_at.then(|| if pacing.left < 0 { pacing.turn(bursts) } else { Some(Turn::Later) });
                idle_turns += u64::from(turn == Some(None));
                match (event % period, turn.flatten()) {
                    (0, turn) => assert_eq!(turn, Some(Turn::First)),
                    (place, turn) if place < burst => assert_eq!(turn, Some(Turn::Later)),
                    (_, turn) => checks += turn.inspect(|&turn| assert_eq!(turn, Turn::SpotCheck)).iter().count(),
                }
            }
            assert_eq!(checks, if burst < period { 20 } else { 0 }, "{bursts:?}");
            assert!(idle_turns <= if lanes == 1 { 0 } else { 20 * 30 }, "{idle_turns} at {bursts:?}");
        }
    }
}
