//! What is concluded, and how it is told.

use crate::{Desk, number};
use serde_json::{Value, json};

#[test]
fn each_later_command_is_judged_against_the_first() {
    let desk = Desk::default();
    let said = desk.compare(0, &["--figure", r"\d+", "-n", "old", "echo 100", "echo 150", "echo 50", "echo 100"]);
    assert_eq!(desk.verdicts(), ["slower", "faster", "same"]);
    for part in ["A  old", "B is slower than A: printed figure +50.0%", "all 3 comparisons", "compare-1.whyprof"] {
        assert!(said.contains(part), "{said}");
    }
    assert_eq!(desk.json()["benchmarks"][0]["sittings"], json!([{ "runs": 21, "end": "sure" }]));
}

#[test]
fn a_longer_sleep_is_slower() {
    let desk = Desk::default();
    desk.compare(1, &["--runs", "10", "--fail-if-slower", "5%", "true", "sleep 0.2"]);
    let found = &desk.json()["comparisons"][0];
    assert!(1.0 < number(&found["low"]) && number(&found["low"]) < number(&found["ratio"]), "{found}");
    assert!(number(&found["ratio"]) < number(&found["high"]) && found["verdict"] == "slower", "{found}");
    assert!(desk.report("text").contains("involuntary switches"));
}

#[test]
fn the_limit_sets_the_exit_status() {
    let desk = Desk::default();
    let gate =
        |status, limit, new| desk.compare(status, &["--figure", r"\d+", "--fail-if-slower", limit, "echo 1000", new]);
    gate(0, "5", "echo 1040");
    gate(0, "5", "echo 500");
    assert!(gate(1, "5", "echo 1060").contains("does not pass --fail-if-slower 5%"));
    gate(1, "0.2", "echo 1005");
}

#[test]
fn a_figure_may_be_better_when_higher_and_may_be_missing() {
    let desk = Desk::default();
    desk.script("rate", "echo warming up: 1 ops/s; echo $1 ops/s >&2");
    desk.compare(0, &["--figure", r"(\S+) ops/s", "--higher-is-better", "./rate 2.5", "./rate 5"]);
    assert_eq!((desk.verdicts(), number(&desk.json()["comparisons"][0]["ratio"])), (vec!["faster".into()], 2.0));
    assert!(desk.compare(1, &["--figure", r"(\d+) ms", "./rate 1", "./rate 2"]).contains("nothing that matches"));
    assert!(desk.compare(125, &["--figure", "ops/s", "./rate 1", "./rate 2"]).contains("not a plain number"));
}

#[test]
fn failed_runs_are_counted_and_never_timed() {
    let desk = Desk::default();
    desk.script("flaky", "echo >>count; echo 1; [ $(($(wc -l <count) % 4)) != 0 ]");
    let said = desk.compare(0, &["-r", "12", "--figure", r"\d+", "echo 9", "./flaky"]);
    assert!(said.contains("3/12 failed") && said.contains("--ignore-failure"), "{said}");
    let json = desk.json();
    assert_eq!(json["comparisons"][0]["doubt"], "failures");
    let times = json["benchmarks"][0]["sides"][1]["metrics"]["wall"]["values"].as_array().unwrap();
    assert_eq!(times.iter().filter(|time| time.is_null()).count(), 3);
    desk.compare(1, &["-r", "12", "--fail-if-slower", "50", "--figure", r"\d+", "echo 9", "./flaky"]);
    desk.compare(0, &["-r", "12", "-i", "--figure", r"\d+", "echo 9", "./flaky"]);
    assert_eq!(desk.verdicts(), ["faster"]);
}

#[test]
fn without_an_interval_the_bounds_are_null() {
    let desk = Desk::default();
    let present = || ["ratio", "low", "high"].map(|field| desk.json()["comparisons"][0][field] != Value::Null);
    desk.compare(0, &["-o", "out", "--runs", "1", "true", "true"]);
    assert_eq!((present(), desk.verdicts()), ([true, false, false], vec!["inconclusive".into()]));
    desk.compare(7, &["-o", "out", "true", "sh -c 'exit 7'"]);
    assert_eq!((present(), desk.verdicts()), ([false; 3], vec!["inconclusive".into()]));
}

#[test]
fn builds_take_turns_and_their_scatter_widens_the_interval() {
    let desk = Desk::default();
    desk.compare(0, &["-r", "30", "--figure", r"\d+", "--builds", "0,4,8", "echo 10{build}", "expr 10{build} + 3"]);
    assert_eq!(desk.verdicts(), ["inconclusive"]);
    assert_eq!(number(&desk.json()["benchmarks"][0]["sides"][0]["metrics"]["figure"]["mean"]).round(), 104.0);
    desk.compare(0, &["-r", "30", "--figure", r"\d+", "--builds", "0,4,8", "echo 10{build}", "echo 20{build}"]);
    assert_eq!(desk.verdicts(), ["slower"]);
}

#[test]
fn only_the_same_commands_are_pooled_as_sittings() {
    let desk = Desk::default();
    let sit = |old, new| desk.compare(0, &["-r", "6", "--figure", r"\d+", "-o", "all", "--append", old, new]);
    desk.script("new", "cat speed");
    desk.write("speed", "110");
    sit("echo 100", "./new");
    assert_eq!(desk.verdicts(), ["slower"]);
    desk.write("speed", "102");
    assert!(sit("echo 100", "./new").contains("between 2 sittings"));
    assert_eq!(desk.verdicts(), ["inconclusive"]);
    sit("./new", "echo 100");
    desk.script("new", "echo 100");
    assert!(sit("echo 100", "./new").contains("kept apart"));
    assert_eq!(desk.verdicts(), ["inconclusive", "faster", "same"]);
}

#[test]
fn markdown_has_colour_only_for_a_verdict_and_names_stay_text() {
    let desk = Desk::default();
    let marks = |runs, new| {
        desk.compare(0, &["-o", "out", "-r", runs, "--figure", r"\d+", "-n", "a|<b>\x1b\n@c", "echo 100", new]);
        let markdown = desk.report("markdown");
        assert!(markdown.contains(r"a\|\<b\>\\u{1b}\\n@&#8203;c |"), "{markdown}");
        ['🔴', '🟢'].map(|mark| markdown.contains(mark))
    };
    assert_eq!([marks("6", "echo 200"), marks("6", "echo 50")], [[true, false], [false, true]]);
    assert_eq!([marks("6", "echo 100"), marks("1", "echo 200")], [[false; 2]; 2]);
}
