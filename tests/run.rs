//! `whyprof run`, as a user runs it.

use serde_json::Value;
use std::fs;
use testkit::{Condition, Desk, Said, marked_line};

const TALLY: &str = "tests/programs/run/tally.c";

fn desk() -> Desk {
    let desk = Desk::new(env!("CARGO_BIN_EXE_whyprof"), Condition::AsIs);
    desk.folder.compile(TALLY, &[]);
    desk
}

/// Profiles a command that ends as `tally` does.
#[track_caller]
fn run(desk: &Desk, arguments: &str) -> (Said, Value) {
    let said = desk.run(&format!("run {arguments}"), &[]);
    assert_eq!(said.status, Some(3), "{said:?}");
    (said, desk.json())
}

#[track_caller]
fn finding<'a>(report: &'a Value, function: &str) -> &'a Value {
    let findings = report["advice"].as_array().unwrap();
    findings.iter().find(|it| it["function"] == function).unwrap_or_else(|| panic!("{findings:?}"))
}

#[test]
fn one_run_ranks_functions_with_their_evidence_on_one_screen() {
    let desk = desk();
    let (said, report) = run(&desk, "-- ./tally 300");
    assert_eq!(said.stdout, "done\n");
    assert!(said.stderr.lines().count() <= 24, "{}", said.stderr);
    assert!(
        said.stderr.contains("1. churn") && said.stderr.contains("whyprof run --runs 30 -- ./tally 300"),
        "{said:?}"
    );
    assert!(report.get("calls").is_none() && report.get("paths").is_none());
    assert!(finding(&report, "churn")["line"]["name"].as_str().unwrap().ends_with(&marked_line(TALLY, "HOT")));
    assert_eq!(finding(&report, "spell")["calls"][0]["module"], "libc.so.6");
}

#[test]
fn further_runs_add_calls_paths_and_whole_run_experiments() {
    let desk = desk();
    let (said, report) = run(&desk, "--runs 8 -- ./tally 100");
    assert_eq!(said.stdout, "done\n".repeat(8));
    let printing = report["calls"].as_array().unwrap().iter().find(|it| it["function"] == "snprintf").unwrap();
    assert_eq!(printing["count"], 100 * 2000);
    assert_eq!(finding(&report, "churn")["path"]["count"], 100 * (600_000 - 2));
    assert_eq!(report["causal"]["progress"][0]["name"], "end-to-end");
}

#[test]
fn a_progress_point_gives_gains_from_one_run() {
    let (_, report) = run(&desk(), "--progress fn:spell -- ./tally 2500");
    assert_eq!(finding(&report, "churn")["gain"]["progress"], "fn:spell");
}

#[test]
fn a_script_gives_way_to_its_program_unless_it_is_alone() {
    let desk = desk();
    let counting = "i=0; while [ $i -lt 200000 ]; do i=$((i+1)); done\n";
    fs::write(desk.folder.path().join("both"), format!("{counting}./tally 60\nexit $?\n")).unwrap();
    let (said, report) = run(&desk, "-- bash both");
    assert!(said.stderr.contains("Left out bash"), "{said:?}");
    assert_eq!(report["advice"][0]["function"], "churn");
    fs::write(desk.folder.path().join("alone"), format!("{counting}exit 3\n")).unwrap();
    assert_eq!(run(&desk, "-- bash alone").1["advice"][0]["module"], "bash");
}

#[test]
fn each_run_gets_the_same_input_and_a_changed_status_ends_them() {
    let desk = desk();
    fs::write(desk.folder.path().join("input"), "line\n").unwrap();
    let script = "read word; echo $word; test ! -e seen && : >seen";
    let mut command = desk.command(["run", "--runs", "5", "--", "sh", "-c", script]);
    let said: Said = command.stdin(fs::File::open(desk.folder.path().join("input")).unwrap()).output().unwrap().into();
    assert_eq!((said.status, &*said.stdout), (Some(1), "line\nline\n"));
    assert!(said.stderr.contains("Run 2 ended with status 1"), "{said:?}");
}

#[test]
fn cargo_gives_way_to_the_program_and_the_test_that_it_runs() {
    let desk = desk();
    let manifest = "[package]\nname = 'grind'\nedition = '2021'\n[[bin]]\nname = 'grind'\npath = 'grind.rs'\n";
    let source = "fn grind() { (0..20_000_000u64).for_each(|turn| { std::hint::black_box(turn); }) }
        fn main() { grind() }
        #[test] fn grinds() { grind() }";
    fs::write(desk.folder.path().join("Cargo.toml"), manifest).unwrap();
    fs::write(desk.folder.path().join("grind.rs"), source).unwrap();
    for task in ["run", "test"] {
        let said = desk.run(&format!("run -- cargo {task} --offline --target-dir built"), &[]);
        assert!(said.status == Some(0) && said.stderr.contains("1. grind::grind: "), "{said:?}");
        assert!(said.stderr.contains("Left out") && !desk.json()["stacks"].to_string().contains("rustc_"), "{said:?}");
    }
}
