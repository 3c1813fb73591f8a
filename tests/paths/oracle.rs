//! Block counts that are derived from paths, against callgrind's count of each instruction.

use crate::{LEAVES, SHAPES, desk, function, list, number, profile};
use serde_json::Value;
use std::collections::HashMap;
use std::path::Path;
use std::process::Command;
use testkit::{Desk, require, succeed};

/// How often each instruction of `program` runs.
fn callgrind(program: &Path) -> HashMap<u64, u64> {
    require(&["valgrind"]);
    let counts = program.with_extension("callgrind");
    let flags = ["--tool=callgrind", "--dump-instr=yes", "--dump-line=no", "--skip-plt=no", "--compress-pos=no"];
    let output = format!("--callgrind-out-file={}", counts.display());
    succeed(Command::new("valgrind").args(flags).args(["--compress-strings=no", &output]).arg(program));
    let (text, mut counts, mut inside) = (std::fs::read_to_string(counts).unwrap(), HashMap::new(), false);
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        if let Some(object) = line.strip_prefix("ob=") {
            inside = Path::new(object) == program;
        } else if line.starts_with("calls=") {
            lines.next();
        } else if let Some((address, count)) =
            line.strip_prefix("0x").filter(|_| inside).and_then(|it| it.split_once(' '))
        {
            *counts.entry(u64::from_str_radix(address, 16).unwrap()).or_default() += count.parse::<u64>().unwrap();
        }
    }
    counts
}

/// The addresses of the instructions that callgrind counts once for each repeat.
fn repeats(program: &Path) -> Vec<u64> {
    let listing = succeed(Command::new("objdump").args(["-d", "--no-show-raw-insn"]).arg(program)).stdout;
    let listing = String::from_utf8_lossy(&listing);
    let repeats = listing.lines().filter_map(|line| line.split_once(":\trep"));
    repeats.map(|(address, _)| u64::from_str_radix(address.trim(), 16).unwrap()).collect()
}

/// Every block's count is callgrind's, but for the paths that were reported as abandoned. Returns the section.
#[track_caller]
fn check(desk: &Desk, program: &Path, flags: &[&str], what: &str) -> Value {
    let section = profile(desk, flags, &[program.to_str().unwrap()]);
    let (truth, repeats) = (callgrind(program), repeats(program));
    let mut covered = 0;
    for function in list(&section["functions"]) {
        let mut counts = HashMap::<u64, u64>::new();
        for path in list(&function["paths"]) {
            list(&path["blocks"])
                .iter()
                .for_each(|block| *counts.entry(number(block)).or_default() += number(&path["count"]));
        }
        for block in list(&function["blocks"]).iter().filter(|block| !repeats.contains(&number(&block["address"]))) {
            let address = number(&block["address"]);
            let (ours, true_count) = (*counts.get(&address).unwrap_or(&0), *truth.get(&address).unwrap_or(&0));
            let allowed = ours..=ours + number(&function["abandoned"]);
            assert!(
                allowed.contains(&true_count),
                "{what}: {} at {address:#x}: {allowed:?}, not {true_count}",
                function["name"]
            );
            assert_eq!(block["count"], ours);
            covered += true_count * number(&block["instructions"]);
        }
    }
    // What is left is the start-up code, which has no call frame information.
    let all: u64 = truth.iter().filter(|(address, _)| !repeats.contains(address)).map(|(_, count)| count).sum();
    assert!(covered as f64 > 0.99 * all as f64, "{what}: {covered} of {all}: {}", section["modules"]);
    section
}

#[test]
fn every_shape_of_c_is_counted_exactly() {
    require(&["clang", "lld"]);
    let desk = desk();
    let gcc = ["-O0", "-O1", "-O2", "-O3 -fcf-protection", "-Os", "-O2 -fno-pie -no-pie", "-O2 -fno-plt -fPIC"];
    let clang = ["-O0", "-O2 -fuse-ld=lld", "-O3 -fno-pie -no-pie", "-Os -fno-omit-frame-pointer"];
    for (compiler, flags) in gcc.map(|flags| ("gcc", flags)).into_iter().chain(clang.map(|flags| ("clang", flags))) {
        let flags: Vec<&str> = flags.split(' ').chain(["-g0"]).collect();
        let section =
            check(&desk, &desk.folder.compile_with(compiler, SHAPES, &flags), &[], &format!("{compiler} {flags:?}"));
        assert_eq!(section["modules"][0]["skipped"], serde_json::json!([]), "{compiler} {flags:?}");
        // `_start` is left by `exit`, in a call that is known not to return.
        assert_eq!(section["abandoned"], 0.0, "{compiler} {flags:?}");
        assert!(section["cut_share"].as_f64().unwrap() > 0.0);
    }
}

#[test]
fn tuning_and_longer_paths_change_no_count() {
    let desk = desk();
    let program = desk.folder.compile(SHAPES, &["-g0"]);
    let plain = check(&desk, &program, &[], "plain");
    std::fs::rename(desk.folder.path().join("last.whyprof"), desk.folder.path().join("earlier")).unwrap();
    assert_eq!(check(&desk, &program, &["--tune", "earlier"], "tuned"), plain);
    let named = check(&desk, &program, &["--function", "*"], "named");
    assert!(named["cut_share"].as_f64() < plain["cut_share"].as_f64());
}

#[test]
fn random_c_programs_are_counted_exactly() {
    require(&["csmith", "libcsmith-dev", "clang"]);
    let desk = desk();
    let builds = [("gcc", "-O0"), ("gcc", "-O1"), ("gcc", "-O2"), ("clang", "-O1"), ("gcc", "-Os"), ("clang", "-O2")];
    let mut builds = builds.into_iter().cycle().take(12).peekable();
    for seed in 1.. {
        let Some(&(compiler, level)) = builds.peek() else { break };
        let source = desk.folder.path().join("random.c");
        succeed(
            Command::new("csmith")
                .args(["--seed", &seed.to_string(), "-o"])
                .arg(&source)
                .current_dir(desk.folder.path()),
        );
        let flags = [level, "-g0", "-w", "-I/usr/include/csmith"];
        let program = desk.folder.compile_with(compiler, source.to_str().unwrap(), &flags);
        // Some never end, and some do next to nothing.
        let ends = Command::new("timeout").arg("0.3").arg(&program).output().unwrap().status.success();
        if ends && source.metadata().unwrap().len() > 20_000 {
            check(&desk, &program, &[], &format!("seed {seed}, {compiler} {level}"));
            builds.next();
        }
    }
}

#[test]
fn abandoned_paths_are_reported_and_bound_the_difference() {
    require(&["clang"]);
    let desk = desk();
    for build in ["g++ -O0", "g++ -O2", "clang++ -O2", "g++ -O2 -static-libstdc++"] {
        let words: Vec<&str> = build.split(' ').chain(["-g0"]).collect();
        let section = check(&desk, &desk.folder.compile_with(words[0], LEAVES, &words[1..]), &[], build);
        for (name, abandoned) in [("passed_by_exceptions", 14), ("passed_by_longjmp", 25), ("may_jump", 0)] {
            let function = function(&section, name);
            assert_eq!(
                (number(&function["entries"]), number(&function["abandoned"])),
                (100, abandoned),
                "{build}: {name}"
            );
        }
    }
}

#[test]
fn rust_is_counted_exactly() {
    let desk = desk();
    for level in ["0", "s", "3"] {
        let program = desk.folder.path().join("machine");
        let mut rustc = Command::new("rustc");
        rustc.args(["--edition=2024", "-Cstrip=debuginfo", &format!("-Copt-level={level}"), "-o"]).arg(&program);
        succeed(rustc.arg(testkit::repository("tests/programs/paths/machine.rs")));
        assert_eq!(
            function(&check(&desk, &program, &[], level), "machine::token")["entries"].as_u64().map(|it| it > 1000),
            Some(true)
        );
    }
}
