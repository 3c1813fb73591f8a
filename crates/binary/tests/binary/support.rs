//! What the tests share.

use layout::FileAddress;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use testkit::{repository, succeed};
use whyprof_binary::{Elf, Frame, Line, Symbols};

pub const PLAIN: &str = "tests/programs/symbols/plain.c";
pub const NAMES: &str = "tests/programs/symbols/names.cc";
pub const CRATES: &str = "tests/programs/symbols/crates.rs";

/// The standard output of `tool ARGUMENTS FILE`.
pub fn run(tool: &str, arguments: &[&str], file: &Path) -> String {
    String::from_utf8(succeed(Command::new(tool).args(arguments).arg(file)).stdout).unwrap()
}

pub fn hex(text: &str) -> u64 {
    u64::from_str_radix(text, 16).unwrap()
}

/// The code of the first function whose symbol starts with `name`, according to `nm`.
pub fn code_of(program: &Path, name: &str) -> Range<u64> {
    let listing = run("nm", &["--print-size", "--demangle"], program);
    let mut symbols = listing.lines().map(|line| line.splitn(4, ' ').collect::<Vec<_>>());
    let is_it = |fields: &Vec<&str>| fields.len() == 4 && "tTwW".contains(fields[2]) && fields[3].starts_with(name);
    let fields = symbols.find(is_it).unwrap_or_else(|| panic!("no {name} in {listing}"));
    hex(fields[0])..hex(fields[0]) + hex(fields[1])
}

pub fn system_library(name: &str) -> PathBuf {
    Path::new("/lib/x86_64-linux-gnu").join(name)
}

pub fn symbols(program: &Path) -> Symbols {
    Symbols::new(Arc::new(Elf::open(program).unwrap()))
}

/// The line of `source` that ends in the comment `mark`.
pub fn line(source: &str, mark: &str) -> Line {
    let file = repository(source).to_str().unwrap().to_owned();
    let index = std::fs::read_to_string(&file).unwrap().lines().position(|line| line.ends_with(&format!("// {mark}")));
    Line { file: file.into(), number: index.unwrap() as u32 + 1 }
}

/// The frames at each byte of `code`.
pub fn stacks(symbols: &Symbols, code: Range<u64>) -> Vec<Vec<Frame>> {
    code.map(|address| symbols.frames(FileAddress(address))).collect()
}

/// Checks that `symbols` know all of [`PLAIN`], whose function `spin` is at `code`.
#[track_caller]
pub fn assert_complete(symbols: &Symbols, code: Range<u64>) {
    let expected = [("leaf", "leaf"), ("middle", "calls leaf"), ("spin", "calls middle")]
        .map(|(function, mark)| Frame { function: function.into(), line: Some(line(PLAIN, mark)) });
    let stacks = stacks(symbols, code);
    assert!(stacks.contains(&expected.to_vec()), "{stacks:#?}");
    assert!(symbols.has_lines());
    assert_eq!(symbols.main_file(), Some(line(PLAIN, "leaf").file.to_string()));
    assert_eq!(symbols.problems(), [""; 0]);
}
