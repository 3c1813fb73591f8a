//! Little's law without a clock of its own: the time that requests spend in flight, from two words.
//!
//! Each visit to a begin or an end point adds its [`stamp`] to that point's word. The difference of the two words
//! then holds both the number of requests in flight and the sum of the virtual times at which they began and ended.

const COUNT_BITS: u32 = 20;

/// What a visit at `virtual_ns` adds.
pub fn stamp(virtual_ns: u64) -> u64 {
    virtual_ns << COUNT_BITS | 1
}

/// How many more stamps the word `one` has than `other`, which may also be a plain count.
pub fn lead(one: u64, other: u64) -> i64 {
    (one.wrapping_sub(other) << (64 - COUNT_BITS)) as i64 >> (64 - COUNT_BITS)
}

/// The integral of the requests in flight over virtual time up to `virtual_ns`, plus a constant, wrapping.
pub fn in_flight(begins: u64, ends: u64, virtual_ns: u64) -> u64 {
    stamp(virtual_ns).wrapping_mul(lead(begins, ends) as u64).wrapping_sub(begins.wrapping_sub(ends))
}

/// The nanoseconds between two values of [`in_flight`] that are less than two hours of it apart.
pub fn between(earlier: u64, later: u64) -> u64 {
    (later.wrapping_sub(earlier) as i64 >> COUNT_BITS).max(0) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_requests_add_up_across_wraps() {
        let start = (1 << 44) - 150;
        let (mut begins, mut ends) = (u64::MAX - 1, u64::MAX - 1);
        let before = in_flight(begins, ends, start);
        begins = begins.wrapping_add(stamp(start + 100)).wrapping_add(stamp(start + 200));
        ends = ends.wrapping_add(stamp(start + 450));
        assert_eq!((lead(begins, ends), between(before, in_flight(begins, ends, start + 1000))), (1, 350 + 800));
    }
}
