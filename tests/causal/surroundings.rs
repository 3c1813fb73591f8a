//! The program is started in unusual surroundings, and still behaves as it does alone.

use crate::{Desk, PHASES};
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use testkit::{Said, is_root, require, succeed};

const WHYPROF: &str = env!("CARGO_BIN_EXE_whyprof");

/// Runs `script` twice, with `$whyprof` empty and not, and returns what whyprof said.
#[track_caller]
fn same_as_alone(desk: &Desk, script: &str) -> String {
    let run = |whyprof: &str| -> Said {
        let script = script.replace("$whyprof", whyprof);
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, WHYPROF]).current_dir(desk.folder.path()).output().unwrap().into()
    };
    let (alone, profiled) = (run(""), run(r#""$0" causal --"#));
    assert_ne!(alone.stdout, "", "{alone:?}");
    assert_eq!((profiled.status, &profiled.stdout), (alone.status, &alone.stdout), "{}", profiled.stderr);
    profiled.stderr
}

#[test]
fn ignored_signals_and_closed_streams_are_handed_on() {
    let desk = Desk::new();
    same_as_alone(
        &desk,
        "env --ignore-signal=PIPE,CHLD $whyprof grep -oP 'SigIgn.{10}\\K.*' /proc/self/status missing",
    );
    same_as_alone(&desk, "$whyprof ls /proc/self/fd <&-");
}

#[test]
fn ldd_does_not_list_the_agent() {
    same_as_alone(&Desk::new(), "$whyprof ldd /bin/sh | cut -d'(' -f1");
}

#[test]
fn a_child_that_the_agent_cannot_follow_runs_and_is_named() {
    let desk = Desk::new();
    let namespace = is_root().then_some("unshare --ipc");
    for confine in ["prlimit --nofile=4", "prlimit --fsize=0"].into_iter().chain(namespace) {
        let said = same_as_alone(&desk, &format!("$whyprof {confine} echo ran"));
        assert!(said.contains("echo was not profiled"), "{confine}: {said}");
    }
}

#[test]
fn a_child_that_changes_only_its_user_is_followed() {
    let desk = Desk::new();
    desk.folder.compile(PHASES, &[]);
    let user = if is_root() { "--reuid=65534" } else { "--no-new-privs" };
    desk.causal(&format!("-- setpriv {user} ./phases"), &[]);
    assert!(desk.names()[0].contains("phases.c"));
}

/// Before glibc 2.34, libpthread is such a library.
#[test]
fn the_agent_precedes_constructors_even_if_another_library_is_initialised_first() {
    let desk = Desk::new();
    let mut first = Command::new("gcc");
    first.args(["-shared", "-nostdlib", "-Wl,-z,initfirst", "-xc", "/dev/null", "-o", "first"]);
    succeed(first.current_dir(desk.folder.path()));
    desk.folder.compile("tests/programs/causal/constructor.c", &["-shared", "-fPIC"]);
    same_as_alone(&desk, "$whyprof env LD_PRELOAD=./first:./constructor env");
}

#[test]
fn samples_behind_a_mask_do_not_reach_a_program_without_the_agent() {
    const SOURCE: &str = "tests/programs/causal/masked_exec.c";
    let desk = Desk::new();
    std::fs::rename(desk.folder.compile(SOURCE, &["-static"]), desk.folder.path().join("static")).unwrap();
    desk.folder.compile(SOURCE, &[]);
    same_as_alone(&desk, "$whyprof ./masked_exec ./static");
}

/// A shell that runs `script` on a terminal of its own.
fn on_terminal(desk: &Desk, script: &str) -> Command {
    require(&["bsdutils"]);
    let mut command = Command::new("script");
    command.args(["-qc", script, "/dev/null"]).env("SHELL", "/bin/bash").env("WHYPROF", WHYPROF).env("TERM", "xterm");
    command.current_dir(desk.folder.path());
    command
}

#[test]
fn progress_never_wipes_the_programs_words_and_yields_to_an_interactive_one() {
    let desk = Desk::new();
    let shown = |program: &str| {
        let output = succeed(&mut on_terminal(&desk, &format!(r#""$WHYPROF" causal -- sh -c '{program}'"#)));
        String::from_utf8(output.stdout).unwrap()
    };
    let plain = shown("printf Working...; sleep 2");
    assert!(plain.starts_with("Working...whyprof ") && !plain.replace("\r\n", "").contains('\r'), "{plain:?}");
    let interactive = shown("stty -icanon; sleep 2");
    assert!(!interactive.contains("Ctrl-C"), "{interactive:?}");
}

#[test]
fn ctrl_c_stops_the_script_that_runs_whyprof() {
    let desk = Desk::new();
    let mut shell = on_terminal(&desk, r#""$WHYPROF" causal -- sh -c 'echo started; exec sleep 20'; touch went-on"#);
    let mut shell = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(shell.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("started")));
    shell.stdin.as_mut().unwrap().write_all(b"\x03").unwrap();
    assert!(lines.any(|line| line.contains("The whole report")));
    shell.wait().unwrap();
    assert!(!desk.folder.path().join("went-on").exists());
}
