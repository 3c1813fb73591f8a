//! The true branch weights reach BOLT and the compilers.

use crate::{WEIGHTS, desk, printed, recorded, shell, whyprof};
use testkit::{Desk, Said, repository, require};

/// The share of the likelier way of each two-way branch in the function of LLVM IR whose name holds `name`.
fn likelier_shares(ir: &str, name: &str) -> Vec<f64> {
    let function = ir.split("\ndefine ").skip(1).find(|it| it.lines().next().unwrap().contains(name)).unwrap();
    let branches = function.lines().take_while(|line| *line != "}").filter(|line| line.contains(" br i1 "));
    let share = |branch: &str| {
        let node = branch.split("!prof ").nth(1)?.split(',').next()?;
        let weights = ir.lines().find(|line| line.starts_with(&format!("{node} = ")))?.trim_end_matches('}');
        let weights: Vec<f64> = weights.split(", i32 ").skip(1).map(|weight| weight.parse().unwrap()).collect();
        Some((100.0 * weights[0].max(weights[1]) / (weights[0] + weights[1])).round() / 100.0)
    };
    branches.filter_map(share).collect()
}

#[test]
fn clang_gets_the_weights_inlined_ones_too() {
    require(&["clang-22"]);
    for flags in [&[][..], &["-fdebug-info-for-profiling"], &["-gdwarf-4", "-gsplit-dwarf"]] {
        let desk = recorded("clang-22", flags);
        let said = whyprof(&desk, "export p --to llvm-sample -o out");
        let command = printed(&said, "clang").replacen("clang", "clang-22", 1);
        let ir = shell(&desk, &format!("{command} -Werror -S -emit-llvm -o - {:?}", repository(WEIGHTS)));
        let text = shell(&desk, "cat out");
        assert_eq!(likelier_shares(&ir, "@choose("), [0.9, 0.75], "{text}");
        assert!(text.contains(" 9000 often:9000\n") && text.contains(" 1000 seldom:1000\n"), "{text}");
        // The likeliest target of the call through `table` is tested for, and called directly.
        let promoted = likelier_shares(&ir, "@dispatch(");
        assert!(ir.contains(", @often, ") && (promoted[0] - 0.75).abs() < 0.15, "{promoted:?} from {text}");
    }
}

#[test]
fn rustc_gets_the_weights() {
    let (desk, source) = (desk(), repository("tests/programs/export/weights.rs"));
    let build = format!("--edition=2024 {source:?}");
    shell(&desk, &format!("rustc -O -g {build}"));
    whyprof(&desk, "paths -o p -- ./weights");
    let said = whyprof(&desk, "export p --to llvm-sample -o out");
    let ir = shell(&desk, &format!("{} {build} --emit=llvm-ir; cat weights.ll", printed(&said, "rustc")));
    assert_eq!(likelier_shares(&ir, "choose"), [0.9], "{}", shell(&desk, "cat out"));
}

#[test]
fn gcc_gets_the_weights() {
    let desk = recorded("gcc", &[]);
    let said = whyprof(&desk, "export p --to gcc-afdo -o out");
    let dump = "-Werror -c -fdump-tree-optimized=/dev/stdout";
    let dump = shell(&desk, &format!("{} {dump} {:?}", printed(&said, "gcc"), repository(WEIGHTS)));
    let choose = dump.split(";; Function ").find(|function| function.starts_with("choose ")).unwrap();
    for expected in ["[90.00%]", "[10.00%]", "[25.00%]", "[75.00%]"] {
        assert!(choose.contains(expected), "no {expected} in {choose}");
    }
    let estimate = "-c -fdump-ipa-profile_estimate=/dev/stdout";
    let estimate = shell(&desk, &format!("{} {estimate} {:?}", printed(&said, "gcc"), repository(WEIGHTS)));
    assert!(estimate.contains("speculative target is often/"), "{estimate}");
}

fn bolt(desk: &Desk, said: &Said, flags: &str) -> String {
    let [convert, optimise] = ["perf2bolt", "llvm-bolt"].map(|tool| printed(said, tool));
    shell(desk, &format!("PATH=/usr/lib/llvm-22/bin; {convert}; {optimise} {flags}"))
}

#[test]
fn bolt_gets_counts_that_conserve_flow() {
    require(&["bolt-22", "clang-22"]);
    for (compiler, placing) in [("gcc", "-pie"), ("clang-22", "-no-pie")] {
        let desk = desk();
        desk.folder.compile_with(compiler, WEIGHTS, &["-Wl,--emit-relocs", placing]);
        whyprof(&desk, "paths -o p -- ./weights 12000 pointer");
        let said = whyprof(&desk, "export p --to bolt -o out");
        let flags = "-print-cfg -print-only=choose,pick";
        let log = bolt(&desk, &said, flags);
        let edges = ["count: 10800)", "count: 1200)", "count: 3000)", "count: 2000)"];
        for expected in edges.into_iter().chain(["CFG flow conservation gap 0.00% (weighted) 0.00%"]) {
            assert!(log.contains(expected), "no {expected} in {log}");
        }
        assert_eq!(log.matches("\n  Exec Count  : 12000\n").count(), 2, "{log}");
        assert_eq!(shell(&desk, "./weights.bolted 100 pointer"), "done\n");
        assert!(log.contains("call graph flow conservation gap 0.00%"), "{log}");
    }
}

#[test]
fn the_printed_bolt_command_works_on_a_plain_build() {
    require(&["bolt-22"]);
    let desk = crate::recorded("gcc", &[]);
    let said = whyprof(&desk, "export p --to bolt -o out");
    assert!(said.stderr.contains("--emit-relocs"), "{said:?}");
    bolt(&desk, &said, "");
    assert_eq!(shell(&desk, "./weights.bolted 100"), "done\n");
}

#[test]
fn a_window_is_not_taken_for_the_whole_run() {
    let desk = crate::recorded("gcc", &[]);
    assert!(whyprof(&desk, "export p --to llvm-sample -o out").stderr.contains("-accurate"));
    shell(&desk, "echo 'sleep 1; ./weights 100' >later");
    assert!(whyprof(&desk, "paths --delay 1ms -o q -- sh later").stderr.contains("a part of the run"));
    let said = whyprof(&desk, "export q --binary weights --to llvm-sample -o out").stderr;
    assert!(said.contains("a part of a run") && !said.contains("-accurate"), "{said}");
}
