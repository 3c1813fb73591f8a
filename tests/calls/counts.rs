//! Counts are exact, and the program behaves as it does alone.

use crate::{build, calls, desk, edges, entries, subject, sum};
use std::process::Command;
use testkit::{Condition, awkward, require, succeed};

#[test]
fn awkward_programs_pass_and_are_counted() {
    let desk = desk(Condition::PerfDenied);
    for program in awkward(&desk.folder) {
        for flags in ["--", "--outliers --", "--period 1 --"] {
            let (said, report) = calls(&desk, &format!("{flags} {}", program.display()));
            assert_eq!((&*said.stdout, sum(&report, "getppid", "count")), ("OK\n", 1000), "{flags} {program:?}");
        }
    }
}

#[test]
fn every_way_to_call_is_counted_once() {
    require(&["clang", "lld", "mold"]);
    let desk = desk(Condition::AsIs);
    let builds: [(&str, &[&str]); 8] = [
        ("gcc", &[]),
        ("gcc", &["-Wl,-z,now"]),
        ("gcc", &["-fcf-protection", "-Wl,-z,ibtplt"]),
        ("gcc", &["-fno-plt", "-s"]),
        ("gcc", &["-fno-pie", "-no-pie"]),
        ("gcc", &["-fuse-ld=lld"]),
        ("gcc", &["-fuse-ld=mold"]),
        ("clang", &["-fno-plt"]),
    ];
    for (compiler, flags) in builds {
        build(&desk, compiler, flags);
        for mode in ["--", "--outliers --", "--period 1 --"] {
            let (_, report) = calls(&desk, &format!("{mode} ./subject ways"));
            let expected = [
                ("trivial", "callee", 3000),
                ("cos", "libm.so.6", 1000),
                ("exp", "libm.so.6", 1000),
                ("strlen", "libc.so.6", 1000),
            ];
            for (function, callee, count) in expected {
                assert_eq!(
                    edges(&report, function),
                    [("subject", callee, count)],
                    "{function} {compiler} {flags:?} {mode}"
                );
            }
            // The two share their code, so a probe cannot tell them apart.
            assert_eq!(sum(&report, "memmove", "count") + sum(&report, "memcpy", "count"), 2000, "{flags:?} {mode}");
            let unhooked = report["calls_overview"]["unhooked"].as_array().unwrap();
            assert!(
                unhooked.iter().any(|it| it["function"] == "getsid"),
                "a name that was made at run time: {unhooked:?}"
            );
        }
    }
    let (_, report) = calls(&desk, "--self-calls -- ./subject ways");
    assert_eq!(edges(&report, "trivial"), [("callee", "callee", 1000), ("subject", "callee", 3000)]);
}

#[test]
fn an_interposed_function_belongs_to_the_interposer() {
    require(&["libjemalloc2"]);
    let desk = subject();
    desk.run("calls -- ./subject malloc 1000", &[("LD_PRELOAD", "libjemalloc.so.2")]);
    let report = desk.json();
    let edges = edges(&report, "malloc");
    assert!(edges.contains(&("subject", "libjemalloc.so.2", 1000)), "{edges:?}");
    assert!(edges.iter().any(|edge| (edge.0, edge.1) == ("libc.so.6", "libjemalloc.so.2")), "{edges:?}");
}

#[test]
fn threads_and_processes_add_up_and_share_bounded_memory() {
    let (_, report) = calls(&subject(), "-- ./subject crowd 10000");
    assert_eq!(sum(&report, "nothing", "count"), 4 * 120 * 10000);
    let threads = report["calls_overview"]["threads"].as_array().unwrap();
    assert_eq!(threads.iter().map(|thread| thread["threads"].as_u64().unwrap()).sum::<u64>(), 4 * 121);
    assert!(threads.len() <= 4 * (64 + 4), "{}", threads.len());
}

#[test]
fn a_child_of_a_raw_fork_counts_in_its_own_memory() {
    let (_, report) = calls(&subject(), "--period 1000000 --burst 1 -- ./subject raw-forks 10000");
    assert_eq!(sum(&report, "nothing", "count"), 1 + 4 * 10000);
    let threads = report["calls_overview"]["threads"].as_array().unwrap();
    let own = |thread: &serde_json::Value| {
        let mut calls = thread["calls"].as_array().unwrap().iter();
        calls.find(|call| call["function"] == "nothing").and_then(|call| call["count"].as_u64())
    };
    let mut counts: Vec<_> = threads.iter().map(own).collect();
    counts.sort();
    assert_eq!(counts, [10000, 10000, 10000, 10001].map(Some));
}

#[test]
fn return_addresses_floating_point_flags_and_lost_frames_do_no_harm() {
    let desk = subject();
    for mode in ["--", "--outliers --", "--period 1 --"] {
        let (_, report) = calls(&desk, &format!("{mode} ./subject delicate"));
        for function in ["who_called", "ends_in_who_called"] {
            assert_eq!(["count", "timed"].map(|field| sum(&report, function, field)), [250, 0]);
            assert!(entries(&report, function).all(|entry| entry["counted_only"] == true));
        }
        assert_eq!(sum(&report, "around", "count"), 50000);
    }
}

#[test]
fn a_program_with_a_conservative_collector_is_only_counted() {
    require(&["libgc1"]);
    let desk = subject();
    let said = desk.run("calls -- ./subject trivial 1000", &[("LD_PRELOAD", "libgc.so.1")]);
    assert!(said.stderr.contains("garbage collector"), "{said:?}");
    assert_eq!(["count", "timed"].map(|field| sum(&desk.json(), "trivial", field)), [1000, 0]);
}

#[test]
fn counts_agree_with_uftrace() {
    require(&["uftrace", "lua5.4"]);
    let desk = desk(Condition::AsIs);
    std::fs::write(desk.folder.path().join("it.lua"), "for i = 1, 500 do io.write(('%5.1f'):format(i):upper()) end")
        .unwrap();
    let uftrace =
        |arguments: &str| succeed(Command::new("uftrace").args(arguments.split(' ')).current_dir(desk.folder.path()));
    uftrace("record --force --no-event /usr/bin/lua5.4 it.lua");
    let theirs = String::from_utf8(uftrace("report --no-pager -f call").stdout).unwrap();
    let (_, report) = calls(&desk, "-- /usr/bin/lua5.4 it.lua");
    let rows = theirs
        .lines()
        .filter_map(|line| line.trim().split_once(' '))
        .filter_map(|(count, name)| Some((count.parse::<u64>().ok()?, name.trim())));
    // Lua seeds its string hashes anew in each run, and compares the strings that collide.
    let frequent: Vec<_> = rows.filter(|&(count, name)| count >= 500 && name != "memcmp").collect();
    assert!(frequent.len() >= 3, "{theirs}");
    for (count, name) in frequent {
        assert_eq!(
            edges(&report, name).iter().find(|edge| edge.0 == "lua5.4").map(|edge| edge.2),
            Some(count),
            "{name}"
        );
    }
}

#[test]
fn bursts_time_exactly_their_share() {
    let desk = subject();
    for (period, burst, timed) in
        [(1, 1, 131071), (7, 7, 131071), (1009, 1, 130), (65535, 200, 401), (65536, 200, 400), (1 << 40, 3, 3u64)]
    {
        let period: u64 = period;
        let (_, report) = calls(&desk, &format!("--period {period} --burst {burst} -- ./subject trivial 131071"));
        assert_eq!(
            ["count", "timed"].map(|field| sum(&report, "trivial", field)),
            [131071, timed],
            "{burst} of {period}"
        );
    }
    for flags in ["--period 0 --burst 1", "--period 5 --burst 0", "--period 5 --burst 6", "--burst 2"] {
        let said = desk.run(&format!("calls {flags} -- echo ran"), &[]);
        assert!(said.status == Some(125) && said.stdout.is_empty() && said.stderr.contains("--"), "{said:?}");
    }
}

#[test]
fn a_window_holds_only_its_own_calls() {
    let (_, report) = calls(&subject(), "--delay 1 --duration 0.5 -- ./subject phases");
    assert_eq!(["getuid", "getgid"].map(|function| sum(&report, function, "count")), [0, 0]);
    assert!((1..=100).contains(&sum(&report, "getppid", "count")));
    assert!((100_000_000..1_000_000_000).contains(&sum(&report, "nap", "total_ns")), "{report}");
}

#[test]
fn appended_runs_merge_and_filters_pick() {
    let desk = subject();
    calls(&desk, "-- ./subject trivial 1000");
    let (_, report) = calls(&desk, "--append -- ./subject trivial 234");
    assert_eq!(edges(&report, "trivial"), [("subject", "callee", 1234)]);
    let picked = desk.run("report --calls-from sub* --calls-to triv?al", &[]).stdout;
    assert!(
        picked.contains("1,234") && picked.contains("Histogram of trivial") && !picked.contains("fopen"),
        "{picked}"
    );
    assert!(desk.run("report --calls-to nothing", &[]).stdout.contains("filters leave none"));
}

#[test]
fn a_call_is_progress_even_to_an_indirect_function() {
    let desk = subject();
    desk.run("causal --end-to-end --progress call:memcpy -- ./subject memcpy 1234", &[]);
    let report = desk.json();
    let point = report["causal"]["progress"].as_array().unwrap().iter().find(|point| point["name"] == "call:memcpy");
    assert_eq!(point.unwrap()["visits"], 1234);
}
