//! What `whyprof paths` costs, beside clang's `-fprofile-generate` and BOLT's instrumentation.
//!
//! `cargo bench --bench paths [-- PART...]`, where a part is `overhead`, `sampled`, `awkward`, `peers`, `rewrite` or
//! `cpython`.

#[path = "paths/sampled.rs"]
mod sampled;

use std::path::Path;
use std::process::Command;
use std::time::Instant;
use testkit::ratios::{Invocation, cost, ratios};
use testkit::{Folder, repository, require, succeed};

const WHYPROF: &str = env!("CARGO_BIN_EXE_whyprof");
const RUNS: usize = 5;
const CASES: usize = 7;
const PYTHON: &str = "/usr/bin/python3.11";

fn main() {
    let parts: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let all = [
        ("overhead", overhead as fn(&Folder)),
        ("sampled", sampled::run),
        ("awkward", sampled::awkward),
        ("peers", peers),
        ("rewrite", rewrite),
        ("cpython", cpython),
    ];
    for (name, part) in all {
        if parts.is_empty() || parts.iter().any(|named| named == name) {
            part(&Folder::default());
        }
    }
}

fn workload(name: &str) -> String {
    repository("benches/workloads").join(name).to_str().unwrap().into()
}

/// `command` in the folder, under whyprof with `flags` if there are any.
fn invocation(folder: &Folder, flags: &[&str], command: &[&str]) -> Invocation {
    let prefix = if flags.is_empty() { Vec::new() } else { [&[WHYPROF, "paths"], flags, &["--"]].concat() };
    Invocation::new([&prefix, command].concat())
        .folder(folder.path())
        .env("XDG_CACHE_HOME", folder.path().to_str().unwrap())
}

fn whyprof(folder: &Folder) -> Command {
    let mut command = Command::new(WHYPROF);
    command.arg("paths").current_dir(folder.path()).env("XDG_CACHE_HOME", folder.path());
    command
}

/// The name, the module and the command of each workload, which does its work so many `times`.
fn cases(times: usize) -> [(&'static str, &'static str, Vec<String>); CASES] {
    let [lua, python, perl] = ["mixed.lua", "mixed.py", "mixed.pl"].map(workload);
    let (sql, count) = (format!(".read {}", workload("index.sql")), times.to_string());
    let command = |first: &[&str], repeated: &[&str]| {
        [first, &repeated.repeat(times)].concat().into_iter().map(String::from).collect()
    };
    let zstd = |flags: &[&str], files| command(&[&["/usr/bin/zstd", "-13", "-c"], flags].concat(), files);
    [
        ("Lua", "lua5.4", command(&["lua5.4", &lua, &count], &[])),
        ("SQLite", "libsqlite3*", command(&["/usr/bin/sqlite3", ":memory:"], &["DROP TABLE IF EXISTS t", &sql])),
        ("CPython", "python3.11", command(&[PYTHON, &python, &count], &[])),
        ("Perl", "perl", command(&["perl", &perl, &count], &[])),
        ("xz", "liblzma*", command(&["/usr/bin/xz", "-3", "-c"], &[PYTHON])),
        ("zstd", "zstd", zstd(&[], &["/usr/bin/gdb", PYTHON])),
        ("zstd, 2 threads", "zstd", zstd(&["-T2", "-B1M"], &["/usr/bin/gdb", PYTHON, "/usr/bin/gdb"])),
    ]
}

/// Shows `visit` each workload, repeated so that it takes at least so many `seconds` alone.
fn each_case(seconds: f64, mut visit: impl FnMut(&str, &str, &[&str])) {
    require(&["lua5.4", "sqlite3", "python3.11", "perl", "zstd", "xz-utils", "gdb"]);
    for (index, (name, module, once)) in cases(1).into_iter().enumerate() {
        let times = (seconds * 1e9 / cost(1, Invocation::new(once))[0]) as usize + 1;
        visit(name, module, &cases(times)[index].2.iter().map(String::as_str).collect::<Vec<_>>());
    }
}

/// Debian's binaries as they ship, from whyprof's start to its end, with the rewrite cached.
fn overhead(folder: &Folder) {
    let mut sums = [0.0; 2];
    each_case(0.0, |name, module, command| {
        succeed(whyprof(folder).args(["--module", module, "-o", "out", "--"]).args(command));
        let sides = [&[][..], &["--module", module, "-o", "out", "--no-tune"], &["--module", module, "-o", "out"]];
        let found = ratios(RUNS, &sides.map(|flags| invocation(folder, flags, command)));
        println!("{name} ({:.2} s alone)\n  untuned: {}\n  tuned: {}", found[0].baseline_ns / 1e9, found[0], found[1]);
        sums = [0, 1].map(|side| sums[side] + found[side].wall.value / CASES as f64);
    });
    println!("Mean: untuned {:.3}x, tuned {:.3}x", sums[0], sums[1]);
}

/// The peers need a build of their own, so all sides run the same build of zstd's sources.
fn peers(folder: &Folder) {
    require(&["clang-22", "libclang-rt-22-dev", "bolt-22", "libbolt-22-dev", "gdb", "python3.11"]);
    let metadata =
        succeed(Command::new(env!("CARGO")).args(["metadata", "--format-version=1", "--filter-platform=host-tuple"]));
    let metadata: serde_json::Value = serde_json::from_slice(&metadata.stdout).unwrap();
    let package =
        metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "zstd-sys").unwrap();
    let library = Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("zstd/lib");
    let sources = ["common", "compress"].iter().flat_map(|part| std::fs::read_dir(library.join(part)).unwrap());
    let sources: Vec<_> =
        sources.map(|entry| entry.unwrap().path()).filter(|path| path.extension() == Some("c".as_ref())).collect();
    std::thread::scope(|scope| {
        for (name, flags) in [
            ("plain", "-Wl,--emit-relocs"),
            ("clang", "-fprofile-generate"),
            ("clang-sampled", "-fprofile-generate -mllvm -sampled-instrumentation"),
        ] {
            let mut clang = Command::new("clang-22");
            clang
                .args(flags.split(' '))
                .args(["-O2", "-pthread", "-o", name, &workload("compress.c"), "-I"])
                .arg(&library)
                .args(&sources);
            scope.spawn(move || succeed(clang.current_dir(folder.path())));
        }
    });
    let bolt = ["plain", "-instrument", "-instrumentation-file=bolt.fdata", "-o", "bolt"];
    succeed(Command::new("/usr/lib/llvm-22/bin/llvm-bolt").args(bolt).current_dir(folder.path()));
    for threads in ["1", "2"] {
        let sides: [(&[&str], &str); 6] = [
            (&[], "plain"),
            (&["-o", "out", "--no-tune"], "plain"),
            (&[], "clang"),
            (&[], "bolt"),
            (&["-o", "out", "--sample"], "plain"),
            (&[], "clang-sampled"),
        ];
        let side =
            |(flags, name)| invocation(folder, flags, &[folder.path().join(name).to_str().unwrap(), PYTHON, threads]);
        let found = ratios(RUNS, &sides.map(side));
        println!("zstd's library on {threads} threads ({:.2} s alone)", found[0].baseline_ns / 1e9);
        println!(
            "  whyprof paths, untuned: {}\n  clang -fprofile-generate: {}\n  llvm-bolt -instrument: {}",
            found[0], found[1], found[2]
        );
        println!("  whyprof paths --sample: {}\n  clang -sampled-instrumentation: {}", found[3], found[4]);
    }
}

/// A run that does next to nothing, with an empty cache and then a full one.
fn rewrite(folder: &Folder) {
    require(&["lua5.4", "python3.11", "gdb"]);
    for (program, flag) in [("/usr/bin/lua5.4", "-v"), (PYTHON, "-V"), ("/usr/bin/gdb", "-v"), (env!("CARGO"), "-V")] {
        let [first, cached] = [(); 2].map(|()| {
            let start = Instant::now();
            succeed(whyprof(folder).args(["-o", "out", "--", program, flag]));
            start.elapsed().as_secs_f64()
        });
        let megabytes = std::fs::metadata(program).unwrap().len() as f64 / 1e6;
        println!("{program} ({megabytes:.1} MB): {first:.3} s at first, {cached:.3} s cached");
    }
}

/// Part of CPython's own test suite, alone and under whyprof.
fn cpython(folder: &Folder) {
    require(&["libpython3.11-testsuite"]);
    let tests = "array ast bigmem binascii builtin bytes call class codecs collections compile complex coroutines \
        ctypes descr dict dis exceptions float format fstring functools gc generators grammar heapq int itertools \
        json list long marshal math memoryview mmap opcodes operator patma pickle posix range re scope set sort \
        struct syntax sys thread threading_local time traceback tuple types unicode userdict zlib";
    let tests: Vec<String> = tests.split_whitespace().map(|name| format!("test_{name}")).collect();
    let mut alone = Command::new("env");
    let mut profiled = whyprof(folder);
    let [alone, profiled] = [alone.current_dir(folder.path()), profiled.args(["-o", "out", "--"])].map(|command| {
        let said =
            String::from_utf8(command.args([PYTHON, "-m", "test"]).args(&tests).output().unwrap().stdout).unwrap();
        let summary = said.split_once("== Tests result").expect("the suite ran to its end").1;
        summary.lines().filter(|line| !line.starts_with("Total duration")).collect::<Vec<_>>().join("\n")
    });
    assert_eq!(alone, profiled);
    println!("Alone and under whyprof{alone}");
}
