//! A toy video encoder whose hottest line is not its bottleneck.
//!
//! For each frame, one thread mixes the sound while another renders and packs the picture. Mixing takes the most
//! time, so an ordinary profiler points there. But the picture is finished last, so only speeding that up helps.

use std::hint::black_box;
use std::sync::Barrier;
use std::time::{Duration, Instant};

const RUN_TIME: Duration = Duration::from_secs(6);
const PRIME: u64 = 0x0100_0000_01b3;

#[inline(never)]
fn mix_sound(samples: u64) -> u64 {
    (0..samples).fold(1, |mixed, sample| (mixed ^ sample).wrapping_mul(PRIME)) // the hottest
}

#[inline(never)]
fn render_picture(pixels: u64) -> u64 {
    (0..pixels).fold(2, |picture, pixel| (picture ^ pixel).wrapping_mul(PRIME)) // the bottleneck
}

#[inline(never)]
fn pack_picture(blocks: u64) -> u64 {
    (0..blocks).fold(3, |packed, block| (packed ^ block).wrapping_mul(PRIME))
}

fn main() {
    static FRAME_DONE: Barrier = Barrier::new(2);
    std::thread::spawn(|| {
        loop {
            black_box(mix_sound(black_box(1_100_000)));
            FRAME_DONE.wait();
        }
    });
    let (start, mut frames) = (Instant::now(), 0);
    while start.elapsed() < RUN_TIME {
        black_box(render_picture(black_box(1_000_000)));
        black_box(pack_picture(black_box(500_000)));
        FRAME_DONE.wait();
        coz::progress!("frame");
        frames += 1;
    }
    println!("Encoded {frames} frames.");
}
