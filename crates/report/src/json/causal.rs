//! The `causal` and `stacks` sections.

use profile::causal::{Causal, Curve, Gain, Measure, Ranking, TargetKind, Verdict};
use profile::interval::Interval;
use profile::stacks::Stacks;
use serde::Serialize;

#[derive(Serialize)]
pub struct Section<'a> {
    experiments: usize,
    outside_connections: u64,
    progress: Vec<Progress<'a>>,
    suggestions: &'a [profile::causal::Suggestion],
}

#[derive(Serialize)]
struct Progress<'a> {
    name: &'a str,
    kind: &'static str,
    paced: bool,
    disturbance: Option<Interval>,
    visits: u64,
    period_ns: f64,
    targets: Vec<Target<'a>>,
}

#[derive(Serialize)]
struct Target<'a> {
    kind: TargetKind,
    name: &'a str,
    function: Option<&'a str>,
    source: Option<&'a str>,
    cpu_ns: u64,
    verdict: Verdict,
    points: Vec<Point>,
}

#[derive(Serialize)]
struct Point {
    speedup: f64,
    gain: f64,
    low: f64,
    high: f64,
    experiments: usize,
}

pub fn section(causal: &Causal) -> Section<'_> {
    Section {
        experiments: causal.experiments(),
        outside_connections: causal.outside_connections,
        suggestions: &causal.suggestions,
        progress: causal.rankings().into_iter().map(progress).collect(),
    }
}

fn progress(Ranking { point, measure, disturbance, period_ns, curves, .. }: Ranking) -> Progress {
    let targets = curves.into_iter().map(target).collect();
    Progress {
        name: &point.name,
        kind: if measure == Measure::Latency { "latency" } else { "throughput" },
        paced: measure == Measure::Paced,
        disturbance,
        visits: point.visits,
        period_ns,
        targets,
    }
}

fn target(Curve { target, gains, verdict }: Curve) -> Target {
    let point = |Gain { percent, share, experiments }| Point {
        speedup: f64::from(percent) / 100.0,
        gain: share.value,
        low: share.low,
        high: share.high,
        experiments,
    };
    Target {
        kind: target.kind,
        name: &target.name,
        function: target.function.as_deref(),
        source: target.source.as_deref(),
        cpu_ns: target.cpu_ns,
        verdict,
        points: gains.into_iter().map(point).collect(),
    }
}

#[derive(Serialize)]
pub struct Stack<'a> {
    frames: Vec<&'a str>,
    thread: Option<&'a str>,
    cpu_ns: u64,
    blocked_ns: u64,
}

pub fn stacks(stacks: &Stacks) -> Vec<Stack<'_>> {
    let names = |stack| stacks.frames_of(stack).map(|frame| frame.function.as_str()).collect();
    stacks
        .stacks
        .iter()
        .map(|it| Stack {
            frames: names(it),
            thread: stacks.thread_of(it),
            cpu_ns: it.time.cpu_ns,
            blocked_ns: it.time.blocked_ns,
        })
        .collect()
}
