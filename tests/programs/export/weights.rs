//! A branch that goes one way nine times in ten.

use std::hint::black_box;

#[inline(never)]
fn often(i: u32) {
    black_box(i);
}

#[inline(never)]
fn seldom(i: u32) {
    black_box([i, i]);
}

#[inline(never)]
fn choose(i: u32) {
    if i % 10 >= 1 {
        often(i);
    } else {
        seldom(i);
    }
    black_box(i);
}

fn main() {
    (0..black_box(10_000)).for_each(choose);
}
