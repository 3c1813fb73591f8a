//! Times land where they belong. The subject spins by its CPU clock, so that a loaded machine changes little.

use crate::{SUBJECT, calls, entries, subject, sum};
use std::process::Command;
use testkit::{marked_line, succeed};

const MS: f64 = 1e6;

#[track_caller]
fn assert_near(ns: u64, expected_ms: f64, share: f64) {
    assert!((ns as f64 / MS / expected_ms - 1.0).abs() <= share, "{ns} ns is not {expected_ms} ms");
}

#[test]
fn time_is_split_under_callbacks_and_sleep() {
    let (_, report) = calls(&subject(), "-- ./subject times");
    let of = |function, field| sum(&report, function, field);
    assert_near(of("around", "running_ns"), 60.0, 0.25);
    assert_near(of("spin", "running_ns"), 40.0, 0.25);
    let own = of("around", "self_ns");
    assert!(own > 12_000_000 && own + of("spin", "total_ns") <= of("around", "total_ns") + 1000, "{report}");
    assert!(of("nap", "total_ns") >= 40_000_000 && of("nap", "running_ns") < 10_000_000, "{report}");
    assert!(of("nap", "blocked_ns") + of("nap", "preempted_ns") >= 35_000_000 && of("nap", "self_ns") < 5_000_000);
    assert!(of("nap", "blocked_ns") > 0 && of("spin", "blocked_ns") < 5_000_000, "{report}");
    assert_eq!(of("nap", "timed"), 20);
    let shares = entries(&report, "spin").next().unwrap()["vs_mean"].as_array().unwrap().clone();
    assert!((shares.iter().map(|share| share.as_f64().unwrap()).sum::<f64>() - 1.0).abs() < 1e-9);
    let components = report["calls_overview"]["components"].as_array().unwrap();
    let callee = components.iter().find(|component| component["name"] == "callee").unwrap();
    assert_near(callee["running_ns"].as_u64().unwrap(), 55.0, 0.35);
}

#[test]
fn preemption_agrees_with_the_kernel() {
    let desk = subject();
    let core =
        String::from_utf8(succeed(Command::new("sh").args(["-c", "cut -d' ' -f39 /proc/self/stat"])).stdout).unwrap();
    let script = "while :; do :; done & ./subject contended; kill $!";
    let said =
        succeed(&mut desk.command(["calls", "--", "taskset", "-c", core.trim(), "timeout", "60", "sh", "-c", script]));
    let kernels: f64 = String::from_utf8(said.stdout).unwrap().trim().parse().unwrap();
    let report = desk.json();
    assert!(kernels > 30.0 * MS);
    // The rest of that wait fell between the calls, in the agent.
    assert_near(sum(&report, "spin", "preempted_ns"), kernels / MS, 0.3);
}

#[test]
fn stalls_among_ten_million_calls_are_caught_and_explained() {
    // They are long enough to stand out from the preemptions of a loaded machine.
    let (_, report) = calls(&subject(), "--outliers -- ./subject stalls 100");
    let entry = entries(&report, "stall").next().unwrap();
    assert_eq!(entry["count"], 10_000_000);
    let outliers = entry["outliers"].as_array().unwrap();
    let find = |field: &str| {
        outliers.iter().find(|it| it[field].as_f64().unwrap() > 60.0 * MS).unwrap_or_else(|| panic!("{entry}"))
    };
    assert_eq!(find("blocked_ns")["cause"], "blocked");
    assert_ne!(find("running_ns")["cause"], "blocked");
    assert!(find("running_ns")["site"].as_str().unwrap().contains(&marked_line(SUBJECT, "STALL")), "{entry}");
}

#[test]
fn a_hot_function_is_sampled_until_it_turns_slow() {
    let (_, report) = calls(&subject(), "-- ./subject slowing");
    assert!(sum(&report, "stall", "timed") < 1_000_000, "{report}");
    let waited = sum(&report, "stall", "blocked_ns") + sum(&report, "stall", "preempted_ns");
    assert!(waited > 200_000_000, "{report}");
}

#[test]
fn a_child_that_has_yet_to_be_waited_for_runs_no_more() {
    let desk = crate::desk(testkit::Condition::AsIs);
    desk.folder.compile("tests/programs/calls/zombie.c", &[]);
    let (_, report) = calls(&desk, "-- ./zombie");
    let components = report["calls_overview"]["components"].as_array().unwrap();
    let own = components.iter().find(|component| component["name"] == "zombie").unwrap();
    assert!(own["running_ns"].as_f64().unwrap() < 500.0 * MS, "{own}");
}
