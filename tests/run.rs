//! `whyprof run`, as a user runs it.

#[path = "run/launchers.rs"]
mod launchers;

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
fn time_in_a_library_is_followed_into_it() {
    testkit::require(&["sqlite3"]);
    let desk = desk();
    let query = "select sum(value * value % 7) from generate_series(1, 5000000)";
    let said = Said::from(testkit::succeed(&mut desk.command(["run", "--", "/usr/bin/sqlite3", ":memory:", query])));
    assert!(said.stderr.contains("Inside those: sqlite3VdbeExec ("), "{said:?}");
    assert!(said.stderr.contains("--binary-scope libsqlite3"), "{said:?}");
}

#[test]
fn the_instances_of_a_template_are_one_entry() {
    const GENERIC: &str = "tests/programs/run/generic.cc";
    let desk = desk();
    desk.folder.compile(GENERIC, &[]);
    let (_, report) = run(&desk, "-- ./generic");
    let churn = finding(&report, "churn");
    assert!(churn["cpu_share"].as_f64().unwrap() > 0.8, "{churn}");
    assert!(churn["line"]["name"].as_str().unwrap().ends_with(&marked_line(GENERIC, "HOT")));
}
