//! Signals to whyprof, to the program and to both.

use crate::{Bench, MODES, holds, wait_until};
use std::io::Read;
use std::process::Command;
use testkit::succeed;

pub fn kill(signal: &str, target: &str) {
    succeed(Command::new("kill").args(["-s", signal, "--", target]));
}

#[test]
fn whatever_ends_the_program_what_was_gathered_is_kept() {
    let bench = Bench::plain();
    let cases = [("INT", "both", 130), ("TERM", "whyprof", 143), ("TERM", "program", 143), ("KILL", "program", 137)];
    for mode in &MODES {
        for (signal, whom, status) in cases {
            let (mut whyprof, program) = bench.start(mode, "exec $whyprof -o out -- ./steps wait");
            let (_input, own) = (whyprof.stdin.take(), whyprof.id());
            match whom {
                "both" => kill(signal, &format!("-{own}")),
                "whyprof" => kill(signal, &own.to_string()),
                _ => kill(signal, &program),
            }
            assert_eq!(whyprof.wait().unwrap().code(), Some(status), "{}: {signal} to {whom}", mode.flags);
            bench.assert_holds(mode, "out", 1000);
        }
    }
}

#[test]
fn sigusr1_is_passed_on_and_the_measurement_goes_on() {
    let (bench, mode) = (Bench::plain(), &MODES[1]);
    let (mut whyprof, _) = bench.start(mode, "exec $whyprof -o out -- ./steps wait");
    kill("USR1", &whyprof.id().to_string());
    let mut said = [0; 5];
    whyprof.stdout.as_mut().unwrap().read_exact(&mut said).unwrap();
    assert_eq!((&said, whyprof.wait().unwrap().code()), (b"told\n", Some(0)));
    bench.assert_holds(mode, "out", 1000);
}

#[test]
fn an_interruption_after_the_window_starts_no_further_run() {
    for mode in ["run", "causal"] {
        let desk = testkit::Desk::new(env!("CARGO_BIN_EXE_whyprof"), testkit::Condition::AsIs);
        let script = "echo started; sleep 1; kill $PPID; exec sleep 5";
        let said = desk.command([mode, "--runs=3", "--duration=0.1", "--", "sh", "-c", script]).output().unwrap();
        assert_eq!((said.status.code(), &*said.stdout), (Some(143), &b"started\n"[..]), "{mode}");
    }
}

#[test]
fn a_run_that_cannot_start_loses_none_before_it() {
    for mode in ["run", "causal"] {
        let desk = testkit::Desk::new(env!("CARGO_BIN_EXE_whyprof"), testkit::Condition::AsIs);
        std::fs::copy("/bin/rm", desk.folder.path().join("once")).unwrap();
        let said = desk.run(&format!("{mode} --runs=3 -- ./once once"), &[]);
        assert!(said.status == Some(125) && said.stderr.contains("once"), "{said:?}");
        assert_eq!(desk.json()["runs"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn sigkill_of_whyprof_leaves_the_last_checkpoint_and_a_program_that_runs_on() {
    let bench = Bench::plain();
    for mode in &MODES {
        let script = "exec $whyprof --checkpoint 0.2 -o out -- sh -c './steps wait && ./steps children 5'";
        let (mut whyprof, _) = bench.start(mode, script);
        wait_until(|| bench.report("out").is_some_and(|report| holds(mode, &report, 1000)));
        whyprof.kill().unwrap();
        let (input, own) = (whyprof.stdin.take(), whyprof.id().to_string());
        whyprof.wait().unwrap();
        drop(input);
        let mut later = String::new();
        whyprof.stdout.take().unwrap().read_to_string(&mut later).unwrap();
        assert!(later.starts_with("5 "), "{}: {later}", mode.flags);
        assert!(bench.assert_holds(mode, "out", 1000)["notes"].to_string().contains("checkpoint"));
        let made_by_whyprof = |line: &str| line.split_whitespace().nth(4) == Some(&own);
        wait_until(|| !std::fs::read_to_string("/proc/sysvipc/shm").unwrap().lines().any(made_by_whyprof));
    }
}
