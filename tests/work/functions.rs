//! The calls of functions as work items.

use super::{counts, desk, desk_with, figure, kind, work};
use testkit::{Condition, Said, awkward, require};

#[test]
fn counts_are_exact_on_many_threads_and_after_a_crash() {
    let desk = desk_with("functions.c", &[]);
    let (_, report) = work(&desk, "--function tick -- ./functions threads");
    assert_eq!(counts(&report), [("tick", 801_000)]);
    let workers = report["work_overview"]["workers"].as_array().unwrap();
    assert_eq!(workers.iter().map(|worker| worker["threads"].as_u64().unwrap()).sum::<u64>(), 17);
    assert!(report["work_overview"]["imbalance"].as_f64().unwrap() > 1.0);

    let said = desk.run("work -o out.whyprof --append -f tick -f crash --period 7 --burst 2 -- ./functions crash", &[]);
    let report = desk.json();
    assert_eq!((said.status, counts(&report)), (Some(137), vec![("crash", 1), ("tick", 1_602_000)]));
    assert!(kind(&report, "crash")["unfinished"] == 1 && figure(&report, "crash", "wall_ns", "total") > 1.9e6);
    let sampled = kind(&report, "tick")["timed"].as_u64().unwrap() - 801_000;
    assert!(sampled.abs_diff(801_000 * 2 / 7) < 40, "{sampled}");
}

#[test]
fn a_signal_handler_loses_no_count() {
    let (said, report) = work(&desk_with("functions.c", &[]), "-f tick -- ./functions signals");
    assert_eq!(counts(&report), [("tick", said.stdout.trim().parse().unwrap())]);
}

#[test]
fn extremes_and_percentiles_are_those_of_known_durations() {
    let (_, report) = work(&desk_with("functions.c", &[]), "-f spin -- ./functions durations");
    let wall = |field| figure(&report, "spin", "wall_ns", field);
    let bounds = [("min", 19.9e3, 21e3), ("p50", 19.9e3, 23e3), ("p90", 190e3, 225e3), ("max", 19.9e6, wall("total"))];
    for (field, low, high) in bounds {
        assert!((low..high).contains(&wall(field)), "{field}: {report}");
    }
    assert!(wall("total") > 75e6 && (wall("mean") * 1000.0 - wall("total")).abs() < 1.0);
}

#[test]
fn nesting_recursion_and_tail_calls_add_up() {
    let desk = desk_with("functions.c", &["-O1", "-foptimize-sibling-calls"]);
    for sampling in ["", " --period 4"] {
        let flags = "-f main -f outer -f burn -f tick -f fib -f p?ng -c cpu_ns";
        let (_, report) = work(&desk, &format!("{flags}{sampling} -- ./functions nesting"));
        let expected =
            [("burn", 40), ("fib", 1973), ("main", 1), ("outer", 40), ("ping", 50), ("pong", 50), ("tick", 80)];
        assert_eq!((counts(&report), &kind(&report, "fib")["recursive"]), (expected.into(), &1972.into()));
        let cpu = |name, field| figure(&report, name, "cpu_ns", field);
        assert!(cpu("burn", "self") >= 40e6 && cpu("outer", "self") < cpu("burn", "self") / 4.0, "{report}");
        assert_eq!(cpu("fib", "total"), cpu("fib", "max"));
        if sampling.is_empty() {
            assert_eq!(cpu("outer", "total"), cpu("outer", "self") + cpu("burn", "total") + cpu("tick", "total"));
            assert_eq!(report["work_overview"]["counters"]["cpu_ns"]["total"], cpu("main", "total") as u64);
        }
    }
}

#[test]
fn longjmp_leaves_items_unfinished_and_later_ones_whole() {
    let (_, report) = work(&desk_with("functions.c", &[]), "-f through -f escape -f outer -- ./functions longjmp");
    assert_eq!(counts(&report), [("escape", 50_000), ("outer", 10), ("through", 50_000)]);
    assert!(kind(&report, "through")["unfinished"] == 50_000 && kind(&report, "outer")["timed"] == 10, "{report}");
    assert_eq!(kind(&report, "outer")["inside"].as_array().unwrap().len(), 0);
}

#[test]
fn an_exception_ends_an_item_and_instances_are_merged() {
    let desk = desk_with("generic.cc", &[]);
    let (_, report) = work(&desk, "-f Queue::push -- ./generic");
    assert_eq!(counts(&report), [("checking", 40_003), ("shop::Queue::push", 40_003)]);
    assert_eq!(kind(&report, "shop::Queue::push")["timed"], 40_003);
    assert!(figure(&report, "shop::Queue::push", "wall_ns", "max") < 400e6);
    let (_, report) = work(&desk, "-f push --instances -- ./generic");
    assert_eq!(counts(&report)[1..], [("shop::Queue<double>::push", 3), ("shop::Queue<int>::push", 40_000)]);
}

#[test]
fn a_loop_to_the_entry_is_one_call_and_registers_are_kept() {
    let (_, report) = work(&desk_with("functions.c", &[]), "-f countdown -c descheduled_ns -- ./functions registers");
    assert_eq!(counts(&report), [("countdown", 5)]);
}

#[test]
fn only_the_window_is_measured() {
    let (_, report) = work(&desk_with("functions.c", &[]), "-f tick --delay 1.1 --duration 1.5 -- ./functions phases");
    assert_eq!(counts(&report), [("tick", 10)]);
}

#[test]
fn a_pattern_that_matches_nothing_says_why() {
    let desk = desk_with("functions.c", &[]);
    for (flags, words) in [
        ("-f otuer", "The nearest names are outer"),
        ("-f now", "now was inlined away, for one into "),
        ("-f strcmp", "`whyprof calls` times it"),
        ("-f tick --module libz*", "--module matches none of the program's modules: functions, "),
    ] {
        let said = desk.run(&format!("work {flags} -- ./functions nothing"), &[]);
        assert!(said.status == Some(125) && said.stderr.contains(words), "{flags}: {said:?}");
    }
    assert!(work(&desk, "-f tick -- ./functions nothing").0.stderr.contains("No work item began"));
}

#[test]
fn awkward_programs_run_with_every_function_measured() {
    let desk = desk(Condition::AsIs);
    for program in awkward(&desk.folder) {
        let alone = std::process::Command::new(&program).current_dir(desk.folder.path()).output().unwrap();
        for flags in ["-f * -c allocations,cpu_ns", "-f * -m *"] {
            let said: Said = desk.run(&format!("work -o out.whyprof {flags} -- {}", program.display()), &[]);
            assert_eq!(said.stdout.as_bytes(), alone.stdout, "{program:?} {flags}: {said:?}");
        }
    }
}

#[test]
fn each_step_of_debians_sqlite_is_counted() {
    require(&["sqlite3"]);
    let desk = desk(Condition::PerfDenied);
    let steps = |rows: u32| {
        let query = format!("select value from generate_series(1, {rows})");
        let output = desk.command(["work", "-f", "sqlite3_step", "--", "sqlite3", ":memory:", &query]).output();
        assert_eq!(Said::from(output.unwrap()).stdout.lines().count(), rows as usize);
        kind(&desk.json(), "sqlite3_step")["timed"].as_u64().unwrap()
    };
    assert_eq!(steps(5000) - steps(1000), 4000);
}
