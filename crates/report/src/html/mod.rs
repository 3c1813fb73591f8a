//! The HTML report: one file that needs no network. The scripts in `page/` draw it from the JSON report.

mod assets;
mod source;

use crate::document::Document;
use crate::text::{Detail, style::last_command};
use profile::Profile;
use profile::histogram::Histogram;
use serde_json::json;

/// Nothing can be fetched, even if something in a profile were taken for markup.
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; img-src data:";

/// The page. With `read_source` it shows the lines around those that took time, from the files on this machine.
pub fn render(mut profile: Profile, read_source: bool) -> String {
    let extras = extras(&profile, read_source);
    // The JSON report spells out every frame of every stack. The page has them by index.
    profile.stacks = Default::default();
    let report = crate::json::render(&profile);
    let data = |id, json: &str| {
        format!(r#"<script type="application/json" id="{id}">{}</script>"#, json.replace('<', "\\u003c"))
    };
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>whyprof</title>
<link rel="icon" href="data:,">
{}
<body>
<noscript>This report needs JavaScript. <code>whyprof report</code> prints it as text.</noscript>
{}
{}
</html>
"#,
        assets::head(),
        data("report", &report),
        data("extras", &extras),
    )
}

/// What the page needs beside the JSON report.
fn extras(profile: &Profile, read_source: bool) -> String {
    let buckets = |histogram: &Histogram| -> Vec<_> {
        histogram.buckets().map(|(range, weight)| (range.start, range.end, weight)).collect()
    };
    let functions = profile.calls.iter().flat_map(|calls| &calls.functions);
    let durations = functions.map(|it| json!({ "raw": buckets(&it.raw), "running": buckets(&it.running) }));
    let summaries: Vec<Document> = crate::documents(profile, Detail::Summary);
    let mut modules = profile.paths.iter().flat_map(|paths| &paths.modules);
    let extras = json!({
        "command": last_command(&profile.runs),
        "advice": crate::advice::findings(profile),
        "stacks": profile.stacks,
        "durations": durations.collect::<Vec<_>>(),
        "paths_are_sampled": modules.any(|module| !module.sampling.is_empty()),
        "sources": if read_source { source::excerpts(profile) } else { Vec::new() },
        "summaries": summaries,
        "details": crate::documents(profile, Detail::Full),
    });
    extras.to_string()
}
