//! Sets the predicted gain of halving a line against the gain of really halving it, beside Coz. With `--answer` it
//! also finds how soon each names the best line.
//!
//! `cargo bench --bench causal_accuracy -- [--answer] [--no-peer] [--no-perf] [SCENARIO...]`

mod answer;
mod coz;
mod scenarios;
mod subject;

use scenarios::SCENARIOS;
use subject::{Subject, Truth, predicted};
use testkit::{Condition, Desk, require};

const PROFILING_SECONDS: f64 = 4.0;

/// Percent of the time per operation that halving one line saves.
struct Row {
    truth: f64,
    /// The gain and its bounds.
    whyprof: [f64; 3],
    coz: Option<f64>,
}

fn main() {
    let (flags, wanted): (Vec<String>, Vec<String>) = std::env::args().skip(1).partition(|word| word.starts_with("--"));
    let has = |flag: &str| flags.iter().any(|given| given == flag);
    let with_peer = !has("--no-peer");
    require(&["coz-profiler"]);
    let desk = Desk::new(
        env!("CARGO_BIN_EXE_whyprof"),
        if has("--no-perf") { Condition::PerfDenied } else { Condition::AsIs },
    );
    println!("| Scenario | Line | True | whyprof | Coz |\n| --- | --- | --: | --: | --: |");
    let (mut rows, mut answers) = (Vec::new(), Vec::new());
    for scenario in SCENARIOS.iter().filter(|it| wanted.is_empty() || wanted.iter().any(|name| name == it.name)) {
        let subject = Subject::new(&desk, scenario);
        rows.extend(subject.truths.iter().map(|truth| measure(&subject, truth, with_peer)));
        if has("--answer") && scenario.marks_best {
            let coz = if with_peer { answer::by_coz(&subject) } else { String::new() };
            answers.push(format!("| {} | {} | {coz} |", scenario.name, answer::by_whyprof(&subject)));
        }
    }

    summarise("whyprof", rows.iter().map(|row| row.whyprof[0] - row.truth));
    summarise("Coz, where it answered", rows.iter().filter_map(|row| Some(row.coz? - row.truth)));
    let held = rows.iter().filter(|row| (row.whyprof[1]..=row.whyprof[2]).contains(&row.truth)).count();
    println!("Of {} intervals, {held} hold the measured truth", rows.len());
    if !answers.is_empty() {
        println!("\n| Time to answer | whyprof | Coz |\n| --- | --: | --: |\n{}", answers.join("\n"));
    }
}

fn summarise(tool: &str, errors: impl Iterator<Item = f64>) {
    let errors: Vec<f64> = errors.map(f64::abs).collect();
    if let Some(worst) = errors.iter().copied().reduce(f64::max) {
        println!("{tool}: mean error {:.1} points, worst {worst:.1}", errors.iter().sum::<f64>() / errors.len() as f64);
    }
}

fn measure(subject: &Subject, truth: &Truth, with_peer: bool) -> Row {
    let Truth { letter, line, gain: truth, doubt } = truth;
    let targets = subject.whyprof(&format!("--fixed-line {line} "), PROFILING_SECONDS);
    let whyprof @ [gain, low, high] = targets.first().and_then(predicted).expect("the line was tried at 50%");
    let coz = with_peer.then(|| coz::predicted(subject, line, PROFILING_SECONDS)).flatten();
    let peer = coz.map_or(if with_peer { "no answer" } else { "" }.into(), |gain| format!("{gain:.1}"));
    let name = subject.scenario.name;
    println!("| {name} | {letter} | {truth:.1} ± {doubt:.1} | {gain:.1} ({low:.1} to {high:.1}) | {peer} |");
    Row { truth: *truth, whyprof, coz }
}
