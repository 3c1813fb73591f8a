//! Threads, processes, flags and reports.

use crate::{SHAPES, desk, function, list, number, paths, profile, section};
use serde_json::Value;
use testkit::{Desk, marked_line};

const CROWD: &str = "tests/programs/paths/crowd.c";

fn counts(function: &Value) -> Vec<u64> {
    let mut counts: Vec<u64> = list(&function["paths"]).iter().map(|path| number(&path["count"])).collect();
    counts.sort_unstable();
    counts
}

fn cached(desk: &Desk) -> usize {
    std::fs::read_dir(desk.folder.path().join("whyprof")).unwrap().count()
}

#[test]
fn a_program_that_cannot_reach_the_cache_is_counted_all_the_same() {
    let desk = desk();
    desk.folder.compile(SHAPES, &[]);
    let section = profile(&desk, &["--module=shapes"], &["sh", "-c", "./shapes; rm -rf whyprof; ./shapes"]);
    assert_eq!(function(&section, "leaf")["entries"], 400);
}

#[test]
fn the_targets_of_calls_through_pointers_are_estimated_at_every_pace() {
    let desk = desk();
    desk.folder.compile("tests/programs/export/weights.c", &[]);
    for flags in [&["--module=*"][..], &["--period=1009"], &["--sample", "--ticks=2"]] {
        let section = profile(&desk, flags, &["./weights", "30000000", "pointer"]);
        let share = |caller, callee| {
            let mut calls = list(&function(&section, caller)["indirect_calls"]).iter();
            calls.find(|call| call["target"] == function(&section, callee)["address"]).unwrap()["estimated_share"]
                .as_f64()
                .unwrap()
        };
        assert_eq!(share("main", "pick"), 1.0, "{flags:?}");
        assert!((share("dispatch", "often") - 0.75).abs() < 0.05, "{flags:?}: {}", share("dispatch", "often"));
    }
}

#[test]
fn counts_are_exact_across_threads_forks_signals_and_sigkill() {
    let desk = desk();
    desk.folder.compile(CROWD, &["-O0"]);
    let said = paths(&desk, "-o last.whyprof ./crowd".split(' '));
    assert_eq!(said.status, Some(137), "{said:?}");
    let (handled, tenth): (u64, u64) = (said.stdout.trim().parse().unwrap(), 28 * 10_000);
    let section = section(&desk);
    assert_eq!(counts(function(&section, "work")), [tenth, tenth, 4 * tenth, 4 * tenth + handled]);
    assert_eq!(function(&section, "work")["entries"], 10 * tenth + handled);
    assert_eq!(function(&section, "run")["loops"][0]["trips"], 28 * 100_001);
    assert_eq!(function(&section, "run")["loops"][0]["entries"], 28);
}

#[test]
fn a_named_function_shows_its_lines_and_the_paths_that_never_ran() {
    let desk = desk();
    desk.folder.compile(CROWD, &["-O0"]);
    paths(&desk, "--function wor? -o last.whyprof ./crowd".split(' '));
    let section = section(&desk);
    let work = function(&section, "work");
    assert_eq!((list(&section["functions"]).len(), number(&section["modules"][0]["functions"])), (1, 1));
    assert_eq!((number(&work["possible"]), list(&work["never_ran"]).len()), (12, 8));
    let report = desk.run("report last.whyprof", &[]).stdout;
    let branch = format!("{} falls through 6", marked_line(CROWD, "FIRST"));
    assert!(report.split_whitespace().collect::<Vec<_>>().join(" ").contains(&branch), "{report}");
    assert!(report.contains("Correlated branches"), "{report}");
    assert!(report.contains("8 of the 12 paths of work never ran"), "{report}");
    // The paths take 40%, 10%, 10% and 40%. Independent branches would give them 12%, 15%, 3% and 10%, since
    // unoptimised code branches once more on the value of the second condition.
    assert!((section["edge_predicted_share"].as_f64().unwrap() - 0.35).abs() < 0.02, "{section}");
    assert_eq!(section["covering_90_percent"], 4);
}

#[test]
fn a_function_that_is_not_understood_runs_as_it_is_and_is_listed() {
    let desk = desk();
    let program = desk.folder.compile("tests/programs/paths/odd.c", &[]);
    let section = profile(&desk, &[], &[program.to_str().unwrap()]);
    assert_eq!(function(&section, "all")["entries"], 100);
    let skipped = list(&section["modules"][0]["skipped"]);
    for (name, reason) in
        [("holds_data", "holds data"), ("counts_down", "cannot be moved"), ("may_fault", "where its own code")]
    {
        let is_it = |it: &Value| it["name"] == name && it["reason"].as_str().unwrap().contains(reason);
        assert!(skipped.iter().any(is_it), "{skipped:?}");
    }
}

#[test]
fn a_way_is_named_by_the_line_that_it_leads_to_and_a_loop_by_its_test() {
    const CASES: &str = "tests/programs/paths/cases.c";
    let desk = desk();
    let program = desk.folder.compile(CASES, &[]);
    profile(&desk, &["--function", "choose", "--function", "nest"], &[program.to_str().unwrap()]);
    let report = desk.run("report last.whyprof", &[]).stdout;
    let line = |mark| testkit::marked_line(CASES, mark);
    assert!(["TIMES", "MINUS"].iter().all(|mark| report.contains(&format!("switches to {}", line(mark)))), "{report}");
    let loops = report.split_once("Trips each time").unwrap().1;
    assert!(loops.lines().skip(1).zip(["INNER", "OUTER"]).all(|(row, mark)| row.ends_with(&line(mark))), "{report}");
}

#[test]
fn a_stripped_program_is_counted_alike_and_runs_add_up() {
    let desk = desk();
    let program = desk.folder.compile(SHAPES, &[]);
    let command = [program.to_str().unwrap()];
    let named = profile(&desk, &[], &command);
    let leaf = function(&named, "leaf");
    testkit::succeed(std::process::Command::new("strip").arg(&program));
    let name = format!("shapes+{:#x}", number(&leaf["address"]));
    assert_eq!(function(&profile(&desk, &[], &command), &name)["paths"], leaf["paths"]);
    // This run finds its clones in the cache.
    let before = cached(&desk);
    let twice: Vec<u64> = counts(leaf).iter().map(|count| 2 * count).collect();
    assert_eq!(counts(function(&profile(&desk, &["--append"], &command), &name)), twice);
    assert_eq!(cached(&desk), before);
    assert_eq!(function(&profile(&desk, &["--function", &name], &command), &name)["entries"], 200);
}

#[test]
fn a_long_run_tunes_the_next_and_no_count_changes() {
    let desk = desk();
    desk.folder.compile(CROWD, &["-O0"]);
    let run = |flags: &str| {
        paths(&desk, format!("{flags} -o last.whyprof ./crowd").split(' '));
        (cached(&desk), function(&section(&desk), "run")["paths"].clone())
    };
    let runs = ["--no-tune", "--delay=0", "--delay=0", "--delay=0"].map(run);
    // After the first run come the lesson, then the tuned clones, and then nothing new.
    assert_eq!(runs.each_ref().map(|run| run.0 - runs[0].0), [0, 1, 2, 2]);
    assert!(runs.iter().all(|run| run.1 == runs[0].1));
}

#[test]
fn a_library_is_counted_when_it_is_opened_later() {
    let desk = desk();
    testkit::require(&["perl"]);
    let section =
        profile(&desk, &["--module", "POSIX.so"], &["perl", "-MPOSIX", "-e", "print floor($_ / 3) for 1..1234"]);
    assert_eq!(list(&section["modules"]).len(), 1);
    assert!(list(&section["functions"]).iter().any(|function| function["entries"] == 1234), "{section}");
}

#[test]
fn only_the_window_is_measured() {
    let desk = desk();
    desk.folder.compile(SHAPES, &[]);
    let script = "./shapes; sleep 2.5; ./shapes; ./shapes; until test -e last.whyprof; do sleep 0.1; done; ./shapes";
    let said = paths(
        &desk,
        "--module shapes --delay 2 --duration 3 --checkpoint 0 -o last.whyprof -- sh -c".split(' ').chain([script]),
    );
    assert_eq!((said.status, said.stdout.lines().count()), (Some(0), 4), "{said:?}");
    assert_eq!(function(&section(&desk), "main")["entries"], 2);
}

#[test]
fn a_glob_that_names_nothing_is_an_error() {
    let desk = desk();
    desk.folder.compile(SHAPES, &[]);
    for (flag, advice) in [("--module", "libc.so.6"), ("--function", "try '*absent*'"), ("--tune", "cannot read")] {
        let said = paths(&desk, [flag, "absent", "./shapes"]);
        assert!(said.status == Some(125) && said.stderr.contains(advice), "{said:?}");
    }
}
