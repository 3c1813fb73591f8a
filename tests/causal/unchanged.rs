//! The program behaves as it does alone.

use crate::{Desk, number};
use std::process::Command;
use testkit::{Condition, awkward, marked_line, succeed};

const COLD: &str = "tests/programs/truth/cold.c";

/// The programs are short and have no progress point, so a neighbour in the same process tree supplies both that and
/// a line to speed up. They all owe it pauses.
#[test]
fn awkward_programs_pass_while_delays_are_inserted() {
    let builder = Desk::new();
    let mut programs = awkward(&builder.folder);
    programs.extend(
        ["own_signals", "interrupted", "churn", "small_signal_stack"]
            .map(|name| builder.folder.compile(&format!("tests/programs/causal/{name}.c"), &[])),
    );
    programs.push(builder.folder.compile("tests/programs/causal/cancelled.cc", &[]));
    builder.folder.compile(crate::PHASES, &[]);
    let script = r#"cd "$0"; SECS=600 ./phases & sleep 0.3
        for program; do for turn in 1 2 3; do said=$("$program") && test "$said" = OK || echo "$program: $said"; done; done
        kill $!; wait; echo done"#;
    for condition in [Condition::AsIs, Condition::Unprivileged, Condition::PerfDenied] {
        let desk = testkit::Desk::new(env!("CARGO_BIN_EXE_whyprof"), condition);
        let mut whyprof =
            desk.command(["causal", "--fixed-speedup", "60", "--fixed-line", &marked_line(crate::PHASES, "LINE_A")]);
        let output = succeed(
            whyprof.args(["--all-programs", "--", "sh", "-c", script]).arg(builder.folder.path()).args(&programs),
        );
        assert_eq!(String::from_utf8_lossy(&output.stdout), "done\n", "{condition:?}");
        let report = desk.json();
        assert!(number(&report["causal"]["progress"][0]["targets"][0]["points"][1]["experiments"]) >= 3.0, "{report}");
        assert!(
            report["notes"].as_array().unwrap().iter().all(|note| note.as_str().unwrap().contains("ticks")),
            "{}",
            report["notes"]
        );
    }
}

#[test]
fn the_environment_descriptors_and_signals_are_the_programs_own() {
    let desk = Desk::new();
    let script = "env; ls /proc/self/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status | cut -c1-8,17-; env -i env";
    let run = |command: &mut Command| {
        succeed(command.args(["-c", script]).current_dir(desk.folder.path()).env("LD_PRELOAD", "libm.so.6")).stdout
    };
    let (alone, profiled) = (run(&mut Command::new("sh")), run(&mut desk.command(["causal", "--", "sh"])));
    assert_eq!(String::from_utf8_lossy(&profiled), String::from_utf8_lossy(&alone));
}

#[test]
fn the_program_owns_its_exit_status() {
    let desk = Desk::new();
    for (script, status) in [("exit 7", 7), ("kill -SEGV $$", 139), ("kill -KILL $$", 137)] {
        let output = desk.command(["causal", "--", "sh", "-c", script]).output().unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(status), 0));
        assert_eq!(desk.json()["runs"][0]["exit_status"], status);
    }
}

#[test]
fn the_program_runs_on_when_whyprof_is_killed() {
    let desk = Desk::new();
    desk.folder.compile(COLD, &[]);
    // At this speed-up the other thread stands still for as long as it is delayed.
    let line = marked_line(COLD, "LINE_A");
    let script = "./cold & sleep 0.6; kill -KILL $PPID; wait; ./cold; echo done";
    let output = desk
        .command(["causal", "--fixed-line", &line, "--fixed-speedup", "100", "--", "sh", "-c", script])
        .output()
        .unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(printed.lines().count() == 3 && printed.ends_with("done\n") && !printed.contains("inf"), "{printed}");
    assert_eq!((output.status.code(), output.stderr.len()), (None, 0));
}
