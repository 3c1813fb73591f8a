//! A map from ranges of addresses to values.

use std::collections::BinaryHeap;
use std::ops::Range;

/// Disjoint ranges in order, each with a value.
pub(crate) struct Spans<T>(Vec<(Range<u64>, T)>);

impl<T: Copy + Ord> Spans<T> {
    /// Where ranges overlap, the greatest value holds.
    pub fn new(mut ranges: Vec<(Range<u64>, T)>) -> Self {
        ranges.sort_by_key(|(range, _)| range.start);
        let mut spans = Vec::with_capacity(ranges.len());
        let mut open: BinaryHeap<(T, u64)> = BinaryHeap::new();
        let mut at = 0;
        for next in ranges.into_iter().map(Some).chain([None]) {
            let limit = next.as_ref().map_or(u64::MAX, |(range, _)| range.start);
            while let Some(&(value, end)) = open.peek() {
                if at < end.min(limit) {
                    spans.push((at..end.min(limit), value));
                    at = end.min(limit);
                }
                if end > limit {
                    break;
                }
                open.pop();
            }
            at = limit;
            open.extend(next.map(|(range, value)| (value, range.end)));
        }
        Self(spans)
    }

    pub fn get(&self, address: u64) -> Option<T> {
        covering(&self.0, address, |(range, _)| range.clone()).map(|&(_, value)| value)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The last of the sorted `items` that starts at or before `address`, if its range reaches that far.
pub(crate) fn covering<T>(items: &[T], address: u64, range: impl Fn(&T) -> Range<u64>) -> Option<&T> {
    items[..items.partition_point(|item| range(item).start <= address)].last().filter(|item| address < range(item).end)
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::prelude::*;

    #[test]
    fn the_greatest_covering_value_holds() {
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..500 {
            let ranges: Vec<_> =
                (0..8).map(|value| (random.random_range(0..30)..random.random_range(0..30), value)).collect();
            let spans = Spans::new(ranges.clone());
            for address in 0..31 {
                let values = ranges.iter().filter(|(range, _)| range.contains(&address)).map(|&(_, value)| value);
                assert_eq!(spans.get(address), values.max(), "{ranges:?} at {address}");
            }
        }
    }
}
