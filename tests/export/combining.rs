//! `merge` and `diff`.

use crate::{WEIGHTS, assert_refused, desk, recorded, shell, whyprof};
use serde_json::Value;
use testkit::Desk;

fn json(desk: &Desk, arguments: &str) -> Value {
    serde_json::from_str(&whyprof(desk, &format!("{arguments} --format json")).stdout).unwrap()
}

/// The entries of `choose` in each build that `file` holds.
fn entries(desk: &Desk, file: &str) -> Vec<u64> {
    let report = json(desk, &format!("report {file}"));
    let functions = report["paths"]["functions"].as_array().unwrap().iter();
    functions.filter(|it| it["name"] == "choose").map(|it| it["entries"].as_u64().unwrap()).collect()
}

fn table(desk: &Desk, files: &str, key: &str) -> Value {
    json(desk, &format!("diff {files}"))["tables"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["key"] == key)
        .unwrap()
        .clone()
}

#[test]
fn merging_goes_by_build_id_and_loses_nothing() {
    let desk = recorded("gcc", &[]);
    shell(&desk, "cp weights renamed; head -c 100 p >cut");
    whyprof(&desk, "paths -o q -- ./renamed 500");
    whyprof(&desk, "calls -o calls -- ./weights 1");
    assert_refused(&desk, "merge p cut missing q calls -o sum", "cut is damaged");
    assert_eq!(entries(&desk, "sum"), [10500]);
    assert!(json(&desk, "report sum")["calls"].is_array());

    assert_refused(&desk, "merge p cut -o cut", "cut is damaged");
    assert_refused(&desk, "merge cut -o p", "nothing was written");
    assert_eq!(shell(&desk, "wc -c <cut"), "100\n");
    assert!(whyprof(&desk, "merge p q ./q -o p").stderr.contains("counts once"));
    assert_eq!(entries(&desk, "p"), [10500]);

    desk.folder.compile(WEIGHTS, &["-O1"]);
    whyprof(&desk, "paths -o rebuilt -- ./weights 7");
    assert!(whyprof(&desk, "merge p rebuilt -o sum").stderr.contains("2 builds of weights"));
    assert_eq!(entries(&desk, "sum"), [10500, 7]);
    assert_refused(&desk, "export sum --to bolt -o out", "--binary");
    whyprof(&desk, "export sum --to bolt --binary renamed -o out");
}

#[test]
fn a_diff_shows_the_overlap_and_what_moved() {
    let desk = recorded("gcc", &[]);
    assert!(whyprof(&desk, "diff p p").stdout.contains("100.0% overlap"));
    whyprof(&desk, "paths --function choose -o many -- ./weights 20");
    whyprof(&desk, "paths --function choose -o one -- ./weights 1");
    // The one round takes the path that only the multiples of 20 do.
    assert!((table(&desk, "many one", "paths")["overlap"].as_f64().unwrap() - 0.05).abs() < 1e-9);

    // Another build whose control flow is the same.
    desk.folder.compile(WEIGHTS, &["-falign-functions=128"]);
    whyprof(&desk, "paths -o q -- ./weights 10000");
    assert!(table(&desk, "p q", "paths")["overlap"].as_f64().unwrap() > 0.999);
    whyprof(&desk, "paths -o q -- ./weights 10000 pointer");
    let text = whyprof(&desk, "diff p q").stdout;
    assert!(text.lines().any(|line| line.contains(" new ") && line.ends_with(" pick")), "{text}");

    whyprof(&desk, "calls -o calls -- ./weights 1");
    assert_eq!(table(&desk, "calls calls", "call_counts")["overlap"].as_f64().map(f64::round), Some(1.0));
    whyprof(&desk, "work --function choose -o less -- ./weights 10");
    whyprof(&desk, "work --function choose -o more -- ./weights 30");
    let row = &table(&desk, "less more", "work_counts")["rows"][0];
    assert_eq!([&row["before"]["value"], &row["after"]["value"]], [10.0, 30.0]);
    assert_refused(&desk, "diff p calls", "same kind");
}

#[test]
fn a_diff_sets_stacks_and_comparisons_side_by_side() {
    let desk = desk();
    let samples = testkit::repository("tests/profiles/1");
    shell(&desk, &format!("cp {}/*.whyprof .", samples.display()));
    whyprof(&desk, "merge causal.whyprof run.whyprof -o both");
    let cpu_ns = |file: &str| -> f64 {
        let report = json(&desk, &format!("report {file}"));
        report["stacks"].as_array().unwrap().iter().map(|stack| stack["cpu_ns"].as_f64().unwrap()).sum()
    };
    let cpu = table(&desk, "causal.whyprof both", "cpu");
    assert_eq!(cpu["totals"], serde_json::json!([cpu_ns("causal.whyprof"), cpu_ns("both")]));
    let churn = cpu["rows"].as_array().unwrap().iter().find(|row| row["name"] == "churn").unwrap();
    assert!(churn["before"].is_null() && churn["after"]["value"] == 114_243_566.0, "{churn}");
    assert!((cpu["overlap"].as_f64().unwrap() - cpu_ns("causal.whyprof") / cpu_ns("both")).abs() < 1e-3, "{cpu}");
    assert!(table(&desk, "causal.whyprof both", "blocked")["overlap"].as_f64().unwrap() > 0.999);

    for (file, seconds) in [("quick", "0"), ("slow", "0.2")] {
        let command = format!("sleep {seconds}");
        testkit::succeed(
            &mut desk.command(["compare", "--runs", "3", "-o", file, "-n", "a", "-n", "b", "true", &command]),
        );
    }
    let times = table(&desk, "quick slow", "compare");
    assert!(times["overlap"].is_null() && times["rows"].as_array().unwrap().len() == 2, "{times}");
    assert!(times["rows"][0]["name"] == "b" && times["rows"][0]["after"]["value"].as_f64() > Some(2e8), "{times}");
    assert!(whyprof(&desk, "diff quick slow --format markdown").stdout.contains("Median wall time of commands"));
}

#[test]
fn a_stripped_copy_is_the_same_build_and_takes_no_names_away() {
    let desk = recorded("gcc", &[]);
    shell(&desk, "strip -o bare weights");
    whyprof(&desk, "paths -o q -- ./bare 10000");
    assert!(table(&desk, "q p", "instructions")["overlap"].as_f64().unwrap() > 0.99);
    whyprof(&desk, "merge q p -o sum");
    assert_eq!(entries(&desk, "sum"), [20000]);
}
