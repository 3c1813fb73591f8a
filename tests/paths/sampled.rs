//! Counted and timed bursts.

use crate::{desk, function, list, number, paths, profile, section};
use serde_json::{Value, json};
use std::collections::HashMap;
use testkit::{Condition, Desk, awkward, awkward_rounds, repository, require};

const ROUNDS: &str = "tests/programs/paths/rounds.c";

fn total(section: &Value, name: &str, field: &str) -> u64 {
    let functions = list(&section["functions"]).iter().filter(|it| it["name"] == name);
    functions.flat_map(|it| list(&it["paths"])).map(|path| number(&path[field])).sum()
}

#[test]
fn exactly_the_first_paths_of_each_period_are_recorded() {
    let desk = desk();
    let program = desk.folder.compile(ROUNDS, &[]);
    let command = [program.to_str().unwrap(), "100000"];
    let chosen = ["--function=?", "--function=rounds"];
    let exact = profile(&desk, &chosen, &command);
    let edges =
        [(1, 1), (7, 7), (2, 1), (1009, 1), (1009, 1008), (65535, 200), (65536, 200), (65537, 3), (1 << 40, 70001)];
    for (period, burst) in edges {
        let flags = [format!("--period={period}"), format!("--burst={burst}")];
        let found = profile(&desk, &[chosen[0], chosen[1], &flags[0], &flags[1]], &command);
        if period == burst {
            assert_eq!(found, exact);
            continue;
        }
        assert_eq!(found["modules"][0]["sampling"], json!([{"counted": {"period": period, "burst": burst}}]));
        for (place, name) in (0..).zip(["a", "b", "c", "rounds"]) {
            let recorded = (0..100_000u64).filter(|round| (4 * round + place) % period < burst).count() as u64;
            assert_eq!(total(&found, name, "recorded"), recorded, "{name} at {burst} of {period}");
        }
        let scaled = total(&found, "a", "recorded") as f64 * (period as f64 / burst as f64);
        assert_eq!(function(&found, "a")["entries"], scaled.round() as u64);
    }
}

#[test]
fn a_period_that_beats_against_a_loop_is_named() {
    let desk = desk();
    desk.folder.compile(ROUNDS, &[]);
    for (period, beats) in [("1000", true), ("1009", false)] {
        let said = paths(&desk, ["--period", period, "./rounds", "1000000"]);
        assert_eq!(said.stderr.contains("beats against a loop"), beats, "{}", said.stderr);
        assert!(said.stderr.contains("may still have run") && said.stderr.contains('±'), "{}", said.stderr);
    }
}

#[test]
fn senseless_sampling_is_refused() {
    let desk = desk();
    for (flags, words) in [
        ("--period 5 --burst 6", "longer than --period"),
        ("--sample --period 5", "cannot be used with"),
        ("--sample --ticks 1", "--ticks"),
    ] {
        let said = paths(&desk, flags.split(' ').chain(["--", "echo", "ran"]));
        assert!(said.status != Some(0) && said.stdout.is_empty() && said.stderr.contains(words), "{said:?}");
    }
}

#[test]
fn sampled_paths_are_the_exact_ones_in_about_their_shares() {
    require(&["lua5.4"]);
    let (desk, script) =
        (Desk::new(env!("CARGO_BIN_EXE_whyprof"), Condition::PerfDenied), repository("benches/workloads/mixed.lua"));
    let shares = |flags: &[&str]| {
        let section = profile(&desk, flags, &["lua5.4", script.to_str().unwrap(), "0.5"]);
        let mut shares = HashMap::new();
        for function in list(&section["functions"]) {
            for path in list(&function["paths"]) {
                let key = format!("{} {} {}", function["address"], path["id"], path["blocks"]);
                shares.insert(key, number(&path["count"]) as f64 / section["executions"].as_f64().unwrap());
            }
        }
        shares
    };
    let exact = shares(&[]);
    for (flags, least) in [(["--period=65536", "--burst=200"], 0.9), (["--sample", "--ticks=8"], 0.75)] {
        let overlap: f64 = shares(&flags).iter().map(|(key, share)| share.min(*exact.get(key).unwrap_or(&0.0))).sum();
        assert!(overlap > least, "{flags:?}: {overlap}");
    }
}

#[test]
fn a_loop_in_step_with_the_ticks_is_seen_whole() {
    let desk = desk();
    desk.folder.compile("tests/programs/paths/paced.c", &[]);
    let section = profile(&desk, &["--sample", "--ticks=16"], &["./paced"]);
    let [early, late] = ["early", "late"].map(|name| total(&section, name, "count"));
    assert!(early < 2 * late && late < 2 * early, "{early} {late}");
}

#[test]
fn a_restless_program_is_unchanged_and_its_callbacks_are_seen() {
    require(&["zlib1g"]);
    let desk = desk();
    let program = desk.folder.compile("tests/programs/paths/restless.cc", &[]);
    for flags in
        ["--sample --ticks=2 --module=*", "--period=3 --burst=2 --module=*", "--sample --ticks=2 --function=by_value"]
    {
        let command = ["-o", "last.whyprof", "--", program.to_str().unwrap(), "1500"];
        let said = paths(&desk, flags.split(' ').chain(command));
        assert_eq!((said.status, &*said.stdout), (Some(0), "OK\n"), "{flags}: {}", said.stderr);
        // A tick that lands in the callback itself could account for only one call.
        assert!(total(&section(&desk), "by_value", "recorded") > 10_000, "{flags}");
    }
}

#[test]
fn awkward_programs_pass_in_both_modes() {
    let desk = desk();
    let programs = awkward(&desk.folder);
    let script = awkward_rounds(3);
    for flags in ["--sample --ticks=2", "--period=7 --burst=3 --module=*"] {
        let command = flags.split(' ').chain(["-o", "last.whyprof", "--", "sh", "-c", &script, "sh"]);
        let said = paths(&desk, command.chain(programs.iter().map(|path| path.to_str().unwrap())));
        assert_eq!((said.status, &*said.stdout), (Some(0), ""), "{flags}: {}", said.stderr);
        let section = section(&desk);
        let sampled = list(&section["functions"]).iter().filter(|it| it["name"] == "main").count();
        assert!(sampled > programs.len() / 3, "{flags}: bursts came in {sampled} programs");
    }
}
