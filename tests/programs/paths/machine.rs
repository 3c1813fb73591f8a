//! Matches, iterators, trait objects and panics. It prints a checksum.

use std::collections::BTreeMap;
use std::hint::black_box;

#[derive(Debug)]
enum Token {
    Number(u32),
    Word(String),
    Plus,
    Times,
    Open,
    Close,
}

#[inline(never)]
fn token(word: &str) -> Token {
    match word {
        "+" => Token::Plus,
        "*" => Token::Times,
        "(" => Token::Open,
        ")" => Token::Close,
        _ => word.parse().map_or_else(|_| Token::Word(word.to_uppercase()), Token::Number),
    }
}

#[inline(never)]
fn value(token: Token, depth: &mut u32) -> u32 {
    match token {
        Token::Number(number) => 1000 / (number % 17),
        Token::Word(word) => word.bytes().map(u32::from).sum(),
        Token::Plus => format!("{token:?}").len() as u32,
        Token::Times => *depth * 3,
        Token::Open => std::mem::replace(depth, *depth + 1),
        Token::Close => depth.checked_sub(1).unwrap_or(7),
    }
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let mut seen = BTreeMap::<u32, u32>::new();
    for round in 0..200u32 {
        let text = format!("( {round} + wörd{} ) * {}", round % 7, round * 31);
        let sum = std::panic::catch_unwind(|| {
            let mut depth = 0;
            let tokens: Box<dyn Iterator<Item = Token>> = black_box(Box::new(text.split(' ').map(token)));
            tokens.map(|token| value(token, &mut depth)).sum::<u32>()
        });
        *seen.entry(sum.unwrap_or(0) % 64).or_default() += 1;
    }
    let mut counts: Vec<_> = seen.into_iter().collect();
    counts.sort_by_key(|&(sum, count)| (count, sum));
    println!("{counts:?}");
}
