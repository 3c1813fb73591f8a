//! A program of the kind in `tests/programs/truth`, for runtimes that need Cargo.
//!
//! `MODE=rayon`: many small jobs (line A) are shared out by work stealing, and a serial step (line B) follows.
//! `MODE=tokio`: a task (line A) feeds a slower one (line B) through a bounded channel, and awaits each answer.

use rayon::prelude::*;
use std::hint::black_box;
use std::time::Instant;
use tokio::sync::mpsc::channel;

const PRIME: u64 = 0x0100_0000_01b3;

fn setting(name: &str, otherwise: f64) -> f64 {
    std::env::var(name).map_or(otherwise, |value| value.parse().unwrap())
}

#[inline(never)]
fn first(turns: u64) -> u64 {
    (0..turns).fold(1, |hash, turn| (hash ^ turn).wrapping_mul(PRIME)) // LINE_A
}

#[inline(never)]
fn second(turns: u64) -> u64 {
    (0..turns).fold(2, |hash, turn| (hash ^ turn).wrapping_mul(PRIME)) // LINE_B
}

fn main() {
    let turns = |us: f64, cut| (us * 700.0 * (1.0 - setting(cut, 0.0) / 100.0)) as u64;
    let (a, b) = (turns(100.0, "CUT_A"), turns(600.0, "CUT_B"));
    let (began, seconds, mut operations) = (Instant::now(), setting("SECS", 1.0), 0.0);
    let mut goes_on = move || {
        coz::progress!("op");
        operations += 1.0;
        let elapsed = began.elapsed().as_secs_f64();
        if elapsed >= seconds {
            println!("{:.0}", elapsed * 1e9 / operations);
        }
        elapsed < seconds
    };
    if std::env::var("MODE").is_ok_and(|mode| mode == "rayon") {
        return rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap().install(|| {
            while goes_on() {
                black_box((0..16).into_par_iter().map(|_| first(black_box(a))).max());
                black_box(second(black_box(b)));
            }
        });
    }
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).build().unwrap();
    let ((ask, mut asked), (answer, mut answered)) = (channel(1), channel(1));
    runtime
        .spawn(async move { while asked.recv().await.is_some() && answer.send(second(black_box(b))).await.is_ok() {} });
    let client = async move {
        while goes_on() && ask.send(first(black_box(4 * a))).await.is_ok() && answered.recv().await.is_some() {}
    };
    runtime.block_on(runtime.spawn(client)).unwrap();
}
