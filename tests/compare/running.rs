//! How the commands are run.

use crate::{Desk, number};
use std::collections::BTreeSet;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use testkit::ratios::{Invocation, ratios};
use testkit::succeed;

#[test]
fn blocks_are_shuffled_and_the_environment_varies_between_them() {
    let desk = Desk::default();
    desk.script("log", "echo $1 ${#WHYPROF_PADDING} >>$2");
    desk.compare(0, &["--runs", "40", "./log a varied", "./log b varied"]);
    let lines = desk.lines("varied");
    let runs: Vec<_> = lines.iter().map(|line| line.split_once(' ').unwrap()).collect();
    assert_eq!(runs.len(), 80);
    assert!(runs.chunks(2).all(|block| block[0].0 != block[1].0 && block[0].1 == block[1].1));
    assert_eq!(runs.iter().step_by(2).map(|run| run.0).collect::<BTreeSet<_>>().len(), 2);
    assert!(runs.iter().map(|run| run.1).collect::<BTreeSet<_>>().len() > 30);
    desk.compare(0, &["--runs", "2", "--no-vary", "./log a fixed", "./log a fixed"]);
    assert_eq!(desk.lines("fixed"), ["a 0"; 4]);
}

#[test]
fn a_program_keeps_its_path_name_and_signals_and_nothing_is_left_behind() {
    let desk = Desk::default();
    succeed(Command::new("cp").arg("/bin/sh").arg(desk.0.path().join("old")));
    succeed(Command::new("cp").arg("/bin/sh").arg(desk.0.path().join("new")));
    desk.script("tell", "{ readlink /proc/$$/exe; tr '\\0' ' ' </proc/$$/cmdline; ls /proc/self/fd; ls -A; grep -E '^Sig(Blk|Ign)' /proc/self/status; } >$1");
    desk.write("compared", "");
    succeed(Command::new("sh").args(["-c", "exec ./new tell compared"]).current_dir(desk.0.path()));
    let alone = desk.lines("compared");
    desk.compare(0, &["-r", "3", "-o", "/dev/null", "./old tell /dev/null", "./new tell compared"]);
    assert_eq!(desk.lines("compared"), alone);
    assert_eq!(std::fs::read_dir(desk.0.path()).unwrap().count(), 4);
}

#[test]
fn chores_run_when_hyperfine_users_expect() {
    let desk = Desk::default();
    desk.script("log", "echo $1 >>order");
    let chores = ["-s", "./log setup", "-p", "./log pa", "-p", "./log pb && true", "-c", "./log cleanup"];
    desk.compare(0, &[&chores[..], &["-w", "2", "-r", "3", "./log a", "./log b"]].concat());
    let order = desk.lines("order");
    assert_eq!((order.len(), &*order[0], &*order[21]), (22, "setup", "cleanup"));
    assert!(order[1..21].chunks(2).all(|run| run[0] == format!("p{}", run[1])), "{order:?}");
    desk.compare(0, &["-r", "1", "-s", "cp /bin/true made", "-p", "cp /bin/true late", "./made", "./late"]);
}

#[test]
fn a_failing_chore_keeps_the_results_and_still_cleans_up() {
    let desk = Desk::default();
    let prepare = "echo >>count; [ $(wc -l <count) -lt 8 ]";
    let said = desk.compare(125, &["-p", prepare, "-c", "echo done >clean", "true", "true"]);
    assert!(said.contains("the prepare command") && said.contains("--show-output"), "{said}");
    assert_eq!((desk.json()["comparisons"][0]["pairs"].as_u64(), desk.lines("clean").len()), (Some(3), 1));
}

#[test]
fn every_run_reads_the_input_and_output_is_shown_on_request() {
    let desk = Desk::default();
    desk.write("in", "hello\n");
    let arguments = ["-r", "2", "--input", "in", "--show-output", "-S", "sh", "cat", "cat | cat"];
    assert_eq!(succeed(&mut desk.whyprof("compare", &arguments)).stdout, b"hello\n".repeat(4));
    let literal = succeed(&mut desk.whyprof("compare", &["-r", "1", "-N", "--show-output", "echo $X *", "true"]));
    assert_eq!(literal.stdout, b"$X *\n");
}

#[test]
fn peak_memory_is_the_commands_own() {
    let desk = Desk::default();
    desk.0.compile("tests/programs/compare/touch.c", &["-static"]);
    // whyprof is larger than the smaller command, and grows with its results.
    desk.compare(0, &["-o", "out", "-r", "300", "./touch 0", "./touch 0"]);
    desk.compare(0, &["-o", "out", "--append", "-r", "5", "--metric", "memory", "./touch 0", "./touch 64"]);
    let json = desk.json();
    let mib = |benchmark: usize, side: usize| {
        number(&json["benchmarks"][benchmark]["sides"][side]["metrics"]["memory"]["max"]) / f64::from(1 << 20)
    };
    assert!(
        mib(0, 0).max(mib(1, 0)) < 1.5 && (63.0..68.0).contains(&mib(1, 1)),
        "{:?}",
        [mib(0, 0), mib(1, 0), mib(1, 1)]
    );
    assert_eq!(json["comparisons"][1]["verdict"], "slower");
}

/// Hangs, with a child, an orphan in a session of its own, and itself listed in `pids`.
const HANG: &str =
    "trap '' TERM INT; sleep 60 & echo $! >>pids; (setsid sleep 60 & echo $! >>pids); echo $$ >>pids; wait";

fn running(pid: &String) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn a_timed_out_command_leaves_no_children_but_the_setups_server_lives() {
    let desk = Desk::default();
    desk.script("hang", HANG);
    let server = ["-s", "sleep 60 & echo $! >server", "-c", "kill $(cat server)"];
    let said = desk.compare(124, &[&server[..], &["-r", "2", "--timeout", "1.5s", "true", "./hang"]].concat());
    assert!(said.contains("2/2 failed (2 timed out)"), "{said}");
    assert_eq!(desk.lines("pids").len(), 6);
    assert!(!desk.lines("pids").iter().any(running));
    desk.script("tidy", "trap 'echo done >tidied' TERM; sleep 60 & wait");
    desk.compare(124, &["-r", "1", "--timeout", "1", "true", "./tidy"]);
    assert_eq!(desk.lines("tidied"), ["done"]);
}

#[test]
fn a_signal_keeps_the_whole_blocks_and_ends_the_command() {
    let desk = Desk::default();
    desk.script("fifth", &format!("echo >>count; [ $(wc -l <count) -lt 5 ] && exit; {HANG}"));
    let arguments = ["-r", "100", "-c", "echo done >clean", "true", "./fifth"];
    let mut whyprof = desk.whyprof("compare", &arguments).stderr(Stdio::null()).spawn().unwrap();
    let began = Instant::now();
    while desk.lines("pids").len() < 3 && began.elapsed() < Duration::from_secs(30) {
        std::thread::sleep(Duration::from_millis(10));
    }
    succeed(Command::new("sh").arg("-c").arg(format!("kill -TERM {}", whyprof.id())));
    assert_eq!(whyprof.wait().unwrap().code(), Some(128 + 15));
    assert_eq!(desk.json()["benchmarks"][0]["sittings"], serde_json::json!([{ "runs": 4, "end": "interrupted" }]));
    assert!(!desk.lines("pids").iter().any(running) && desk.lines("clean") == ["done"]);
}

#[test]
fn mistakes_are_named_and_leave_no_profile() {
    let desk = Desk::default();
    desk.write("plain", "");
    succeed(Command::new("sh").args(["-c", "echo true >bare; chmod +x bare"]).current_dir(desk.0.path()));
    let mistakes: [(i32, &[&str], &str); 14] = [
        (127, &["true", "no-such-program"], "no such command"),
        (126, &["true", "./plain"], "chmod +x"),
        (126, &["true", "./bare"], "#! line"),
        (127, &["sleep", "1", "sleep", "2"], "put quotes"),
        (125, &["--threshold", "9", "--fail-if-slower", "5", "true", "true"], "Lower the threshold"),
        (125, &["true"], "two commands"),
        (125, &["true", "true | true"], "--shell sh"),
        (125, &["true", "echo 'open"], "quotation"),
        (125, &["-r", "0", "true", "true"], "from 1 to"),
        (125, &["--timeout", "soon", "true", "true"], "500ms"),
        (125, &["--input", "missing", "true", "true"], "cannot read the input missing"),
        (125, &["-p", "a", "-p", "b", "-p", "c", "true", "true"], "one for each"),
        (125, &["--builds", "1,2", "true", "true"], "{build}"),
        (125, &["--metric", "figure", "true", "true"], "--figure"),
    ];
    for (status, arguments, remedy) in mistakes {
        let said = desk.compare(status, arguments);
        assert!(said.contains(remedy), "{arguments:?}: {said}");
    }
    assert_eq!(std::fs::read_dir(desk.0.path()).unwrap().count(), 2);
}

#[test]
fn benchmarks_get_ratios_with_their_own_input_environment_and_folder() {
    let desk = Desk::default();
    desk.write("in", "0.2\n");
    desk.write("here", "");
    let sleeper = Invocation::new(["sh", "-c", "[ -f \"$FILE\" ] && sleep $(cat)"]);
    let sleeper = sleeper.input(desk.0.path().join("in")).env("FILE", "here").folder(desk.0.path());
    let [ratio] = ratios(7, &[Invocation::new(["true"]), sleeper])[..] else { panic!("not one ratio") };
    assert!(ratio.wall.value > 2.0 && ratio.cpu.value > 1.0, "{ratio}");
}
