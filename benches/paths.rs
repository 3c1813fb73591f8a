//! What `whyprof paths` costs, beside clang's `-fprofile-generate` and BOLT's instrumentation.
//!
//! `cargo bench --bench paths [-- PART...]`, where a part is `overhead`, `sampled`, `peers`, `rewrite` or `cpython`.

#[path = "paths/sampled.rs"]
mod sampled;

use std::path::Path;
use std::process::Command;
use std::time::Instant;
use testkit::ratios::{Invocation, ratios};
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

/// Shows `visit` the name, the module and the command of each workload.
fn each_case(mut visit: impl FnMut(&str, &str, &[&str])) {
    require(&["lua5.4", "sqlite3", "python3.11", "perl", "zstd", "xz-utils", "gdb"]);
    let [lua, python, perl] = ["mixed.lua", "mixed.py", "mixed.pl"].map(workload);
    let sql = format!(".read {}", workload("index.sql"));
    let cases: [(&str, &str, &[&str]); CASES] = [
        ("Lua", "lua5.4", &["lua5.4", &lua]),
        ("SQLite", "libsqlite3*", &["/usr/bin/sqlite3", ":memory:", &sql]),
        ("CPython", "python3.11", &[PYTHON, &python]),
        ("Perl", "perl", &["perl", &perl]),
        ("xz", "liblzma*", &["/usr/bin/xz", "-3", "-c", PYTHON]),
        ("zstd", "zstd", &["/usr/bin/zstd", "-13", "-c", "/usr/bin/gdb", PYTHON]),
        (
            "zstd, 2 threads",
            "zstd",
            &["/usr/bin/zstd", "-13", "-T2", "-B1M", "-c", "/usr/bin/gdb", PYTHON, "/usr/bin/gdb"],
        ),
    ];
    cases.into_iter().for_each(|(name, module, command)| visit(name, module, command));
}

/// Debian's binaries as they ship, from whyprof's start to its end, with the rewrite cached.
fn overhead(folder: &Folder) {
    let mut sums = [0.0; 2];
    each_case(|name, module, command| {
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
            (&[], "./plain"),
            (&["-o", "out", "--no-tune"], "./plain"),
            (&[], "./clang"),
            (&[], "./bolt"),
            (&["-o", "out", "--sample"], "./plain"),
            (&[], "./clang-sampled"),
        ];
        let found = ratios(3, &sides.map(|(flags, program)| invocation(folder, flags, &[program, PYTHON, threads])));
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
    for (name, command) in
        [("Alone", alone.current_dir(folder.path())), ("Under whyprof", whyprof(folder).args(["-o", "out", "--"]))]
    {
        let output = command.args([PYTHON, "-m", "test"]).args(&tests).output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        println!("{name}: {}", said.rsplit("== Tests result").next().unwrap());
    }
}
