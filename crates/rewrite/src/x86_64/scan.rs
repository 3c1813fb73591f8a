//! Finds byte patterns that are too frequent in machine code for `memchr` to be quick.

/// Shows `visit`, in order, each index of `bytes` whose byte and the next one are `wanted`.
/// A test without branches is compiled to vector instructions.
#[inline]
pub fn pairs(bytes: &[u8], wanted: impl Fn(u8, u8) -> bool, mut visit: impl FnMut(usize)) {
    // Multiplying by this gathers the low bits of eight bytes in the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let mut start = 0;
    while let Some(chunk) = bytes[start..].first_chunk::<65>() {
        let mut flags = [0u8; 64];
        (0..64).for_each(|at| flags[at] = wanted(chunk[at], chunk[at + 1]).into());
        let eights = flags.as_chunks().0.iter().map(|&eight| u64::from_le_bytes(eight).wrapping_mul(GATHER) >> 56);
        let mut found = eights.rev().fold(0, |found, eight| found << 8 | eight);
        while found != 0 {
            visit(start + found.trailing_zeros() as usize);
            found &= found - 1;
        }
        start += 64;
    }
    (start..bytes.len().saturating_sub(1)).filter(|&at| wanted(bytes[at], bytes[at + 1])).for_each(visit);
}

/// Rules out most addresses that are in none of some ranges, more quickly than a search.
pub struct Sieve(Vec<bool>);

impl Sieve {
    const CELLS: u64 = 1 << 16;
    const CELL_BYTES: u64 = 64;

    pub fn new(ranges: impl Iterator<Item = std::ops::Range<u64>>) -> Self {
        let mut cells = vec![false; Self::CELLS as usize];
        let touched =
            ranges.flat_map(|it| (it.start / Self::CELL_BYTES..=it.end / Self::CELL_BYTES).take(Self::CELLS as usize));
        touched.for_each(|cell| cells[(cell % Self::CELLS) as usize] = true);
        Self(cells)
    }

    #[inline]
    pub fn may_hold(&self, address: u64) -> bool {
        self.0[(address / Self::CELL_BYTES % Self::CELLS) as usize]
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_pair_is_found_at_every_length() {
        let bytes: Vec<u8> = (0..200u32).map(|at| (at * at % 7) as u8).collect();
        for length in 0..bytes.len() {
            let mut found = Vec::new();
            super::pairs(&bytes[..length], |one, next| one < next, |at| found.push(at));
            assert_eq!(found, (1..length).filter(|&at| bytes[at - 1] < bytes[at]).map(|at| at - 1).collect::<Vec<_>>());
        }
    }
}
