//! `--module`, `--function`, `--thread` and `--benchmark`.

use crate::{printed, recorded};
use serde_json::Value;
use testkit::Desk;

fn report(desk: &Desk, flags: &str) -> Value {
    serde_json::from_str(&printed(desk, &format!("report --format json {flags}"))).unwrap()
}

/// The `field` of each item of `list`.
fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().map(|item| &item[field]).collect()
}

#[test]
fn modules_and_functions_narrow_stacks_calls_and_paths() {
    let desk = recorded("run --runs 3 -- ./tally 200");
    let churn = report(&desk, "--function chu*");
    assert_eq!(each(&churn["advice"], "function"), ["churn"]);
    assert_eq!(each(&churn["paths"]["functions"], "name"), ["churn"]);
    assert!(churn["calls"].as_array().unwrap().is_empty());
    let libc = report(&desk, "--module libc.so* --function snprintf");
    assert_eq!(each(&libc["calls"], "function"), ["snprintf"]);
    assert!(libc["paths"].is_null() && libc["notes"].to_string().contains("has paths in this profile"));
    assert!(printed(&desk, "report --format markdown").contains("What to work on"));
}

#[test]
fn a_filter_hides_other_gains_and_changes_none() {
    let desk = recorded("causal --progress fn:spell -- ./tally 2500");
    let targets = |flags| report(&desk, flags)["causal"]["progress"][0]["targets"].as_array().unwrap().clone();
    let mut of_churn = targets("--thread tally");
    of_churn.retain(|target| target["function"] == "churn");
    assert!(!of_churn.is_empty());
    assert_eq!(targets("--function churn"), of_churn);
    assert!(targets("--module libc*").iter().all(|target| target["function"] != "churn"));
    assert!(printed(&desk, "report --function absent").contains("that the filters leave"));
}

#[test]
fn threads_narrow_stacks_calls_and_work() {
    let desk = recorded("run --runs 3 -- ./crew");
    desk.run("work --function dig --function carry --append -- ./crew", &[]);
    assert_eq!(each(&report(&desk, "--function carry")["work"], "name"), ["carry"]);

    let digger = report(&desk, "--thread dig*");
    assert!(each(&digger["stacks"], "thread").iter().all(|name| *name == "digger") && digger.get("paths").is_none());
    assert_eq!(digger["advice"][0]["function"], "dig");
    assert_eq!(each(&digger["calls_overview"]["threads"], "name"), ["digger"]);
    assert_eq!(each(&digger["work_overview"]["workers"], "name"), ["digger"]);
    let text = printed(&desk, "report --thread digger");
    let has_row = |cells: [&str; 2]| text.lines().any(|line| line.split_whitespace().take(2).eq(cells));
    assert!(has_row(["usleep", "300"]) && has_row(["dig", "300"]), "{text}");
    assert!(!text.contains("getppid") && !text.contains("carry"), "{text}");

    let text = printed(&desk, "report --thread absent");
    assert!(text.contains(r"No thread matches. There are <img src=x>\u{1b}[2J, crew, digger."), "{text}");
    assert!(!printed(&desk, "report").contains('\x1b'));
    assert!(printed(&desk, "report --format markdown").contains(r"\<img src=x\>"));
}

#[test]
fn benchmarks_narrow_comparisons() {
    let desk = recorded("run -- ./tally 1");
    printed(&desk, "compare --runs 3 --append -n old -n new true true");
    printed(&desk, "compare --runs 3 --append -n left -n right true /bin/true");
    let text = printed(&desk, "report --benchmark lef?");
    assert!(text.contains(" left ") && !text.contains(" old "), "{text}");
    assert!(printed(&desk, "report --function churn").contains("Comparisons are of whole commands"));
}
