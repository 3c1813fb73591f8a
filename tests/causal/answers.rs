//! What is found in real programs.

use crate::{BARRIER, Desk, PHASES, number};
use std::process::Command;
use testkit::{Condition, build_member, marked_line, repository, require, succeed};

fn has(names: &[String], line: &str) -> bool {
    names.iter().any(|name| name.ends_with(&format!("/{line}")))
}

/// Other load on the machine widens the intervals, so this asks only that they do not rule the order out.
#[track_caller]
fn assert_may_gain_more(desk: &Desk, better: &str, worse: &str) {
    let targets = desk.targets();
    let bound = |name: &str, bound: &str| {
        let target = targets.iter().find(|target| target["name"].as_str().unwrap().ends_with(name))?;
        Some(number(&target["points"].as_array()?.iter().find(|point| point["speedup"] == 0.5)?[bound]))
    };
    assert!(bound(better, "high").unwrap_or(1.0) > bound(worse, "low").unwrap_or(0.0), "{targets:?}");
}

#[test]
fn every_line_of_the_barrier_is_tried_however_it_is_built_and_run() {
    require(&["lld", "libjemalloc-dev"]);
    let builds: [(Condition, &[&str]); 7] = [
        (Condition::Unprivileged, &[]),
        (Condition::PerfDenied, &[]),
        (Condition::AsIs, &["-fuse-ld=lld"]),
        (Condition::AsIs, &["-Wl,--no-as-needed", "-ljemalloc"]),
        (Condition::AsIs, &["-gz", "-no-pie"]),
        (Condition::AsIs, &["-gsplit-dwarf"]),
        (Condition::AsIs, &["-fsanitize=address"]),
    ];
    for (condition, flags) in builds {
        let desk = Desk::under(condition);
        desk.folder.compile(BARRIER, flags);
        let said = desk.causal("-- ./barrier", &[("SECS", "1.5")]);
        let names = desk.names();
        assert!(
            ["LINE_A", "LINE_B"].iter().all(|marker| has(&names, &marked_line(BARRIER, marker))),
            "{flags:?}: {names:?}"
        );
        assert!(said.stderr.contains("SPIN(b);") && !said.stderr.contains("Note:"), "{flags:?}: {said:?}");
    }
}

/// If the wait were missed, the waiting side would pay for the speed-up and nothing would be gained.
#[test]
fn a_speedup_carries_through_every_kind_of_wait() {
    const WAITS: &str = "tests/programs/causal/waits.c";
    let desk = Desk::new();
    desk.folder.compile(WAITS, &[]);
    let modes = "condvar semaphore barrier futex pipe socket eventfd poll select epoll stdio join waitpid process";
    for mode in modes.split(' ') {
        let arguments = format!("--fixed-line {} --fixed-speedup 90 -- ./waits", marked_line(WAITS, "LINE_B"));
        desk.causal(&arguments, &[("MODE", mode), ("SECS", "1.2")]);
        let progress = &desk.json()["causal"]["progress"][0];
        // Other load on the machine shrinks the line's share of the time and widens the interval.
        let share =
            number(&progress["targets"][0]["cpu_ns"]) / number(&progress["visits"]) / number(&progress["period_ns"]);
        assert!(number(&progress["targets"][0]["points"][1]["high"]) > 0.5 * share, "{mode}: {progress}");
    }
}

#[test]
fn a_line_gains_no_more_than_its_phase() {
    let desk = Desk::new();
    desk.folder.compile(PHASES, &[]);
    desk.causal("-- ./phases", &[("SECS", "1.5")]);
    let targets = desk.targets();
    assert!(["LINE_A", "LINE_B"].iter().all(|marker| has(&desk.names(), &marked_line(PHASES, marker))));
    for point in targets.iter().flat_map(|target| target["points"].as_array().unwrap()) {
        assert!(number(&point["low"]) < 0.65 * number(&point["speedup"]) + 0.01, "{targets:?}");
    }
}

#[test]
fn the_example_is_profiled_through_cargo_run() {
    let desk = Desk::new();
    build_member("example");
    let cargo = [env!("CARGO"), "run", "--quiet", "--release", "--package", "example", "--manifest-path"];
    let said = succeed(desk.command(["causal", "--"]).args(cargo).arg(repository("Cargo.toml")));
    assert!(said.stdout.starts_with(b"Encoded "));
    assert_eq!(desk.json()["causal"]["progress"][0]["name"], "frame");
    let (names, source) = (desk.names(), "crates/example/src/main.rs");
    assert!(
        ["the hottest", "the bottleneck"].iter().all(|marker| has(&names, &marked_line(source, marker))),
        "{names:?}"
    );
    assert_may_gain_more(&desk, &marked_line(source, "the bottleneck"), &marked_line(source, "the hottest"));
}

#[test]
fn library_time_belongs_to_the_users_line_and_stacks_are_kept() {
    const ANNOTATED: &str = "tests/programs/causal/annotated.cc";
    require(&["coz-profiler"]);
    let desk = Desk::new();
    desk.folder.compile(ANNOTATED, &["-fomit-frame-pointer"]);
    let said = desk.causal("-- ./annotated", &[]);
    assert!(said.stderr.contains("served\\u{1b}[2J") && !said.stderr.contains('\x1b'), "{said:?}");
    let (report, names) = (desk.json(), desk.names());
    assert_eq!(report["causal"]["progress"].as_array().unwrap().len(), 2);
    assert!(
        has(&names, &marked_line(ANNOTATED, "LINE_B"))
            && !names.iter().any(|name| name.contains("include") || name.contains("std::")),
        "{names:?}"
    );
    let frames: Vec<&str> =
        report["stacks"][0]["frames"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
    let at = |name| frames.iter().position(|frame| *frame == name).unwrap_or_else(|| panic!("no {name} in {frames:?}"));
    assert!(
        at("_start") == 0 && at("main") + 1 == at("shop::serve") && frames[at("shop::serve") + 1].starts_with("std::")
    );

    desk.causal("--source-scope %/bits/stl_algo.h -- ./annotated", &[]);
    assert!(
        desk.targets().iter().all(|it| it["kind"] != "line" || it["name"].as_str().unwrap().contains("stl_algo.h:"))
    );
    desk.causal("--fixed-function serve -- ./annotated", &[]);
    assert_eq!(desk.names(), ["shop::serve"]);
    assert!(desk.causal("-s %.nothing -b MAIN --- ./annotated", &[]).stderr.contains("No sampled code matches"));
}

#[test]
fn time_in_libc_in_the_kernel_and_asleep_belongs_to_the_calling_line() {
    const OFFCPU: &str = "tests/programs/truth/offcpu.c";
    let desk = Desk::new();
    desk.folder.compile(OFFCPU, &[]);
    for mode in ["libc", "kernel", "sleep"] {
        let line = marked_line(OFFCPU, &format!("LINE_B {mode}"));
        desk.causal(&format!("--fixed-line {line} -- ./offcpu"), &[("MODE", mode)]);
        assert!(has(&desk.names(), &line) && desk.targets()[0]["points"].as_array().unwrap().len() > 1, "{mode}");
    }
}

#[test]
fn code_is_found_behind_a_shell_a_cleared_environment_and_dlopen() {
    const PLUGIN: &str = "tests/programs/causal/plugin.c";
    let desk = Desk::new();
    let library = desk.folder.compile(PLUGIN, &["-DPLUGIN", "-shared", "-fPIC"]);
    std::fs::rename(library, desk.folder.path().join("libplugin.so")).unwrap();
    desk.folder.compile(PLUGIN, &[]);
    let line = marked_line(PLUGIN, "LINE_B");
    let user = if testkit::is_root() { "setpriv --reuid 65534 --regid 65534 --clear-groups" } else { "" };
    succeed(&mut desk.command([
        "causal",
        "--fixed-line",
        &line,
        "--",
        "sh",
        "-c",
        &format!("{user} env -i ./plugin | cat"),
    ]));
    assert!(has(&desk.names(), &line));
}

#[test]
fn named_progress_points_count_exactly() {
    let desk = Desk::new();
    desk.folder.compile(PHASES, &[]);
    let arguments = "--end-to-end -p fn:operation_done -p call:printf --progress phases.c:9 -- ./phases";
    desk.causal(arguments, &[("SECS", "0.1"), ("GRAIN", "0.1")]);
    let report = desk.json();
    let visits = |name: &str| {
        number(
            &report["causal"]["progress"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()["visits"],
        )
    };
    assert_eq!(
        ["end-to-end", "op", "fn:operation_done", "call:printf", "phases.c:9"].map(visits),
        [1.0, 340.0, 340.0, 1.0, 170.0]
    );
}

#[test]
fn whole_runs_of_a_stripped_program_rank_its_functions() {
    require(&["pigz"]);
    let desk = Desk::new();
    let input = desk.folder.path().join("input");
    std::fs::write(&input, (0..400_000).map(|number: u64| format!("{}\n", number * number)).collect::<String>())
        .unwrap();
    let alone = succeed(Command::new("pigz").args(["-p2", "-n"]).stdin(std::fs::File::open(&input).unwrap())).stdout;
    let mut whyprof = desk.command("causal --end-to-end --runs 7 -- pigz -p2 -n".split(' '));
    assert!(succeed(whyprof.stdin(std::fs::File::open(&input).unwrap())).stdout == alone.repeat(7));
    assert_eq!(desk.json()["causal"]["experiments"], 7);
    let names = desk.names();
    assert!(names.iter().any(|name| name.starts_with("pigz+0x")) && names.contains(&"deflate".into()), "{names:?}");
}

#[test]
fn functions_and_library_calls_are_told_apart_by_their_callers() {
    let desk = Desk::new();
    desk.folder.compile("tests/programs/causal/callers.c", &[]);
    for (kind, wanted) in [("calls", "memset"), ("functions", "shared")] {
        desk.causal(&format!("--targets {kind} -- ./callers"), &[("SECS", "2.5")]);
        let (names, targets) = (desk.names(), desk.targets());
        assert!(
            ["", " from idle", " from critical"].iter().all(|from| names.contains(&format!("{wanted}{from}"))),
            "{names:?}"
        );
        assert!(targets.iter().all(|target| kind.starts_with(target["kind"].as_str().unwrap())));
        assert_may_gain_more(&desk, &format!("{wanted} from critical"), &format!("{wanted} from idle"));
    }
    succeed(&mut desk.command(["causal", "--fixed-function", "memset from idle", "--", "./callers"]));
    assert_eq!(desk.names(), ["memset from idle"]);
}

#[test]
fn a_call_has_the_name_that_its_caller_or_the_user_gives_it() {
    let desk = Desk::new();
    let cases = [
        ("-fplt", "", "--targets calls", "memcmp"),
        ("-fplt", "", "--fixed-function bcmp", "bcmp"),
        ("-fplt", "jumps", "--targets calls", "bcopy"),
        ("-fno-plt", "jumps", "--fixed-function bcopy", "bcopy"),
    ];
    for (linkage, mode, flags, name) in cases {
        desk.folder.compile("tests/programs/causal/aliases.c", &["-fno-builtin", linkage]);
        desk.causal(&format!("{flags} -- ./aliases"), &[("MODE", mode), ("SECS", "1.5")]);
        assert!(desk.names().contains(&name.into()), "{:?}", desk.names());
        let of_libc = desk.run("report --format json --module libc.so.6", &[]).stdout;
        let of_libc: serde_json::Value = serde_json::from_str(&of_libc).unwrap();
        assert!(of_libc["causal"]["progress"][0]["targets"].as_array().unwrap().iter().any(|it| it["name"] == name));
    }
}

#[test]
fn latency_is_what_the_program_itself_measures() {
    let desk = Desk::new();
    desk.folder.compile("tests/programs/truth/latency.c", &[]);
    let said =
        desk.causal("--fixed-speedup 0 --latency fn:request_begins,fn:request_ends -- ./latency", &[("SECS", "2")]);
    let (own, report): (f64, _) = (said.stdout.trim().parse().unwrap(), desk.json());
    let points = report["causal"]["progress"].as_array().unwrap();
    assert_eq!(points.len(), 2);
    for point in points {
        // Baselines cover only a part of the run.
        assert!(
            point["kind"] == "latency" && (number(&point["period_ns"]) / own).ln().abs() < 0.6,
            "{own} against {point}"
        );
    }
}

#[test]
fn requests_that_never_end_do_not_pass_for_latency() {
    let desk = Desk::new();
    desk.folder.compile("tests/programs/causal/requests.c", &[]);
    for (arguments, why) in
        [("fn:begin,fn:end -- ./requests 50", "grew"), ("fn:end,fn:begin -- ./requests 999999999", "first")]
    {
        let said = desk.causal(&format!("--latency {arguments}"), &[]);
        assert!(said.stderr.contains("was not measured") && said.stderr.contains(why), "{said:?}");
    }
    // One is in flight for half of the time, unless those of earlier runs still count.
    desk.causal("--latency fn:begin,fn:end --fixed-speedup 0 --runs 4 -- ./requests 0", &[]);
    let report = desk.json();
    let point = report["causal"]["progress"].as_array().unwrap().iter().find(|it| it["kind"] == "latency").unwrap();
    assert!(number(&point["period_ns"]) * number(&point["visits"]) < 2e9, "{point}");
}

#[test]
fn a_loop_that_sleeps_until_deadlines_is_known_to_be_paced() {
    let desk = Desk::new();
    desk.folder.compile("tests/programs/truth/paced.c", &[]);
    desk.folder.compile("tests/programs/truth/offcpu.c", &[]);
    for (program, mode, paced) in [("paced", "absolute", true), ("offcpu", "sleep", false)] {
        desk.causal(&format!("-- ./{program}"), &[("MODE", mode), ("GRAIN", "0.1")]);
        assert_eq!(desk.json()["causal"]["progress"][0]["paced"], paced, "{program}");
    }
}
