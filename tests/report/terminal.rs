//! What whyprof prints for a terminal, a shell and `man`.

use crate::{printed, recorded};
use std::process::Command;
use testkit::{Condition, Desk, succeed};

#[test]
fn tables_fit_the_terminal() {
    testkit::require(&["bsdutils"]);
    let desk = recorded("run -- ./tally 200");
    let widest = |text: &str| {
        let rows = text.lines().filter(|line| line.starts_with("  tally.c:"));
        rows.map(|line| line.trim_end().chars().count()).max().unwrap()
    };
    let report = format!("stty cols 60 rows 24; {} report", env!("CARGO_BIN_EXE_whyprof"));
    let shown = succeed(Command::new("script").current_dir(desk.folder.path()).args(["-qec", &report, "/dev/null"]));
    assert!(widest(&String::from_utf8_lossy(&shown.stdout)) <= 60 && widest(&printed(&desk, "report")) > 60);
}

#[test]
fn a_table_with_too_many_numbers_is_split() {
    testkit::require(&["bsdutils"]);
    for (sample, heading) in [("work", "Max"), ("calls", "Calls"), ("sampled", "Route"), ("compare", "")] {
        let file = testkit::repository(&format!("tests/profiles/1/{sample}.whyprof"));
        let report = format!("stty cols 80 rows 24; {} report {file:?}", env!("CARGO_BIN_EXE_whyprof"));
        let shown =
            String::from_utf8(succeed(Command::new("script").args(["-qec", &report, "/dev/null"])).stdout).unwrap();
        let mut rows = shown.lines().map(str::trim_end).filter(|line| line.starts_with("  "));
        assert!(shown.contains(heading) && rows.all(|row| (5..=80).contains(&row.chars().count())), "{shown}");
    }
}

#[test]
fn bash_completes_commands_and_each_has_a_manual_page() {
    let desk = Desk::new(env!("CARGO_BIN_EXE_whyprof"), Condition::AsIs);
    let ask = "COMP_WORDS=(whyprof cau); COMP_CWORD=1; _whyprof whyprof cau whyprof; echo $COMPREPLY";
    std::fs::write(desk.folder.path().join("ask"), printed(&desk, "completions bash") + ask).unwrap();
    assert_eq!(succeed(Command::new("bash").arg(desk.folder.path().join("ask"))).stdout, b"causal\n");
    assert!(printed(&desk, "man").contains(".TH whyprof 1"));
    assert!(printed(&desk, "man run").contains(r"\-\-runs"));
    assert_eq!(desk.run("man nothing", &[]).status, Some(125));
}
