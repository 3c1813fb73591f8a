//! The centre of a symmetric distribution of any shape, from ranks.

use super::Interval;
use statrs::distribution::{ContinuousCDF, Normal};

/// Above this many values the normal curve stands in for the distribution of the rank sum. It errs to the wide side.
const EXACT_UP_TO: usize = 50;

/// The median of the averages of all pairs of `values` (Hodges and Lehmann, 1963). There must be a value.
pub fn typical(values: &[f64]) -> f64 {
    Averages::of(values).median()
}

impl Interval {
    /// [`typical`], with the centres that Wilcoxon's signed-rank test does not reject.
    /// It is nearly as tight as the mean's under normal noise, and far tighter under heavy tails.
    /// With too few values for ranks to reach `confidence`, this is [`Interval::of_mean`] at two thirds of the risk,
    /// which leaves room for values that fall in two clusters.
    pub fn of_typical(values: &[f64], confidence: f64) -> Option<Self> {
        let Some(rank) = critical_sum(values.len(), (1.0 - confidence) / 2.0) else {
            return Self::of_mean(values, 1.0 - (1.0 - confidence) * 2.0 / 3.0);
        };
        let averages = Averages::of(values);
        Some(Self { value: averages.median(), low: averages.nth(rank), high: averages.nth(averages.len() - 1 - rank) })
    }
}

/// The largest `w` with P(rank sum ≤ `w`) ≤ `tail`, when each of the ranks `1..=count` is in the sum by a coin's toss.
fn critical_sum(count: usize, tail: f64) -> Option<usize> {
    let n = count as f64;
    if count > EXACT_UP_TO {
        let spread = (n * (n + 1.0) * (2.0 * n + 1.0) / 24.0).sqrt();
        let sum = n * (n + 1.0) / 4.0 + Normal::standard().inverse_cdf(tail) * spread - 0.5;
        return (sum >= 0.0).then_some(sum as usize);
    }
    let mut ways = vec![0u64; count * (count + 1) / 4 + 1];
    ways[0] = 1;
    for rank in 1..=count {
        for sum in (rank..ways.len()).rev() {
            ways[sum] += ways[sum - rank];
        }
    }
    let (allowed, mut seen) = (tail * n.exp2(), 0);
    let within = ways.iter().take_while(|&&ways| {
        seen += ways;
        seen as f64 <= allowed
    });
    within.count().checked_sub(1)
}

/// The averages of all pairs, each value with itself too. There are n²/2, so they are counted and never listed.
struct Averages {
    sorted_halves: Vec<f64>,
}

impl Averages {
    fn of(values: &[f64]) -> Self {
        let mut sorted_halves: Vec<f64> = values.iter().map(|value| value / 2.0).collect();
        sorted_halves.sort_unstable_by(f64::total_cmp);
        Self { sorted_halves }
    }

    fn len(&self) -> usize {
        self.sorted_halves.len() * (self.sorted_halves.len() + 1) / 2
    }

    fn median(&self) -> f64 {
        self.nth((self.len() - 1) / 2).midpoint(self.nth(self.len() / 2))
    }

    /// Bisects, with both bounds always on averages that exist.
    fn nth(&self, rank: usize) -> f64 {
        let halves = &self.sorted_halves;
        let (mut low, mut high) = (2.0 * halves[0], 2.0 * halves[halves.len() - 1]);
        while low < high {
            let pivot = low.midpoint(high).min(high.next_down());
            let (mut count, mut below, mut above, mut end) = (0, low, high, halves.len());
            for (start, half) in halves.iter().enumerate() {
                while end > start && half + halves[end - 1] > pivot {
                    end -= 1;
                }
                if end > start {
                    count += end - start;
                    below = below.max(half + halves[end - 1]);
                }
                if let Some(next) = halves.get(end.max(start)) {
                    above = above.min(half + next);
                }
            }
            if count > rank { high = below } else { low = above }
        }
        low
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    #[test]
    fn critical_sums_match_the_published_table() {
        assert_eq!([5, 6, 10, 20, 30].map(|n| critical_sum(n, 0.025)), [None, Some(0), Some(8), Some(52), Some(137)]);
    }

    #[test]
    fn counting_agrees_with_listing() {
        let mut random = StdRng::seed_from_u64(1);
        for count in 1..30 {
            let values: Vec<f64> = (0..count).map(|_| f64::from(random.random_range(-9..9)) / 7.0).collect();
            let with_later = |first: usize| values[first..].iter().map(|other| (values[first] + other) / 2.0).collect();
            let mut listed = (0..count).map(with_later).collect::<Vec<Vec<f64>>>().concat();
            listed.sort_by(f64::total_cmp);
            let averages = Averages::of(&values);
            assert_eq!((0..averages.len()).map(|rank| averages.nth(rank)).collect::<Vec<_>>(), listed);
        }
    }
}
