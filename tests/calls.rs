//! `whyprof calls`, as a user runs it. What it costs and how close its estimates come is for `benches/calls`.

#[path = "calls/counts.rs"]
mod counts;
#[path = "calls/times.rs"]
mod times;

use serde_json::Value;
use testkit::{Condition, Desk, Said};

const SUBJECT: &str = "tests/programs/calls/subject.c";

fn desk(condition: Condition) -> Desk {
    Desk::new(env!("CARGO_BIN_EXE_whyprof"), condition)
}

/// Builds `./subject`, with `compiler` and `flags`, and its library.
fn build(desk: &Desk, compiler: &str, flags: &[&str]) {
    desk.folder.compile("tests/programs/calls/callee.c", &["-shared", "-fPIC", "-Wl,-soname,callee"]);
    desk.folder.compile_with(
        compiler,
        SUBJECT,
        &[flags, &["-w", "-fno-builtin", "callee", "-lm", "-Wl,-rpath,$ORIGIN"]].concat(),
    );
}

fn subject() -> Desk {
    let desk = desk(Condition::Unprivileged);
    build(&desk, "gcc", &[]);
    desk
}

/// Profiles a command that succeeds, and returns the report too.
#[track_caller]
fn calls(desk: &Desk, arguments: &str) -> (Said, Value) {
    let said = desk.run(&format!("calls -o out.whyprof {arguments}"), &[]);
    assert_eq!(said.status, Some(0), "{arguments}: {said:?}");
    (said, desk.json())
}

fn entries<'a>(report: &'a Value, function: &'a str) -> impl Iterator<Item = &'a Value> {
    report["calls"].as_array().unwrap().iter().filter(move |entry| entry["function"] == function)
}

/// The sum of `field` over the calls to `function`.
fn sum(report: &Value, function: &str, field: &str) -> u64 {
    entries(report, function).map(|entry| entry[field].as_u64().unwrap()).sum()
}

/// The caller, callee and count of each entry for `function`.
fn edges<'a>(report: &'a Value, function: &'a str) -> Vec<(&'a str, &'a str, u64)> {
    let edge =
        |it: &'a Value| (it["caller"].as_str().unwrap(), it["callee"].as_str().unwrap(), it["count"].as_u64().unwrap());
    let mut edges: Vec<_> = entries(report, function).map(edge).collect();
    edges.sort();
    edges
}
