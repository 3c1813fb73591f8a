//! How the durations of calls are spread.

use super::{MOST_CALLS, grouped, name, route, say, table};
use crate::document::Document;
use crate::text::style::{duration, percent};
use profile::calls::{Calls, Function};
use profile::histogram::Histogram;

/// How many functions are shown, of those with the most calls and of those with the most time.
const ROWS: usize = 15;
const BAR_WIDTH: f64 = 30.0;
/// With no more functions than this, each gets a histogram.
const FEW: usize = 4;

pub fn add(document: &mut Document, calls: &Calls) {
    let most_called = calls.most_called(MOST_CALLS);
    frequent(document, calls, &most_called);
    let whole = calls.whole();
    let mut shown: Vec<&Function> = most_called.into_iter().take(ROWS).collect();
    for function in calls.functions.iter().filter(|function| function.timed > 1).take(ROWS) {
        if !shown.iter().any(|other| other.edge == function.edge) {
            shown.push(function);
        }
    }
    let named = shown.into_iter().map(|function| (name(&function.edge), function));
    spreads(document, calls, [("All calls".into(), &whole)].into_iter().chain(named));
    if calls.functions.len() > FEW {
        return histogram(document, calls, "all calls", &whole);
    }
    for function in &calls.functions {
        histogram(document, calls, &format!("{} ({})", name(&function.edge), route(&function.edge)), function);
    }
}

/// A duration, unless the clock cannot tell it.
fn resolved(calls: &Calls, ns: f64) -> String {
    if ns < calls.resolution_ns() { format!("<{}", duration(calls.resolution_ns())) } else { duration(ns) }
}

fn frequent(document: &mut Document, calls: &Calls, functions: &[&Function]) {
    document.heading(format!("The functions that make up {:.0}% of the calls", MOST_CALLS * 100.0));
    let count = calls.count().max(1) as f64;
    let rows = functions.iter().map(|it| {
        let verdict = calls.steadiness(it);
        vec![
            name(&it.edge),
            percent(it.count as f64 / count),
            grouped(it.timed),
            it.running.mean().map_or_default(duration),
            verdict.map_or("", |verdict| if verdict.is_steady { "steady" } else { "varies" }).into(),
            verdict.map_or(String::new(), |verdict| {
                match verdict.cost_ns < calls.resolution_ns() && verdict.is_steady {
                    true => "unresolved".into(),
                    false => format!("{:+.0}%", verdict.error * 100.0),
                }
            }),
            route(&it.edge),
        ]
    });
    table(
        document,
        &["Function", ">Share", ">Timed", ">Mean running", "Verdict", ">Count × median is off by", "From → to"],
        rows,
    );
}

fn spreads<'a>(document: &mut Document, calls: &Calls, functions: impl Iterator<Item = (String, &'a Function)>) {
    document.heading("Durations, and the share of calls by multiples of the mean".into());
    let row = |name: String, histogram: &Histogram| {
        let shares = histogram.against_mean(calls.resolution_ns())?;
        let quantiles = [0.5, 0.9, 0.99, 0.999].map(|share| resolved(calls, histogram.quantile(share).unwrap_or(0.0)));
        let shares = shares.into_iter().chain([histogram.share_below(calls.resolution_ns())]).map(percent);
        Some([name, duration(histogram.mean()?)].into_iter().chain(quantiles).chain(shares).collect::<Vec<_>>())
    };
    let rows = functions.flat_map(|(name, function)| {
        let (raw, running) = (row(name, &function.raw), row("  running".into(), &function.running));
        let differs = raw.as_ref().zip(running.as_ref()).is_some_and(|(raw, running)| raw[1..] != running[1..]);
        raw.into_iter().chain(running.filter(|_| differs))
    });
    let headings = [
        "Function",
        ">Mean",
        ">Median",
        ">90%",
        ">99%",
        ">99.9%",
        "><1.5×",
        ">1.5-2×",
        ">2-3×",
        ">3-5×",
        ">5-10×",
        ">10×+",
        ">Unresolved",
    ];
    table(document, &headings, rows);
    let step = duration(calls.clock_step_ns);
    say(document, "\"running\" is the line above without descheduled time, where that differs.".into());
    say(
        document,
        format!("The clock moves in steps of {step}. Calls too short for it are unresolved, and count as under 1.5×."),
    );
}

fn histogram(document: &mut Document, calls: &Calls, subject: &str, function: &Function) {
    let Some(longest) = function.raw.quantile(1.0) else { return };
    document.heading(format!("Histogram of {subject}"));
    let first = calls.resolution_ns().max(1.0);
    let limits =
        std::iter::successors(Some(first), |limit| (*limit <= longest).then(|| (limit * 1.5).log2().ceil().exp2()));
    let mut before = [0.0; 2];
    let rows = limits.map(|limit| {
        let below = [&function.raw, &function.running].map(|histogram| histogram.share_below(limit));
        let [raw, running] = [0, 1].map(|kind| below[kind] - before[kind]);
        before = below;
        (limit, raw, running)
    });
    let share = |share: f64| match share {
        ..1e-12 => String::new(),
        1e-12..0.0005 => "<0.1%".into(),
        _ => percent(share),
    };
    let rows = rows.filter(|&(_, raw, running)| raw.max(running) >= 1e-12).map(|(limit, raw, running)| {
        let remark = if limit == first { " unresolved" } else { "" };
        vec![duration(limit), share(raw), share(running), "█".repeat((raw * BAR_WIDTH).round() as usize) + remark]
    });
    table(document, &[">Up to", ">Raw", ">Running", "Raw"], rows);
}
