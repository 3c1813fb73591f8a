//! Cargo and shells give way to the programs that they start, in every mode.

use crate::{desk, run};
use serde_json::Value;
use std::fs;
use testkit::Desk;

const COUNTING: &str = "i=0; while [ $i -lt 200000 ]; do i=$((i+1)); done\n";

/// The report of a mode that has left `launcher` out.
#[track_caller]
fn without(launcher: &str, desk: &Desk, arguments: &str) -> Value {
    let said = desk.run(arguments, &[("XDG_CACHE_HOME", desk.folder.path().to_str().unwrap())]);
    let note = said.stderr.lines().find(|line| line.starts_with("Note: Left out"));
    assert!(said.status != Some(125) && note.is_some_and(|note| note.contains(launcher)), "{said:?}");
    desk.json()
}

fn values<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().filter_map(|item| item[field].as_str()).collect()
}

#[test]
fn a_script_gives_way_to_its_program_in_every_mode() {
    let desk = desk();
    fs::write(desk.folder.path().join("both"), format!("{COUNTING}./tally 60\nexit $?\n")).unwrap();
    let report = |mode: &str| without("bash", &desk, &format!("{mode} -- bash both"));
    assert_eq!(report("run")["advice"][0]["function"], "churn");
    assert!(values(&report("causal")["stacks"], "thread").iter().all(|&thread| thread == "tally"));
    assert!(desk.run("report", &[]).stdout.lines().any(|line| line.contains("tally.c:6") && line.contains("churn")));
    assert_eq!(values(&report("paths")["paths"]["modules"], "name"), ["tally"]);
    assert_eq!(report("work --function main")["work"][0]["count"], 1);
    assert_eq!(values(&report("calls")["calls_overview"]["threads"], "program"), ["tally"]);

    desk.run("calls --all-programs -- bash both", &[]);
    assert!(values(&desk.json()["calls"], "caller").contains(&"bash"));
    desk.run("work --function main --module bash --module tally -- bash both", &[]);
    assert_eq!(desk.json()["work"][0]["count"], 2);
}

#[test]
fn a_script_that_is_alone_is_the_subject() {
    let desk = desk();
    fs::write(desk.folder.path().join("alone"), format!("{COUNTING}sleep 0\nexit 3\n")).unwrap();
    assert_eq!(run(&desk, "-- bash alone").1["advice"][0]["module"], "bash");
    desk.run("calls -- bash alone", &[]);
    assert!(values(&desk.json()["calls"], "caller").contains(&"bash"));
}

#[test]
fn cargo_gives_way_to_the_program_and_the_test_that_it_runs() {
    let desk = desk();
    let manifest = "[package]\nname = 'grind'\nedition = '2024'\n[[bin]]\nname = 'grind'\npath = 'grind.rs'\n";
    let source = "fn grind() { (0..20_000_000u64).for_each(|turn| { std::hint::black_box(turn); }) }
        fn main() { grind() }
        #[test] fn grinds() { grind() }";
    fs::write(desk.folder.path().join("Cargo.toml"), manifest).unwrap();
    fs::write(desk.folder.path().join("grind.rs"), source).unwrap();
    let report = |mode, task| without("cargo", &desk, &format!("{mode} -- cargo {task} --offline --target-dir built"));
    for task in ["run", "test"] {
        let report = report("run", task);
        assert_eq!(report["advice"][0]["function"], "grind::grind");
        assert!(!report["stacks"].to_string().contains("rustc_"));
    }
    assert_eq!(values(&report("paths", "run")["paths"]["modules"], "name"), ["grind"]);
    assert_eq!(values(&report("calls", "run")["calls_overview"]["threads"], "program"), ["grind"]);
    assert_eq!(report("work --function grind::grind", "test")["work"][0]["count"], 1);
}
