//! A scenario that has been built, and what halving its lines really gains.

use crate::scenarios::{RUNTIMES, Scenario};
use serde_json::Value;
use std::path::PathBuf;
use testkit::ratios::{Invocation, figure_ratios};
use testkit::{Desk, marked_line};

/// The truth is measured with the first of these numbers of runs that brings its intervals within the reach.
const TRUTH_RUNS: [usize; 2] = [11, 33];
const TRUTH_REACH: f64 = 0.015;
const TRUTH_SECONDS: &str = "0.06";

/// A line, and the percent of the time per operation that halving it saves.
pub struct Truth {
    pub letter: &'static str,
    pub line: String,
    pub gain: f64,
    /// The reach of the gain's own interval.
    pub doubt: f64,
}

pub struct Subject<'a> {
    pub desk: &'a Desk,
    pub scenario: &'a Scenario,
    pub program: PathBuf,
    /// Line B, then line A.
    pub truths: [Truth; 2],
    /// A line that gains as much as line B.
    pub twin: Option<String>,
}

impl<'a> Subject<'a> {
    pub fn new(desk: &'a Desk, scenario: &'a Scenario) -> Self {
        let source = format!("tests/programs/truth/{}", scenario.source);
        let program = match scenario.source {
            RUNTIMES => testkit::build_member("runtimes"),
            // Debian's Coz reads neither DWARF 5 nor gcc's location views.
            name if name.ends_with(".c") => {
                desk.folder.compile(&source, &["-gdwarf-4", "-gno-variable-location-views", "-fopenmp"])
            }
            _ => desk.folder.compile(&source, &[]),
        };
        let alone = Invocation::new([&program]).env("SECS", TRUTH_SECONDS);
        let alone = scenario.environment.iter().fold(alone, |run, (name, value)| run.env(name, value));
        let commands = [alone.clone(), alone.clone().env("CUT_B", "50"), alone.env("CUT_A", "50")];
        let mut ratios = Vec::new();
        for runs in TRUTH_RUNS {
            ratios = figure_ratios(runs, &commands);
            if ratios.iter().all(|ratio| ratio.reach() < TRUTH_REACH) {
                break;
            }
        }
        let truths = [("B", ratios[0]), ("A", ratios[1])].map(|(letter, ratio)| Truth {
            letter,
            line: marked_line(&source, &format!("LINE_{letter}{}", scenario.suffix)),
            gain: 100.0 * (1.0 - ratio.value),
            doubt: 100.0 * ratio.reach(),
        });
        Self { desk, scenario, program, truths, twin: scenario.twin.map(|marker| marked_line(&source, marker)) }
    }

    /// The targets that whyprof ranks after so many `seconds` with these `flags`.
    pub fn whyprof(&self, flags: &str, seconds: f64) -> Vec<Value> {
        let seconds = seconds.to_string();
        let environment = [self.scenario.environment, &[("SECS", &seconds)]].concat();
        let said = self.desk.run(&format!("causal {flags}-- {}", self.program.display()), &environment);
        assert_eq!(said.status, Some(0), "{said:?}");
        self.desk.json()["causal"]["progress"][0]["targets"].as_array().cloned().unwrap_or_default()
    }
}

/// In percent, what whyprof says that halving `target` gains, and the bounds of that.
pub fn predicted(target: &Value) -> Option<[f64; 3]> {
    let point = target["points"].as_array()?.iter().find(|point| point["speedup"] == 0.5)?;
    Some(["gain", "low", "high"].map(|field| 100.0 * point[field].as_f64().unwrap()))
}
