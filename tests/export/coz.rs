//! Coz's formats, in and out.

use crate::{assert_refused, desk, shell, whyprof};
use serde_json::Value;
use testkit::{Desk, require};

/// A run in which `hot.c:1` fills half of the time and sets the pace, and `idle.c:2` does nothing for it.
fn write_run(desk: &Desk, file: &str, as_json: bool) {
    let mut text = String::new();
    let mut record = |kind: &str, fields: &[(&str, Value)]| {
        if as_json {
            let fields = fields.iter().map(|(key, value)| (key.replace('-', "_"), value.clone()));
            text += &format!("{}\r\n", Value::Object(fields.chain([("type".into(), kind.into())]).collect()));
        } else {
            let fields = fields.iter().map(|(key, value)| format!("\t{key}={}", value.to_string().trim_matches('"')));
            text += &format!("{kind}{}\n", fields.collect::<String>());
        }
    };
    record("startup", &[("time", 1.into())]);
    for round in 0..40 {
        let (line, speedup) = (["hot.c:1", "idle.c:2"][round / 2 % 2], [0.0, 0.5][round % 2]);
        let duration = 1e9 * (1.0 - speedup / 2.0);
        let visits = if line == "hot.c:1" { 1000 } else { (duration / 1e6) as u64 } + round as u64 % 3;
        let timing = [("speedup", speedup.into()), ("duration", (duration as u64).into())];
        record(
            "experiment",
            &[&[("selected", line.into())], &timing[..], &[("selected-samples", 500.into())]].concat(),
        );
        record("throughput-point", &[("name", "op".into()), ("delta", visits.into())]);
    }
    record("runtime", &[("time", 40_000_000_000u64.into())]);
    for line in ["hot.c:1", "idle.c:2"] {
        record("samples", &[("location", line.into()), ("count", 20_000.into())]);
    }
    std::fs::write(desk.folder.path().join(file), text).unwrap();
}

#[track_caller]
fn assert_gains(desk: &Desk, file: &str) {
    let report: Value = serde_json::from_str(&whyprof(desk, &format!("report {file} --format json")).stdout).unwrap();
    let targets = &report["causal"]["progress"][0]["targets"];
    assert_eq!(targets[0]["name"], "hot.c:1", "{report}");
    for (target, truth) in [(0, 0.25), (1, 0.0)] {
        let gain = targets[target]["points"][1]["gain"].as_f64().unwrap();
        assert!((gain - truth).abs() < 0.03, "{report}");
    }
}

#[test]
fn both_formats_are_read_even_when_cut_short() {
    let desk = desk();
    write_run(&desk, "tabs.coz", false);
    write_run(&desk, "lines.jsonl", true);
    shell(&desk, "head -n 78 tabs.coz | head -c -30 >killed.coz; echo hello | tee other | cat - tabs.coz >titled.coz");
    ["tabs.coz", "titled.coz", "lines.jsonl", "killed.coz"].into_iter().for_each(|file| assert_gains(&desk, file));
    assert!(whyprof(&desk, "report killed.coz").stdout.contains("from line 78"));
    let text = whyprof(&desk, "report tabs.coz").stdout;
    assert!(text.lines().any(|line| line.split_whitespace().take(2).eq(["hot.c:1", "50.0%"])), "{text}");
    assert_refused(&desk, "report other", "not a whyprof profile");
    whyprof(&desk, "merge tabs.coz lines.jsonl -o sum");
    assert_gains(&desk, "sum");
    assert!(whyprof(&desk, "diff sum killed.coz").stdout.contains("hot.c:1 for op"));
}

#[test]
fn the_viewer_and_whyprof_read_the_export() {
    require(&["coz-profiler", "nodejs"]);
    let desk = desk();
    write_run(&desk, "lines.jsonl", true);
    whyprof(&desk, "export lines.jsonl --to coz -o out");
    assert_gains(&desk, "out");
    let plot = "const text = require('fs').readFileSync('out', 'utf8');
        const curves = new Profile(text, null, null, null, warning => { throw warning }).getSpeedupData(2);
        for (const it of curves) console.log(it.name, Math.round(100 * it.progress_points[0].measurements[1].progress_speedup) + 0)";
    let viewer = "/usr/share/coz-profiler/viewer/js/profile.js";
    assert_eq!(shell(&desk, &format!("(cat {viewer}; echo; echo \"{plot}\") | node")), "hot.c:1 25\nidle.c:2 0\n");
}

#[test]
fn latency_records_are_read_and_written() {
    let desk = desk();
    // Four requests are in flight, or three with the speed-up, and they leave at the same rate.
    let experiment = |round: usize| {
        let (speedup, in_flight, done) = ([0.0, 0.5][round % 2], [4, 3][round % 2], 1000 + round % 3);
        format!(
            "experiment\tselected=hot.c:1\tspeedup={speedup}\tduration=1000000000\tselected-samples=500\n\
             latency-point\tname=request\tarrivals={done}\tdepartures={done}\tdifference={in_flight}\n"
        )
    };
    std::fs::write(desk.folder.path().join("in"), (0..30).map(experiment).collect::<String>()).unwrap();
    whyprof(&desk, "export in --to coz -o out");
    assert!(shell(&desk, "cat out").contains(r#""type":"latency"#));
    for file in ["in", "out"] {
        let said = whyprof(&desk, &format!("report {file} --format json"));
        let progress = &serde_json::from_str::<Value>(&said.stdout).unwrap()["causal"]["progress"][0];
        assert_eq!([&progress["name"], &progress["kind"]], ["request", "latency"]);
        assert!((progress["period_ns"].as_f64().unwrap() / 4e6 - 1.0).abs() < 0.01, "{progress}");
        assert!((progress["targets"][0]["points"][1]["gain"].as_f64().unwrap() - 0.25).abs() < 0.03, "{progress}");
    }
}
