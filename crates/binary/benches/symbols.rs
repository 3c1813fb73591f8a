//! Times unwind tables and symbol look-ups beside binutils and LLVM, on the files given or on two of Debian's.

use layout::FileAddress;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;
use testkit::{require, succeed};
use whyprof_binary::{Elf, Symbols};

const DEFAULT_FILES: [&str; 2] = ["/lib/x86_64-linux-gnu/libc.so.6", "/usr/lib/x86_64-linux-gnu/libasan.so.8"];
const RUNS: usize = 3;

fn main() {
    require(&["g++", "llvm", "libc6-dbg"]);
    let given: Vec<PathBuf> = std::env::args().skip(1).filter(|word| word != "--bench").map(resolve).collect();
    for file in if given.is_empty() { DEFAULT_FILES.map(Into::into).into() } else { given } {
        println!("{}", file.display());
        let rows = Elf::open(&file).unwrap().unwind_table().len();
        println!("  unwind table, {rows} rows: {:.1} ms", median_ms(|| Elf::open(&file).unwrap().unwind_table()));
        if symbols(&file).has_lines() {
            look_up(&file, 1);
            look_up(&file, 1000);
            search(&file);
        }
    }
}

/// The peers would take `/proc/self/exe` for themselves.
fn resolve(file: String) -> PathBuf {
    std::fs::canonicalize(&file).expect(&file)
}

fn symbols(file: &Path) -> Symbols {
    Symbols::new(Arc::new(Elf::open(file).unwrap()))
}

fn median_ms<T>(mut work: impl FnMut() -> T) -> f64 {
    let mut times = [(); RUNS].map(|()| {
        let start = Instant::now();
        let _kept_until_timed = black_box(work());
        start.elapsed().as_secs_f64() * 1e3
    });
    times.sort_by(f64::total_cmp);
    times[RUNS / 2]
}

/// The middles of `count` evenly spaced functions.
fn addresses(symbols: &Symbols, count: usize) -> Vec<FileAddress> {
    let functions = symbols.functions();
    let ranges = (0..count).map(|index| &functions[(2 * index + 1) * functions.len() / (2 * count)].range);
    ranges.map(|range| FileAddress(range.start.0.midpoint(range.end.0))).collect()
}

fn look_up(file: &Path, count: usize) {
    let addresses = addresses(&symbols(file), count);
    let ours = median_ms(|| {
        let symbols = symbols(file);
        (addresses.iter().map(|&address| symbols.frames(address)).collect::<Vec<_>>(), symbols)
    });
    print!("  frames at {count} addresses, from opening the file: {ours:.1} ms");
    for peer in ["llvm-symbolizer", "addr2line"] {
        let mut command = Command::new(peer);
        command.args(["-C", "-i", "-f", "-e"]).arg(file).args(addresses.iter().map(|it| format!("{:#x}", it.0)));
        let theirs = median_ms(|| succeed(&mut command));
        print!("; {peer} {theirs:.0} ms ({:.1}x)", theirs / ours);
    }
    println!();
}

fn search(file: &Path) {
    let known = symbols(file);
    let line = addresses(&known, 9).into_iter().find_map(|address| known.frames(address).pop()?.line).unwrap();
    let time = median_ms(|| symbols(file).find_line(&line.file, line.number));
    println!("  the code of {}:{}, from opening the file: {time:.1} ms", line.file, line.number);
}
