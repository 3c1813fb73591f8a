//! What causal profiling costs, beside Coz, and how soon it answers.
//!
//! `cargo bench --bench causal_speed -- [overhead] [start] [answer]`

use serde_json::Value;
use std::path::Path;
use std::process::Command;
use testkit::ratios::{Invocation, figure_ratios, ratios};
use testkit::{Condition, Desk, marked_line, repository, require, succeed};

const WHYPROF: &str = env!("CARGO_BIN_EXE_whyprof");
/// Debian's Coz reads neither DWARF 5 nor gcc's location views.
const COZ_FLAGS: [&str; 2] = ["-gdwarf-4", "-gno-variable-location-views"];
const RUNS: usize = 7;

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    require(&["coz-profiler", "lua5.4", "sqlite3", "lld", "libjemalloc-dev"]);
    let parts: [(&str, fn()); 3] = [("overhead", overhead), ("start", start), ("answer", answer)];
    parts
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name))
        .for_each(|(_, part)| part());
}

/// `words` alone, under whyprof and under Coz, all at 0%.
fn three_ways(words: &[&str], adjust: impl Fn(Invocation) -> Invocation) -> [Invocation; 3] {
    let whyprof = [WHYPROF, "causal", "--fixed-speedup", "0", "-o", "/dev/null", "--"];
    let coz = ["coz", "run", "--fixed-speedup", "0", "-o", "/dev/null", "---"];
    [&[][..], &whyprof, &coz].map(|profiler| adjust(Invocation::new([profiler, words].concat())))
}

fn overhead() {
    println!("| Program | whyprof | Coz |\n| --- | --: | --: |");
    let desk = Desk::new(WHYPROF, Condition::AsIs);
    let cases = [
        ("barrier", "", "1"),
        ("lock", "", "1"),
        ("lock", "", "0.005"),
        ("pipeline", "pipe", "0.05"),
        ("pipeline", "queue", "0.01"),
    ];
    for (name, mode, grain) in cases {
        let program = desk.folder.compile(&format!("tests/programs/truth/{name}.c"), &COZ_FLAGS);
        let adjust = |run: Invocation| run.env("MODE", mode).env("GRAIN", grain).env("SECS", "0.3");
        let ratios = figure_ratios(RUNS, &three_ways(&[program.to_str().unwrap()], adjust));
        let [whyprof, coz] = [0, 1].map(|tool| format!("{:.3} ± {:.3}", ratios[tool].value, ratios[tool].reach()));
        println!("| {name}.c {mode}, grain {grain} | {whyprof} | {coz} |");
    }
    // Coz refuses stripped programs. These times include whyprof's start and its report.
    let workload = |name: &str| repository(&format!("benches/workloads/{name}"));
    for (words, input) in [(["lua5.4", "-"], "mixed.lua"), (["sqlite3", ":memory:"], "index.sql")] {
        let wall = ratios(RUNS, &three_ways(&words, |run| run.input(workload(input)))[..2])[0].wall;
        println!("| {} | {:.3} ± {:.3} | |", words[0], wall.value, wall.reach());
    }
}

/// A program that is mostly debug information, and that runs just long enough for its lines to be looked up.
fn start() {
    let desk = Desk::new(WHYPROF, Condition::AsIs);
    let in_folder = |script: &str| succeed(Command::new("sh").args(["-c", script]).current_dir(desk.folder.path()));
    in_folder(
        "printf '#include <bits/stdc++.h>\\n__attribute__((used)) static int unit() { return 1; }\\n' >unit.cc
         g++ -O2 -gdwarf-4 -gno-variable-location-views -fno-eliminate-unused-debug-types -c unit.cc",
    );
    let units = vec!["unit.o"; (52 << 20) / desk.folder.path().join("unit.o").metadata().unwrap().len() as usize * 4];
    for flags in ["-gdwarf-4", "-gz"] {
        let program = desk
            .folder
            .compile("tests/programs/truth/phases.c", &[&units[..], &COZ_FLAGS, &[flags, "-lstdc++"]].concat());
        let commands = three_ways(&[program.to_str().unwrap()], |run| run.env("SECS", "0.02"));
        let measured = ratios(3, &commands[..if flags == "-gz" { 2 } else { 3 }]);
        let added: Vec<String> =
            measured.iter().map(|it| format!("{:.3} s", (it.wall.value - 1.0) * it.baseline_ns / 1e9)).collect();
        println!("{} MB with {flags}: whyprof, then Coz, add {}", megabytes(&program), added.join(", "));
    }
}

fn megabytes(file: &Path) -> u64 {
    file.metadata().unwrap().len() / 1_000_000
}

fn answer() {
    const BARRIER: &str = "tests/programs/truth/barrier.c";
    let targets = |desk: &Desk, arguments: &str, seconds| {
        desk.run(arguments, &[("SECS", seconds)]);
        desk.json()["causal"]["progress"][0]["targets"].as_array().unwrap().clone()
    };
    let cases: [(Condition, &[&str]); 7] = [
        (Condition::AsIs, &[]),
        (Condition::Unprivileged, &[]),
        (Condition::PerfDenied, &[]),
        (Condition::AsIs, &["-fuse-ld=lld"]),
        (Condition::AsIs, &["-Wl,--no-as-needed", "-ljemalloc"]),
        (Condition::AsIs, &["-gz"]),
        (Condition::AsIs, &["-gsplit-dwarf"]),
    ];
    for (condition, flags) in cases {
        let desk = Desk::new(WHYPROF, condition);
        desk.folder.compile(BARRIER, flags);
        let best = &targets(&desk, "causal -- ./barrier", "6")[0];
        println!(
            "barrier.c, {condition:?} {flags:?}: after 6 s the first is {}, which {}",
            best["source"], best["verdict"]
        );
    }
    let desk = Desk::new(WHYPROF, Condition::AsIs);
    let points = |targets: &[Value]| {
        targets.iter().flat_map(|target| target["points"].as_array().unwrap().clone()).collect::<Vec<_>>()
    };
    desk.folder.compile(BARRIER, &[]);
    let curve =
        points(&targets(&desk, &format!("causal --fixed-line {} -- ./barrier", marked_line(BARRIER, "LINE_B")), "10"));
    println!("barrier.c, one line: {} of 21 speed-ups after 10 s", curve.len());
    const COLD: &str = "tests/programs/truth/cold.c";
    desk.folder.compile(COLD, &[]);
    let ranked = targets(&desk, "causal -- ./cold", "20");
    let is = |target: &Value, start: &str| target["source"].as_str().is_some_and(|source| source.starts_with(start));
    let rank = ranked.iter().position(|target| is(target, "SPIN(b)")).unwrap();
    let above = ranked[..rank].iter().filter(|target| is(target, "SPIN(a")).count();
    println!("cold.c: after 20 s line B {}, and {above} of the busy lines rank above it", ranked[rank]["verdict"]);
    desk.folder.compile("tests/programs/truth/phases.c", &[]);
    let gains =
        points(&targets(&desk, "causal -- ./phases", "8")).into_iter().map(|point| point["gain"].as_f64().unwrap());
    println!("phases.c: the largest gain is {:.1}%", 100.0 * gains.fold(0.0, f64::max));
}
