//! Windows and checkpoints.

use crate::{Bench, MODES, Mode, holds, wait_until};
use testkit::Condition;

/// The program ends only once its code is its own again, and two threads that never leave their loop run in that.
#[test]
fn after_the_window_the_program_has_its_own_code_back() {
    let others = ["paths --module '*'", "calls --outliers"].map(|flags| Mode { flags, steps: |_| None });
    for compiler_flags in [&[][..], &["-no-pie", "-fno-plt"]] {
        let bench = Bench::new(Condition::Unprivileged, compiler_flags);
        for mode in MODES.iter().chain(&others).filter(|mode| compiler_flags.is_empty() || !mode.flags.contains(' ')) {
            let said = bench.run(mode, "$whyprof --duration 0.4 -o out -- ./steps server");
            assert!(said.stderr.contains("runs on") && said.stdout.split(' ').count() == 2, "{}: {said:?}", mode.flags);
            assert!(bench.report("out").unwrap()["runs"][0]["exit_status"].is_null());
        }
    }
}

#[test]
fn the_window_is_stored_while_the_program_runs_on() {
    let bench = Bench::plain();
    for mode in &MODES {
        let (mut whyprof, _) = bench.start(mode, "exec $whyprof --delay 0.1 --duration 0.2 -o out -- ./steps wait");
        wait_until(|| bench.report("out").is_some());
        let run = &bench.report("out").unwrap()["runs"][0];
        assert!(run["exit_status"].is_null() && run["wall_ns"].as_u64() >= Some(300_000_000), "{run}");
        let _input = whyprof.stdin.take();
        crate::signals::kill("TERM", &whyprof.id().to_string());
        assert_eq!(whyprof.wait().unwrap().code(), Some(143));
        std::fs::remove_file(bench.0.folder.path().join("out")).unwrap();
    }
}

#[test]
fn checkpoints_add_to_earlier_runs_and_give_way_to_the_finished_profile() {
    let bench = Bench::plain();
    for mode in &MODES {
        bench.run(mode, "$whyprof -o out -- ./steps alone 7");
        let (mut whyprof, _) = bench.start(mode, "exec $whyprof --checkpoint 20ms --append -o out -- ./steps wait");
        wait_until(|| {
            let report = bench.report("out").expect("the file is always whole");
            holds(mode, &report, 1007) && report["notes"].to_string().contains("checkpoint")
        });
        assert!(whyprof.wait().unwrap().success());
        let report = bench.assert_holds(mode, "out", 1007);
        assert_eq!((report["runs"].as_array().unwrap().len(), &report["runs"][1]["exit_status"]), (2, &0.into()));
        assert!(!report["notes"].to_string().contains("checkpoint"), "{}", report["notes"]);
    }
}

#[test]
fn a_daemon_is_followed_through_a_window_and_otherwise_pointed_out() {
    let bench = Bench::plain();
    bench.all_is_counted("$whyprof --duration 100 -o out -- ./steps daemon");
    for mode in &MODES {
        // The command ends once the program has made its steps, and that lives until the input ends.
        let script = "exec $whyprof -o out -- sh -c 'exec 3<&0; { ./steps wait <&3 & } | head -1'";
        let (mut whyprof, _) = bench.start(mode, script);
        wait_until(|| whyprof.try_wait().unwrap().is_some());
        assert!(bench.assert_holds(mode, "out", 1000)["notes"].to_string().contains("Give --duration"));
        whyprof.wait().unwrap();
    }
}

#[test]
fn the_suggested_command_finds_a_profile_of_any_name() {
    let bench = Bench::plain();
    for name in [r"caf\351", r"two\nlines", "./-dash"] {
        let script = format!(r#"$whyprof -o "$(printf '{name}')" -- ./steps alone 2>&1 | grep -a '^The whole report'"#);
        let suggestion = bench.run(&MODES[1], &script).stdout.replace("The whole report: whyprof", r#""$WHYPROF""#);
        assert!(bench.run(&MODES[1], &suggestion).stdout.contains("labs"), "{suggestion}");
    }
}
