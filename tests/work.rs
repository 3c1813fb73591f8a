//! `whyprof work`, the markers and progress points, as a user runs them. What they cost is for `benches/work`.

#[path = "work/counters.rs"]
mod counters;
#[path = "work/functions.rs"]
mod functions;
#[path = "work/markers.rs"]
mod markers;
#[path = "work/progress.rs"]
mod progress;

use serde_json::Value;
use testkit::{Condition, Desk, Said, repository};

fn desk(condition: Condition) -> Desk {
    Desk::new(env!("CARGO_BIN_EXE_whyprof"), condition)
}

/// A desk with the program of `source`, a file of `tests/programs/work`.
fn desk_with(source: &str, flags: &[&str]) -> Desk {
    let (desk, include) = (desk(Condition::Unprivileged), repository("crates/markers/include"));
    let flags = [flags, &["-I", include.to_str().unwrap(), "-lm"]].concat();
    desk.folder.compile(&format!("tests/programs/work/{source}"), &flags);
    desk
}

/// Profiles a command that succeeds, and returns the report too.
#[track_caller]
fn work(desk: &Desk, arguments: &str) -> (Said, Value) {
    let said = desk.run(&format!("work -o out.whyprof {arguments}"), &[]);
    assert_eq!(said.status, Some(0), "{arguments}: {said:?}");
    (said, desk.json())
}

#[track_caller]
fn kind<'a>(report: &'a Value, name: &str) -> &'a Value {
    let mut kinds = report["work"].as_array().unwrap().iter();
    kinds.find(|kind| kind["name"] == name).unwrap_or_else(|| panic!("no {name} in {report}"))
}

#[track_caller]
fn figure(report: &Value, name: &str, counter: &str, field: &str) -> f64 {
    kind(report, name)["counters"][counter][field].as_f64().unwrap_or_else(|| panic!("no {counter} in {report}"))
}

/// Each kind's name and count, in order of name.
fn counts(report: &Value) -> Vec<(&str, u64)> {
    let kinds = report["work"].as_array().unwrap().iter();
    let mut counts: Vec<_> = kinds.map(|it| (it["name"].as_str().unwrap(), it["count"].as_u64().unwrap())).collect();
    counts.sort();
    counts
}
