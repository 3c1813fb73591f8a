//! Profiles that released versions wrote. `profiles/N` holds some of format version N, which are never written again.

use serde_json::Value;
use std::io::Read;
use std::path::PathBuf;
use testkit::{Condition, Desk, repository, succeed};

/// Each sample, a place in its JSON report, and what the version that recorded it gave there.
const SAMPLES: [(&str, &str, &str); 16] = [
    ("1/causal", "/causal/progress/0/kind", r#""latency""#),
    ("1/calls", "/calls/0/count", "10000"),
    ("1/calls", "/calls/0/outliers/0/cause", r#""running""#),
    ("1/run", "/advice/0/path/count", "119999600"),
    ("1/run", "/stacks/0/frames/4", r#""churn""#),
    ("1/paths", "/paths/modules/0/instrumented", "4"),
    ("1/sampled", "/paths/functions/0/module", r#""tally""#),
    ("1/work", "/work/0/count", "100"),
    ("1/compare", "/compare/comparisons/0/verdict", r#""slower""#),
    ("2/paths", "/paths/functions/5/indirect_calls/0/estimated_share", "0.801"),
    ("2/paths", "/paths/functions/4/blocks/0/frames/0/file", r#""weights.c""#),
    ("2/sampled", "/paths/modules/0/sampling/0/timed/bursts", "179"),
    ("2/sampled", "/paths/modules/0/sampling/0/timed/common_margin", "0.2759507718961143"),
    ("2/sampled", "/paths/functions/0/paths/0/count", "92479411"),
    ("3/paths", "/runs/0/windowed", "true"),
    ("3/paths", "/paths/functions/0/blocks/1/first/line", "7"),
];

fn sample(name: &str) -> PathBuf {
    repository(&format!("tests/profiles/{name}.whyprof"))
}

/// Checks that all of `stored` is in `read`, which may have more fields.
fn assert_kept(stored: &Value, read: &Value, place: &str) {
    match stored {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| assert_kept(field, &read[key], &format!("{place}/{key}")))
        }
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, item)| assert_kept(item, &read[at], &format!("{place}/{at}")))
        }
        _ => assert_eq!(stored, read, "{place}"),
    }
}

#[test]
fn nothing_that_version_1_stored_is_lost_in_reading() {
    for (name, ..) in SAMPLES.into_iter().filter(|(name, ..)| name.starts_with("1/")) {
        let mut json = String::new();
        flate2::read::DeflateDecoder::new(&std::fs::read(sample(name)).unwrap()[16..])
            .read_to_string(&mut json)
            .unwrap();
        let read = serde_json::to_string(&profile::file::read(&sample(name)).unwrap()).unwrap();
        assert_kept(&serde_json::from_str(&json).unwrap(), &serde_json::from_str(&read).unwrap(), name);
    }
}

#[test]
fn nothing_is_lost_in_storing_a_sample_again() {
    let folder = testkit::Folder::default();
    for (name, ..) in SAMPLES {
        let profile = profile::file::read(&sample(name)).unwrap();
        let (path, _) =
            profile::file::Destination::new(None, false, folder.path(), "again").unwrap().save(&profile).unwrap();
        assert_eq!(profile::file::read(&path).unwrap(), profile, "{name}");
    }
}

#[test]
fn every_version_gives_every_report() {
    let desk = Desk::new(env!("CARGO_BIN_EXE_whyprof"), Condition::AsIs);
    for (name, place, expected) in SAMPLES {
        let report = |format| succeed(desk.command(["report", "--format", format]).arg(sample(name))).stdout;
        let json: Value = serde_json::from_slice(&report("json")).unwrap();
        assert_eq!(json.pointer(place).map(Value::to_string).as_deref(), Some(expected), "{name}: {place}");
        assert!(["text", "markdown", "html"].into_iter().all(|format| !report(format).is_empty()));
    }
}
