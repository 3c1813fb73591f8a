//! The burst sampler: of every `period` events, the first `burst` are recorded.
//!
//! The fast path of any mode is one countdown. It starts at zero, each event takes one off, and an event that makes
//! it negative is recorded. [`Bursts::after`] then says what to set it to.

use core::fmt;

/// Exactly `burst` consecutive events of every `period`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bursts {
    period: u64,
    burst: u64,
}

/// Why two numbers are no [`Bursts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invalid {
    /// The period is zero.
    NoPeriod,
    /// The burst is zero.
    NoBurst,
    /// The burst is longer than the period.
    BurstTooLong,
    /// The period does not fit a signed countdown.
    PeriodTooLong,
}

impl fmt::Display for Invalid {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::NoPeriod => "--period 0 holds no event. Give 1 or more",
            Self::NoBurst => "--burst 0 would record nothing. Give 1 or more",
            Self::BurstTooLong => "--burst is longer than --period. To record everything, make them equal",
            Self::PeriodTooLong => "--period must be below 2^63",
        })
    }
}

impl core::error::Error for Invalid {}

/// What follows a recorded event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Next {
    /// How many events of the present burst have been recorded. Zero means that it has just ended.
    pub recorded: u64,
    /// How many events pass before the next is recorded.
    pub countdown: i64,
}

impl Bursts {
    /// Checks the two numbers.
    pub fn new(period: u64, burst: u64) -> Result<Self, Invalid> {
        match () {
            _ if period == 0 => Err(Invalid::NoPeriod),
            _ if burst == 0 => Err(Invalid::NoBurst),
            _ if burst > period => Err(Invalid::BurstTooLong),
            _ if period > i64::MAX as u64 => Err(Invalid::PeriodTooLong),
            _ => Ok(Self { period, burst }),
        }
    }

    /// Events from the start of one burst to the start of the next.
    pub fn period(self) -> u64 {
        self.period
    }

    /// Events in a burst.
    pub fn burst(self) -> u64 {
        self.burst
    }

    /// How many events each recorded one stands for.
    pub fn weight(self) -> f64 {
        self.period as f64 / self.burst as f64
    }

    /// What follows an event that was recorded after `recorded` others of its burst.
    pub fn after(self, recorded: u64) -> Next {
        match recorded.saturating_add(1) {
            recorded if recorded < self.burst => Next { recorded, countdown: 0 },
            _ => Next { recorded: 0, countdown: (self.period - self.burst) as i64 },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_the_first_events_of_each_period_are_recorded() {
        let edges = [(1, 1), (2, 1), (2, 2), (1009, 1), (1009, 1008), (65535, 200), (65536, 200), (65537, 65536)];
        for (period, burst) in edges {
            let bursts = Bursts::new(period, burst).unwrap();
            let mut next = Next { recorded: 0, countdown: 0 };
            for event in 0..3 * period + 2 {
                next.countdown -= 1;
                assert_eq!(next.countdown < 0, event % period < burst, "event {event} of {bursts:?}");
                if next.countdown < 0 {
                    next = bursts.after(next.recorded);
                }
            }
        }
    }

    #[test]
    fn senseless_numbers_are_refused() {
        let refusals = [(0, 0), (5, 0), (5, 6), (1 << 63, 1)].map(|(period, burst)| Bursts::new(period, burst).err());
        let expected = [Invalid::NoPeriod, Invalid::NoBurst, Invalid::BurstTooLong, Invalid::PeriodTooLong];
        assert_eq!(refusals, expected.map(Some));
    }
}
