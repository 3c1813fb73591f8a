//! LLVM's text sample profile, which clang and rustc read.

use crate::by_line::{self, Dialect, Instance, Position};
use crate::subject::Subject;
use crate::{Error, Export, Format, Request, word};
use report::text::style::plain;

pub const FORMAT: Format = Format { name: "llvm-sample", purpose: "A sample profile for clang and rustc", make };

fn make(request: &Request) -> Result<Export, Error> {
    let subject = Subject::new(request)?;
    let mut text = String::new();
    for (symbol, function) in
        by_line::functions(&subject, &Dialect { discriminator, hoists_lines: false, direct_calls: true })?
    {
        text += &format!("{}:{}:{}\n", plain(&symbol), function.instructions, function.entries);
        write(&mut text, &function, 1);
    }
    // Build tools run the compiler in other folders.
    let file = word(&std::path::absolute(request.output).unwrap_or_else(|_| request.output.into()));
    // That flag takes what is absent to be cold, which only whole and exact counts can show.
    let accurate = if subject.is_complete() { " -fprofile-sample-accurate" } else { "" };
    let commands = vec![
        format!("clang -O2 -g -fprofile-sample-use={file}{accurate} ..."),
        format!("rustc -O -g -Cprofile-sample-use={file} ..."),
    ];
    Ok(subject.export(text.into(), commands))
}

/// LLVM packs a base discriminator and then a duplication factor. Each is a lone 1 bit for zero, or else takes 7 bits,
/// or 14 if the seventh is set.
fn discriminator(packed: u32) -> (u32, u64) {
    let split = |bits: u32| match bits {
        _ if bits & 1 == 1 => (0, bits >> 1),
        _ if bits & 0x40 == 0 => (bits >> 1 & 0x1f, bits >> 7),
        _ => (bits >> 2 & 0xfe0 | bits >> 1 & 0x1f, bits >> 14),
    };
    let (base, rest) = split(packed);
    (base, split(rest).0.max(1).into())
}

fn write(text: &mut String, instance: &Instance, depth: usize) {
    let start = |position: &Position| match position.discriminator {
        0 => format!("{:depth$}{}:", "", position.offset),
        discriminator => format!("{:depth$}{}.{discriminator}:", "", position.offset),
    };
    for (position, counts) in &instance.lines {
        let calls: String = counts.calls.iter().map(|(callee, count)| format!(" {}:{count}", plain(callee))).collect();
        *text += &format!("{} {}{calls}\n", start(position), counts.runs);
    }
    for ((position, symbol), callee) in &instance.inlined {
        *text += &format!("{} {}:{}\n", start(position), plain(symbol), callee.instructions);
        write(text, callee, depth + 1);
    }
}

#[test]
fn discriminators_are_unpacked() {
    // Base 3; no base and a factor of 4; base 33 and a factor of 2.
    assert_eq!([0, 6, 1 | 8 << 1, 0xc2 | 4 << 14].map(discriminator), [(0, 1), (3, 1), (0, 4), (33, 2)]);
}
