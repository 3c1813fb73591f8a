//! genhtml, pprof and Coz's viewer open the exports.

use crate::{WEIGHTS, assert_refused, printed, recorded, shell, whyprof};
use testkit::{marked_line, require};

#[test]
fn genhtml_shows_what_ran_and_what_did_not() {
    require(&["lcov", "clang-22"]);
    let line = |marker| marked_line(WEIGHTS, marker).replace("weights.c:", "");
    for compiler in ["gcc", "clang-22"] {
        let desk = recorded(compiler, &[]);
        let said = whyprof(&desk, "export p --to lcov -o out");
        let text = shell(&desk, "cat out");
        for (marker, count) in [("CHOICE", 10000), ("OFTEN", 9000), ("SELDOM", 1000), ("QUARTER", 2500), ("NEVER", 0)] {
            assert!(text.contains(&format!("\nDA:{},{count}\n", line(marker))), "{marker} in {text}");
        }
        let ways = text.lines().filter(|it| it.starts_with(&format!("BRDA:{},", line("CHOICE"))));
        let mut ways: Vec<_> = ways.map(|way| way.rsplit(',').next().unwrap()).collect();
        ways.sort();
        assert_eq!(ways, ["1000", "9000"]);
        let log = shell(&desk, printed(&said, "genhtml"));
        assert!(log.contains("(5 of 7 functions)") && log.contains(" branches)"), "{log}");
    }
}

#[test]
fn coverage_is_refused_for_a_sampled_profile() {
    let desk = recorded("gcc", &[]);
    whyprof(&desk, "paths --period 1009 --burst 100 -o p -- ./weights 10000");
    assert_refused(&desk, "export p --to lcov -o out", "sampled");
    assert!(!whyprof(&desk, "export p --to llvm-sample -o out").stderr.contains("accurate"));
}

fn folded_total(folded: &str) -> u64 {
    folded.lines().map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
}

#[test]
fn pprof_and_folded_stacks_agree_with_the_profile() {
    require(&["golang-go"]);
    let desk = recorded("gcc", &[]);
    whyprof(&desk, "export p --to pprof -o out");
    whyprof(&desk, "export p --to folded -o folded");
    let folded = shell(&desk, "cat folded");
    let total = folded_total(&folded);
    assert!(folded.contains("choose;inner "), "{folded}");
    let top = shell(&desk, "go tool pprof -top -lines out");
    assert!(top.contains(&format!(" of {total} total")) && top.contains(&marked_line(WEIGHTS, "CHOICE")), "{top}");

    whyprof(&desk, "calls -o calls -- ./weights 10");
    whyprof(&desk, "export calls --to pprof -o out");
    let top = shell(&desk, "go tool pprof -top -sample_index=calls out");
    assert!(top.lines().any(|line| line.ends_with(" puts") && line.trim().starts_with("1 ")), "{top}");

    whyprof(&desk, "causal --duration 0.3 -o stacks -- ./weights 100000000");
    whyprof(&desk, "export stacks --to pprof -o out");
    whyprof(&desk, "export stacks --to folded -o folded");
    let top = shell(&desk, "go tool pprof -top -unit=ns -sample_index=cpu out");
    let total = folded_total(&shell(&desk, "cat folded"));
    assert!(top.contains(&format!(" of {total}ns total")) && top.contains(" choose"), "{top}");
}
