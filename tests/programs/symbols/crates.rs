// Tests find lines by the comments that end them.
use std::hint::black_box;

mod kitchen {
    #[inline(always)]
    pub fn chop(n: u64) -> u64 {
        std::hint::black_box(n) ^ 0x55 // leaf
    }

    #[inline(never)]
    pub fn cook(rounds: u64) -> u64 {
        let mut total = 0u64;
        for round in 0..rounds {
            total = total.wrapping_add(chop(round)); // calls leaf
        }
        total
    }
}

fn main() {
    println!("{}", kitchen::cook(black_box(10)));
}
