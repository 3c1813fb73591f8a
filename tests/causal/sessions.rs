//! Windows, interruptions, repeated runs and the files that they leave.

use crate::{BARRIER, Desk, number};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use testkit::{Condition, succeed};

#[test]
fn ctrl_c_ends_the_series_of_runs() {
    let desk = Desk::new();
    desk.folder.compile(BARRIER, &[]);
    let mut command = desk.command(["causal", "--runs", "9", "--", "sh", "-c", "./barrier; kill -INT 0; sleep 60"]);
    let output = command.process_group(0).output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert!(!desk.names().is_empty() && desk.json()["runs"].as_array().unwrap().len() == 1);
}

#[test]
fn the_command_runs_once_unless_asked_and_profiles_add_up() {
    let desk = Desk::new();
    desk.folder.compile(BARRIER, &[]);
    let experiments = || number(&desk.json()["causal"]["experiments"]);
    assert_eq!(desk.causal("-o kept -- ./barrier", &[]).stdout.lines().count(), 1);
    let first = experiments();
    assert_eq!(desk.causal("-o kept --append --runs 2 -- ./barrier", &[("SECS", "0.6")]).stdout.lines().count(), 2);
    assert!(experiments() > first && desk.json()["runs"].as_array().unwrap().len() == 3);
    std::fs::remove_file(desk.folder.path().join("barrier")).unwrap();
    let text = desk.run("report kept", &[]).stdout;
    assert!(text.contains("SPIN(b);") && text.contains('●') && text.contains("With callees"), "{text}");

    assert!(!text.contains("different builds"), "{text}");
    desk.folder.compile(BARRIER, &["-O1"]);
    let said = desk.causal("-o kept --append -- ./barrier", &[("SECS", "0.3")]).stderr;
    assert!(said.contains("different builds of barrier"), "{said}");
}

#[test]
fn a_failed_run_is_not_timed() {
    let desk = Desk::new();
    let output = desk
        .command(["causal", "--end-to-end", "--runs", "9", "--", "sh", "-c", "echo >>runs; test $(wc -l <runs) -lt 3"])
        .output()
        .unwrap();
    assert!(
        output.status.code() == Some(1)
            && String::from_utf8_lossy(&output.stderr).contains("Run 3 ended with status 1")
    );
    assert_eq!(desk.json()["causal"]["experiments"], 2);
}

#[test]
fn an_empty_result_explains_itself() {
    let desk = Desk::new();
    let output =
        succeed(&mut desk.command(["causal", "--", "sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done"]));
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        ["Where the time went", "No progress point was reached", "--end-to-end --runs 30 -- sh -c 'i=0;"]
            .iter()
            .all(|it| said.contains(it)),
        "{said}"
    );
    assert!(desk.causal("--end-to-end -- true", &[]).stderr.contains("too few"));
    assert!(desk.causal("--delay 60 -- true", &[]).stderr.contains("ended before --delay"));
}

#[test]
fn the_doctor_says_what_a_lack_costs() {
    let said = Desk::under(Condition::PerfDenied).run("doctor", &[]);
    let state = |subject: &str| {
        said.stdout.lines().find_map(|line| line.trim().strip_prefix(subject)?.split_whitespace().next())
    };
    assert_eq!(
        (said.status, state("Agent"), state("Perf samples")),
        (Some(0), Some("ok"), Some("lacking")),
        "{said:?}"
    );
    assert!(said.stdout.contains("perf_event_paranoid"));
}

#[test]
fn load_from_outside_the_process_tree_is_pointed_out() {
    let desk = Desk::new();
    desk.folder.compile("tests/programs/causal/server.c", &[]);
    for kind in ["stream", "datagram"] {
        let server = desk.command(["causal", "--", "./server", kind]).stderr(Stdio::piped()).spawn().unwrap();
        succeed(Command::new(desk.folder.path().join("server")).args([kind, "client"]).current_dir(desk.folder.path()));
        let said = String::from_utf8(server.wait_with_output().unwrap().stderr).unwrap();
        assert!(said.contains("The load came from outside"), "{kind}: {said}");
        let script = format!("./server {kind} & ./server {kind} client; wait");
        succeed(&mut desk.command(["causal", "--", "sh", "-c", &script]));
        assert_eq!(desk.json()["causal"]["outside_connections"], 0, "{kind}");
    }
}
