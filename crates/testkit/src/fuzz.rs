//! Seeded mutation tests, which are quick unless `WHYPROF_FUZZ` asks for more.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// So many failures are enough to work on.
const MOST_FAILURES: usize = 10;

/// Calls `round` with the seeds from 0 to `rounds`, times `WHYPROF_FUZZ`, or with `WHYPROF_SEED` alone.
/// Fails at the end, naming the seeds with which it panicked.
#[track_caller]
pub fn fuzz(rounds: u64, mut round: impl FnMut(u64)) {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let seeds = number("WHYPROF_SEED").map_or(0..rounds * number("WHYPROF_FUZZ").unwrap_or(1), |seed| seed..seed + 1);
    let failing = seeds.filter(|&seed| catch_unwind(AssertUnwindSafe(|| round(seed))).is_err());
    let failed: Vec<u64> = failing.take(MOST_FAILURES).collect();
    assert!(failed.is_empty(), "repeat a failure with WHYPROF_SEED set to one of {failed:?}");
}
