//! Bad input gets one clear message, before the program runs if that can be known.

use crate::{BARRIER, Desk};
use std::process::Command;
use testkit::{Condition, require, succeed};

#[track_caller]
fn refused(desk: &Desk, arguments: &str, status: i32, words: &str) {
    let said = desk.run(&format!("causal {arguments}"), &[]);
    assert!(said.status == Some(status) && said.stdout.is_empty() && said.stderr.contains(words), "{said:?}");
    assert!(desk.run("report", &[]).stderr.contains("there is no profile"));
}

#[test]
fn a_command_that_cannot_run() {
    let desk = Desk::new();
    refused(&desk, "-- no-such-command", 127, "no such command");
    refused(&desk, "-- /", 126, "folder");
    succeed(Command::new("sh").args(["-c", "echo words >text"]).current_dir(desk.folder.path()));
    refused(&desk, "-- ./text", 126, "chmod +x");
    succeed(Command::new("chmod").arg("+x").arg(desk.folder.path().join("text")));
    refused(&desk, "-- ./text", 126, "ELF");
}

#[test]
fn a_program_that_cannot_take_the_agent() {
    require(&["gcc-multilib", "musl-tools", "passwd"]);
    let desk = Desk::under(Condition::Unprivileged);
    refused(&desk, "-- /usr/bin/passwd --help", 125, "setuid");
    for (compiler, flags, words) in
        [("musl-gcc", "-w", "musl"), ("gcc", "-m32", "32-bit"), ("gcc", "-static", "static")]
    {
        desk.folder.compile_with(compiler, BARRIER, &[flags]);
        refused(&desk, "-- ./barrier", 125, words);
    }
    // Further down the process tree it runs as it is, and the report says so.
    let said = desk.causal("-- env ./barrier", &[("SECS", "0.1")]);
    assert!(
        said.stdout.lines().count() == 1
            && said.stderr.contains("barrier was not profiled")
            && said.stderr.contains("static"),
        "{said:?}"
    );
}

#[test]
fn flags_that_name_nothing() {
    let desk = Desk::new();
    desk.folder.compile(BARRIER, &[]);
    refused(&desk, "--fixed-line barrier.c:1 -- ./barrier", 125, "nearest lines");
    refused(&desk, "--fixed-line other.c:9 -- ./barrier", 125, "no source file of the program ends in other.c");
    refused(&desk, "--fixed-line barrier.c -- ./barrier", 125, "FILE:LINE");
    refused(&desk, "--fixed-speedup 101 -- ./barrier", 125, "0 to 100");
    refused(&desk, "--runs 0 -- ./barrier", 125, "--runs");
    refused(&desk, "--duration 0 -- ./barrier", 125, "--duration");
    refused(&desk, "-o missing/out -- ./barrier", 125, "cannot write missing/out");
    desk.folder.compile(BARRIER, &["-s"]);
    refused(&desk, "--fixed-line barrier.c:9 -- ./barrier", 125, "no line tables");
    for flag in ["--fixed-line other.c:9", "--progress fn:other"] {
        let said = desk.run(&format!("causal {flag} -- env ./barrier"), &[("SECS", "0.1")]);
        assert!(said.status == Some(125) && said.stderr.contains("matches no code"), "{said:?}");
    }
}
