//! `whyprof causal`, as a user runs it. How close its gains come to the truth is for `benches/causal_accuracy`.

#[path = "causal/answers.rs"]
mod answers;
#[path = "causal/refusals.rs"]
mod refusals;
#[path = "causal/sessions.rs"]
mod sessions;
#[path = "causal/surroundings.rs"]
mod surroundings;
#[path = "causal/unchanged.rs"]
mod unchanged;

use serde_json::Value;
use std::fs::File;
use testkit::{Condition, Said, repository};

const BARRIER: &str = "tests/programs/truth/barrier.c";
const PHASES: &str = "tests/programs/truth/phases.c";

/// A desk, and the machine for as long as it lasts: experiments are in real time, so the tests take turns.
struct Desk(testkit::Desk, #[expect(dead_code, reason = "it holds a lock")] File);

impl std::ops::Deref for Desk {
    type Target = testkit::Desk;

    fn deref(&self) -> &testkit::Desk {
        &self.0
    }
}

impl Desk {
    fn under(condition: Condition) -> Self {
        let turn = File::open(repository("tests/causal.rs")).unwrap();
        turn.lock().unwrap();
        Self(testkit::Desk::new(env!("CARGO_BIN_EXE_whyprof"), condition), turn)
    }

    fn new() -> Self {
        Self::under(Condition::AsIs)
    }

    /// Profiles a command that succeeds.
    #[track_caller]
    fn causal(&self, arguments: &str, environment: &[(&str, &str)]) -> Said {
        let said = self.run(&format!("causal {arguments}"), environment);
        assert_eq!(said.status, Some(0), "{said:?}");
        said
    }

    /// The targets of the newest profile's first progress point, best first.
    #[track_caller]
    fn targets(&self) -> Vec<Value> {
        let report = self.json();
        report["causal"]["progress"][0]["targets"].as_array().unwrap_or_else(|| panic!("{report}")).clone()
    }

    fn names(&self) -> Vec<String> {
        self.targets().iter().map(|target| target["name"].as_str().unwrap().into()).collect()
    }
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}
