//! Sets the fine clock that `record` and the agents share.

use layout::stopwatch::Stopwatch;
use layout::x86_64::cycles;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// Long enough to know the rate to one part in ten thousand.
const CALIBRATION: Duration = Duration::from_micros(400);

/// The system's clock and the cycle counter at one moment. A try that was interrupted loses to the others.
fn moment() -> (Instant, u64) {
    let tries = [(); 8].map(|()| (cycles(), Instant::now(), cycles()));
    let closest = tries.into_iter().min_by_key(|&(before, _, after)| after.wrapping_sub(before));
    closest.map(|(before, instant, after)| (instant, before.midpoint(after))).expect("there were tries")
}

/// Starts `stopwatch` at about zero, and measures its rate and step.
pub fn start(stopwatch: &Stopwatch) {
    let (began, origin) = moment();
    // Some processors advance the counter in steps of many cycles. Then readings are few distinct distances apart.
    let mut distances = std::collections::BTreeSet::new();
    for spins in (0..256).cycle().take_while(|_| began.elapsed() < CALIBRATION) {
        let before = cycles();
        (0..spins).for_each(|spin| _ = std::hint::black_box(spin));
        distances.insert(cycles().wrapping_sub(before));
    }
    let mut gaps: Vec<u64> = distances.iter().zip(distances.iter().skip(1)).map(|(low, high)| high - low).collect();
    // The longer distances are interruptions, and too rare to lie next to each other.
    gaps.truncate(4);
    let (ended, end) = moment();
    let cycle_ns = (ended - began).as_nanos() as f64 / end.wrapping_sub(origin).max(1) as f64;
    stopwatch.origin.store(origin, Relaxed);
    stopwatch.cycle_ns.set(cycle_ns);
    gaps.sort_unstable();
    stopwatch.step_ns.set((gaps.get(gaps.len() / 2).copied().unwrap_or(1) as f64 * cycle_ns).clamp(1.0, 100.0));
}
