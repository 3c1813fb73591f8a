//! The tick by which the agent notices, without reading a clock, that a call took long.

use crate::session::locked;
use layout::{Published, Stage};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::time::Duration;

/// With the kernel's timer slack, ticks come a quarter of a millisecond apart.
const SLEEP: Duration = Duration::from_micros(200);
/// A call is kept if it goes on for this long after a tick.
const AFTER_TICK_NS: f64 = 100e3;

/// Ticks until `ended`, and keeps `floor_ns` at the length above which no call was missed.
pub fn run(published: &Published, ended: &AtomicBool, floor_ns: &Mutex<f64>) {
    let (settings, stopwatch) = (&published.calls, &published.stopwatch);
    crate::sys::scheduling::wake_promptly();
    let mut last = stopwatch.now();
    while !ended.load(Relaxed) {
        std::thread::sleep(SLEEP);
        let (tick, now) = (settings.tick.load(Relaxed) + 1, stopwatch.now());
        settings.tick_times[tick as usize % settings.tick_times.len()].set(now);
        settings.tick.store(tick, Release);
        if published.stage() == Stage::Measuring {
            let mut floor = locked(floor_ns);
            *floor = floor.max(now - last + AFTER_TICK_NS);
        }
        last = now;
    }
}
