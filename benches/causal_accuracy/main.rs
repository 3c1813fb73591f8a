//! Sets the predicted gain of halving a line against the gain of really halving it, beside Coz.
//!
//! `cargo bench --bench causal_accuracy -- [--no-peer] [--no-perf] [SCENARIO...]`

mod scenarios;

use scenarios::{RUNTIMES, SCENARIOS, Scenario};
use std::path::Path;
use std::process::Command;
use testkit::ratios::{Invocation, figure_ratios};
use testkit::{Condition, Desk, marked_line, require};

const PROFILING_SECONDS: &str = "4";
const TRUTH_RUNS: usize = 7;
const TRUTH_SECONDS: &str = "0.12";

/// Percent of the time per operation that halving one line saves.
struct Row {
    truth: f64,
    /// The reach of the truth's own interval.
    doubt: f64,
    /// The gain and its bounds.
    whyprof: [f64; 3],
    coz: Option<f64>,
}

fn main() {
    let (flags, wanted): (Vec<String>, Vec<String>) = std::env::args().skip(1).partition(|word| word.starts_with("--"));
    let has = |flag: &str| flags.iter().any(|given| given == flag);
    require(&["coz-profiler"]);
    let desk = Desk::new(
        env!("CARGO_BIN_EXE_whyprof"),
        if has("--no-perf") { Condition::PerfDenied } else { Condition::AsIs },
    );
    println!("| Scenario | Line | True | whyprof | Coz |\n| --- | --- | --: | --: | --: |");
    let chosen =
        SCENARIOS.iter().filter(|scenario| wanted.is_empty() || wanted.iter().any(|name| name == scenario.name));
    let rows: Vec<Row> = chosen.flat_map(|scenario| measure(&desk, scenario, !has("--no-peer"))).collect();

    let summary = |tool: &str, errors: Vec<f64>| {
        let (mean, worst) =
            (errors.iter().sum::<f64>() / errors.len() as f64, errors.iter().copied().fold(0.0, f64::max));
        println!("{tool}: mean error {mean:.1} points, worst {worst:.1}");
    };
    summary("whyprof", rows.iter().map(|row| (row.whyprof[0] - row.truth).abs()).collect());
    summary("Coz, where it answered", rows.iter().filter_map(|row| Some((row.coz? - row.truth).abs())).collect());
    let held = rows.iter().filter(|row| (row.whyprof[1]..=row.whyprof[2]).contains(&row.truth)).count();
    let met =
        rows.iter().filter(|row| row.whyprof[1] <= row.truth + row.doubt && row.truth - row.doubt <= row.whyprof[2]);
    println!("Of {} intervals, {held} hold the measured truth and {} meet its own interval", rows.len(), met.count());
}

fn measure(desk: &Desk, scenario: &Scenario, with_peer: bool) -> [Row; 2] {
    let source = format!("tests/programs/truth/{}", scenario.source);
    let program = match scenario.source {
        RUNTIMES => testkit::build_member("runtimes"),
        // Debian's Coz reads neither DWARF 5 nor gcc's location views.
        name if name.ends_with(".c") => {
            desk.folder.compile(&source, &["-gdwarf-4", "-gno-variable-location-views", "-fopenmp"])
        }
        _ => desk.folder.compile(&source, &[]),
    };
    let alone = scenario
        .environment
        .iter()
        .fold(Invocation::new([&program]).env("SECS", TRUTH_SECONDS), |run, (name, value)| run.env(name, value));
    let cut = |line| alone.clone().env(format!("CUT_{line}"), "50");
    let truths = figure_ratios(TRUTH_RUNS, &[alone.clone(), cut("B"), cut("A")]);
    [("B", truths[0]), ("A", truths[1])].map(|(letter, ratio)| {
        let line = marked_line(&source, &format!("LINE_{letter}{}", scenario.suffix));
        let coz = with_peer.then(|| coz(desk, &program, &line, scenario)).flatten();
        let row = Row {
            truth: 100.0 * (1.0 - ratio.value),
            doubt: 100.0 * ratio.reach(),
            whyprof: whyprof(desk, &program, &line, scenario),
            coz,
        };
        let ([gain, low, high], coz) =
            (row.whyprof, coz.map_or(if with_peer { "no answer" } else { "" }.into(), |gain| format!("{gain:.1}")));
        println!(
            "| {} | {letter} | {:.1} ± {:.1} | {gain:.1} ({low:.1} to {high:.1}) | {coz} |",
            scenario.name, row.truth, row.doubt
        );
        row
    })
}

fn whyprof(desk: &Desk, program: &Path, line: &str, scenario: &Scenario) -> [f64; 3] {
    let environment = [scenario.environment, &[("SECS", PROFILING_SECONDS)]].concat();
    let said = desk.run(&format!("causal --fixed-line {line} -- {}", program.display()), &environment);
    let report = desk.json();
    let points = report["causal"]["progress"][0]["targets"][0]["points"].as_array();
    let point = points
        .and_then(|points| points.iter().find(|point| point["speedup"] == 0.5))
        .unwrap_or_else(|| panic!("{said:?}"));
    ["gain", "low", "high"].map(|field| 100.0 * point[field].as_f64().unwrap())
}

/// Coz runs no baselines with a fixed speed-up, so it gets a run for them on top.
fn coz(desk: &Desk, program: &Path, line: &str, scenario: &Scenario) -> Option<f64> {
    let period = |percent: &str, seconds: &str| {
        let output = desk.folder.path().join("profile.coz");
        let mut coz = Command::new("coz");
        coz.args(["run", "--fixed-line", line, "--fixed-speedup", percent, "-o"]).arg(&output).arg("---").arg(program);
        coz.envs(scenario.environment.iter().copied()).env("SECS", seconds).output().unwrap();
        let profile = std::fs::read_to_string(&output).unwrap_or_default();
        let _ = std::fs::remove_file(output);
        let sum = |key: &str| {
            profile.split_whitespace().filter_map(|field| field.strip_prefix(key)?.parse::<f64>().ok()).sum::<f64>()
        };
        match sum("arrivals=") {
            0.0 => sum("duration=") / sum("delta="),
            arrivals => {
                sum("difference=") / profile.matches("latency-point").count() as f64 * sum("duration=") / arrivals
            }
        }
    };
    Some(100.0 * (1.0 - period("50", PROFILING_SECONDS) / period("0", "1.5"))).filter(|gain| gain.is_finite())
}
