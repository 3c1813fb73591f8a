//! What the tests share.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use testkit::succeed;

pub const PLAIN: &str = "tests/programs/symbols/plain.c";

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
