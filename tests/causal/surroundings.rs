//! The program is started in unusual surroundings, and still behaves as it does alone.

use crate::{Desk, PHASES};
use std::process::Command;
use testkit::{Said, is_root, succeed};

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
