//! The JSON report. `docs/json.md` describes its fields.

mod calls;
mod causal;
mod compare;
mod paths;
mod work;

use profile::{Profile, Run};
use serde::Serialize;

#[derive(Serialize)]
struct Report<'a> {
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    runs: &'a [Run],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    advice: Vec<crate::advice::Finding<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    causal: Option<causal::Section<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stacks: Option<Vec<causal::Stack<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    paths: Option<paths::Section<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    compare: Option<compare::Section<'a>>,
    #[serde(flatten)]
    calls: Option<calls::Sections<'a>>,
    #[serde(flatten)]
    work: Option<work::Sections>,
    notes: &'a [String],
}

/// Every section that `profile` holds, as one JSON object.
pub fn render(profile: &Profile) -> String {
    let report = Report {
        runs: &profile.runs,
        advice: crate::advice::findings(profile),
        causal: profile.causal.as_ref().map(causal::section),
        stacks: profile.causal.is_some().then(|| causal::stacks(&profile.stacks)),
        paths: profile.paths.as_ref().map(paths::section),
        compare: compare::section(&profile.compare),
        calls: profile.calls.as_ref().map(calls::sections),
        work: profile.work.as_ref().map(work::sections),
        notes: &profile.notes,
    };
    serde_json::to_string(&report).expect("the report has no map with odd keys") + "\n"
}
