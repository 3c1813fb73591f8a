//! How each mode is called, and what its profile must show.

use crate::subject::Subject;
use serde_json::Value;
use std::ops::RangeInclusive;
use testkit::Said;

/// What was found, or what is wrong.
type Verdict = Result<String, String>;

pub struct Mode {
    pub name: &'static str,
    pub arguments: fn(&Subject) -> Vec<String>,
    check: fn(&Subject, &Value) -> Verdict,
}

pub const MODES: [Mode; 9] = [
    Mode {
        name: "causal",
        arguments: |it| line("causal", "--progress=fn:", &[unit(it).function]),
        check: |it, report| {
            // Visits between experiments are not kept.
            let visits = report["causal"]["progress"][0]["visits"].as_f64().unwrap_or(0.0);
            let (least, most) = unit(it).range().into_inner();
            if visits > most || visits < least / 2.0 - 100.0 {
                return Err(format!("{visits} visits"));
            }
            Ok(format!("{visits} visits, {} experiments, {}", report["causal"]["experiments"], stacks(it, report)?))
        },
    },
    Mode { name: "calls", arguments: |_| line("calls", "", &[]), check: calls },
    Mode { name: "outliers", arguments: |_| line("calls --outliers", "", &[]), check: calls },
    Mode { name: "paths", arguments: |it| line("paths", "--module=", &modules(it)), check: exact_paths },
    Mode { name: "sample", arguments: |it| line("paths --sample --ticks=2", "--module=", &modules(it)), check: paths },
    Mode {
        name: "period",
        arguments: |it| line("paths --period=1009 --burst=10", "--module=", &modules(it)),
        check: paths,
    },
    Mode { name: "unit", arguments: |it| line("work", "--function=", &[unit(it).function]), check: work },
    Mode {
        name: "work",
        arguments: |it| {
            line("work --counter=allocations", "--function=", &[vec![unit(it).function], it.words("work")].concat())
        },
        check: work,
    },
    Mode {
        name: "run",
        arguments: |_| line("run --runs=3", "", &[]),
        check: |it, report| {
            let first = report["advice"][0]["function"].as_str().ok_or("there is no advice")?;
            Ok(format!("{}, first {first:.40}", stacks(it, report)?))
        },
    },
];

impl Mode {
    /// Compares what was `said` under this mode with the run `alone`, and then checks the profile.
    pub fn judge(&self, subject: &Subject, alone: &Said, said: &Said, report: impl Fn() -> Value) -> Verdict {
        let runs = if self.name == "run" { 3 } else { 1 };
        if said.stdout != alone.stdout.repeat(runs) {
            let pair = said.stdout.lines().zip(alone.stdout.lines().cycle()).find(|(ours, theirs)| ours != theirs);
            return Err(pair.map_or("the output is cut short".into(), |(is, was)| format!("{was:?} became {is:?}")));
        } else if said.status != alone.status {
            return Err(format!("the status is {:?}", said.status));
        }
        let (report, note) = (report(), subject.words("note").join(" "));
        if !note.is_empty() && !report["notes"].to_string().contains(&note) {
            return Err(format!("no note says {note:?}"));
        }
        (self.check)(subject, &report)
    }
}

fn line(start: &str, flag: &str, values: &[&str]) -> Vec<String> {
    start.split(' ').map(String::from).chain(values.iter().map(|value| format!("{flag}{value}"))).collect()
}

fn modules(subject: &Subject) -> Vec<&str> {
    Some(subject.words("modules")).filter(|globs| !globs.is_empty()).unwrap_or(vec!["*"])
}

/// `MODULE FUNCTION COUNT`, where the count may be a range: `LEAST-MOST`.
struct Expected<'a> {
    module: &'a str,
    function: &'a str,
    count: &'a str,
}

impl<'a> Expected<'a> {
    fn new(subject: &'a Subject, key: &str) -> Self {
        let [module, function, count] = subject.words(key)[..] else { panic!("{} has no {key}", subject.name) };
        Self { module, function, count }
    }

    fn range(&self) -> RangeInclusive<f64> {
        let (least, most) = self.count.split_once('-').unwrap_or((self.count, self.count));
        least.parse().unwrap()..=most.parse().unwrap()
    }

    fn is(&self, found: f64) -> Verdict {
        let holds = self.range().contains(&found);
        let found = format!("{found} {}", self.function);
        if holds { Ok(found) } else { Err(format!("{found} of {}, not {}", self.module, self.count)) }
    }
}

fn unit(subject: &Subject) -> Expected<'_> {
    Expected::new(subject, "unit")
}

/// The sum of `field` over the `wanted` entries of `list`.
fn sum(list: &Value, field: &str, wanted: impl Fn(&Value) -> bool) -> f64 {
    let entries = list.as_array().into_iter().flatten().filter(|entry| wanted(entry));
    entries.fold(0.0, |sum, entry| sum + entry[field].as_f64().unwrap_or(0.0))
}

/// Samples must have been walked from the code that runs up to a function that is known to lie below it.
fn stacks(subject: &Subject, report: &Value) -> Verdict {
    let (stacks, frame) = (&report["stacks"], subject.words("frame").join(" "));
    let under = sum(stacks, "cpu_ns", |it| it["frames"].to_string().contains(&frame));
    let found = format!("{:.0}% under {frame}", 100.0 * under / sum(stacks, "cpu_ns", |_| true));
    if under > 0.0 { Ok(found) } else { Err(found) }
}

fn calls(subject: &Subject, report: &Value) -> Verdict {
    let (call, calls) = (Expected::new(subject, "call"), &report["calls"]);
    let count = call.is(sum(calls, "count", |it| it["caller"] == call.module && it["function"] == call.function))?;
    Ok(format!("{count}, {} calls, {} timed", sum(calls, "count", |_| true), sum(calls, "timed", |_| true)))
}

fn paths(_: &Subject, report: &Value) -> Verdict {
    let [all, instrumented] = ["functions", "instrumented"].map(|it| sum(&report["paths"]["modules"], it, |_| true));
    let ran = report["paths"]["functions"].as_array().map_or(0, Vec::len);
    let found = format!("{instrumented} of {all} functions cloned, {ran} seen");
    if instrumented >= 0.95 * all && ran > 0 { Ok(found) } else { Err(found) }
}

fn exact_paths(subject: &Subject, report: &Value) -> Verdict {
    let unit = unit(subject);
    let is_unit = |it: &Value| {
        it["module"].as_str().is_some_and(|name| name.starts_with(unit.module)) && it["name"] == unit.function
    };
    Ok(format!("{}, {}", unit.is(sum(&report["paths"]["functions"], "entries", is_unit))?, paths(subject, report)?))
}

fn work(subject: &Subject, report: &Value) -> Verdict {
    let (unit, kinds) = (unit(subject), &report["work"]);
    let count = unit.is(sum(kinds, "count", |it| it["name"] == unit.function))?;
    Ok(format!("{count}, {} items of {} kinds", sum(kinds, "count", |_| true), kinds.as_array().map_or(0, Vec::len)))
}
