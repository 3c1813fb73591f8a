//! Resource limits, and places that cannot be written to.

use crate::{Bench, MODES, SIMPLY, holds};
use testkit::{Condition, is_root};

/// `script`, run with mounts of its own.
fn with_own_mounts(script: &str) -> String {
    format!("unshare --mount {} bash -ec '{script}'", if is_root() { "" } else { "--map-root-user" })
}

#[test]
fn tight_limits_lose_nothing() {
    let bench = Bench::new(Condition::Unprivileged, &[]);
    bench.all_is_counted("ulimit -n 16 -l 0 -s 64 -f 1000 -v 150000000; $whyprof -o out -- ./steps threads 8");
}

#[test]
fn what_a_limit_keeps_from_being_measured_is_named() {
    let bench = Bench::plain();
    for (limit, threads) in [("-v 100000", 1), ("-v 400000", 300), ("-v 20000000", 20), ("-i 0", 4)] {
        for mode in &MODES {
            let said = bench.run(mode, &format!("ulimit {limit}; $whyprof -o out -- ./steps threads {threads}"));
            assert!(said.stdout.starts_with(&format!("{threads} ")), "{} under {limit}: {said:?}", mode.flags);
            let is_whole = bench.report("out").is_some_and(|report| holds(mode, &report, threads));
            let is_named = said.stderr.contains(&format!("`ulimit {}`", &limit[..2]));
            assert!(is_whole || is_named, "{} under {limit}: {said:?}", mode.flags);
        }
    }
}

#[test]
fn a_limit_that_is_too_low_is_refused_before_the_program_runs() {
    let bench = Bench::plain();
    for limit in ["-v 45000", "-d 3000", "-f 8", "-n 6"] {
        for mode in &MODES {
            let said = bench.run(mode, &format!("ulimit {limit}; {SIMPLY}"));
            let is_named = said.stderr.contains(&format!("`ulimit {}`", &limit[..2]));
            assert!(said.status == Some(125) && said.stdout.is_empty() && is_named, "{}: {said:?}", mode.flags);
        }
    }
}

#[test]
fn a_limit_that_the_program_sets_is_all_its_own() {
    let bench = Bench::new(Condition::Unprivileged, &[]);
    for command in ["./steps limited", "./steps data-limited", "sh -c 'ulimit -v 131072; ./steps inherited'"] {
        bench.all_is_counted(&format!("$whyprof -o out -- {command}"));
    }
}

#[test]
fn a_program_that_goes_without_the_agent_gets_the_limit_as_it_was_set() {
    let bench = Bench::new(Condition::AsIs, &["-static"]);
    let said = bench.run(&MODES[2], "$whyprof -o out -- sh -c 'ulimit -v 131072; ./steps inherited'");
    assert!(said.stdout.starts_with("8 "), "{said:?}");
}

#[test]
fn mlockall_locks_only_the_programs_memory() {
    for condition in [Condition::AsIs, Condition::Unprivileged] {
        Bench::new(condition, &[]).all_is_counted("$whyprof -o out -- ./steps locked");
    }
}

#[test]
fn a_read_only_home_and_a_temporary_folder_that_runs_nothing() {
    let mounts = "mkdir -p home tmp; mount -t tmpfs -o ro none home; mount -t tmpfs -o noexec none tmp";
    let script =
        format!("{mounts}; env -u XDG_CACHE_HOME HOME=$PWD/home TMPDIR=$PWD/tmp {SIMPLY}; test -z $(ls -A tmp)");
    Bench::plain().all_is_counted(&with_own_mounts(&script));
}

#[test]
fn a_full_disk_is_refused_at_first_and_later_loses_nothing() {
    let bench = Bench::plain();
    let mount = "mkdir -p small; mount -t tmpfs -o size=64k none small";
    let fill = "cat /dev/zero >small/filler || :";
    for mode in &MODES {
        let said =
            bench.run(mode, &with_own_mounts(&format!("{mount}; {fill}; $whyprof -o small/out -- ./steps alone")));
        assert!(said.status == Some(125) && said.stdout.is_empty() && said.stderr.contains("No space"), "{said:?}");

        let record = format!(r#"TMPDIR=$PWD $whyprof -o small/out -- sh -c "{fill}; ./steps alone""#);
        let said = bench.run(mode, &with_own_mounts(&format!("{mount}; {record} || ls -A small")));
        assert!(said.stderr.contains("rescued-1.whyprof") && said.stdout.ends_with("\nfiller\n"), "{said:?}");
        bench.assert_holds(mode, "rescued-1.whyprof", 1000);
    }
}
