//! Joins what each mode knows of the leading functions.

use super::owners::{self, Owned};
use crate::paths::Subject;
use profile::Profile;
use profile::causal::{Curve, Ranking, TargetKind, Verdict};
use profile::interval::Interval;
use profile::stacks::{Frame, Time};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::HashMap;

const FINDINGS: usize = 10;
const CALLS: usize = 3;
/// A smaller share of the program's time, or of a function's, is not worth a line.
const WORTH_SAYING: f64 = 0.01;

/// One thing to work on. `docs/run.md` describes the fields.
#[derive(Serialize)]
pub struct Finding<'a> {
    pub function: String,
    pub module: &'a str,
    pub cpu_share: f64,
    pub cpu_ns: u64,
    pub blocked_ns: u64,
    pub gain: Option<Gain<'a>>,
    pub line: Option<Line<'a>>,
    pub calls: Vec<Call<'a>>,
    pub inside: Vec<Call<'a>>,
    pub path: Option<Path<'a>>,
}

/// What experiments say of the function, or of its best part.
#[derive(Serialize)]
pub struct Gain<'a> {
    pub target: &'a str,
    pub progress: &'a str,
    pub verdict: Verdict,
    pub speedup: f64,
    #[serde(flatten)]
    pub share: Interval,
}

/// The line that the gain is for, or else the hottest.
#[derive(Serialize)]
pub struct Line<'a> {
    pub name: &'a str,
    pub source: Option<&'a str>,
    pub share: f64,
}

/// A library function that it calls.
#[derive(Serialize)]
pub struct Call<'a> {
    pub function: &'a str,
    pub module: &'a str,
    pub share: f64,
    /// From the whole calling module.
    pub count: Option<u64>,
}

/// The path through it that executes the most instructions.
#[derive(Serialize)]
pub struct Path<'a> {
    /// Itself, one of its closures, or the one that it was inlined into.
    pub function: &'a str,
    pub id: u64,
    pub count: u64,
    pub share: f64,
    pub route: String,
}

/// Those with a sure gain, the largest first, and then the others by running time.
pub fn of(profile: &Profile) -> Vec<Finding<'_>> {
    let rankings = profile.causal.as_ref().map_or_default(|causal| causal.rankings());
    let ranking = rankings.iter().filter(|it| !it.curves.is_empty()).min_by_key(|it| Reverse(it.point.visits));
    let curves: Vec<&Curve> = ranking.iter().flat_map(|it| &it.curves).filter(|it| it.gains.len() > 1).collect();
    let total_ns = profile.stacks.cpu_ns().max(1.0);
    let mut ranked: Vec<_> = owners::by_function(profile)
        .into_iter()
        .map(|(function, owned)| {
            let curve = telling(&curves, &owned);
            (function, owned, curve)
        })
        .collect();
    let sure_gain = |curve: &Option<&Curve>| {
        curve.filter(|it| it.verdict == Verdict::Helps).map_or(0.0, |it| it.headline().share.low)
    };
    ranked.retain(|(_, owned, curve)| sure_gain(curve) > 0.0 || owned.time.cpu_ns as f64 >= WORTH_SAYING * total_ns);
    ranked.sort_by(|one, other| {
        let by_time = other.1.time.cpu_ns.cmp(&one.1.time.cpu_ns).then(one.0.cmp(&other.0));
        sure_gain(&other.2).total_cmp(&sure_gain(&one.2)).then(by_time)
    });
    let mut findings = Vec::new();
    for (function, owned, curve) in ranked.into_iter().take(FINDINGS) {
        let gain = curve.zip(ranking).map(|(curve, ranking)| gain(curve, ranking));
        findings.push(Finding {
            function,
            module: owned.module,
            cpu_share: owned.time.cpu_ns as f64 / total_ns,
            cpu_ns: owned.time.cpu_ns,
            blocked_ns: owned.time.blocked_ns,
            line: line(profile, &owned, gain.as_ref()),
            gain,
            calls: calls(profile, &owned),
            inside: inside(&owned),
            path: path(profile, &owned),
        });
    }
    findings
}

/// Of the curves of `function` and its parts, which come best first, the one that says most.
fn telling<'a, 'b>(curves: &[&'b Curve<'a>], function: &Owned) -> Option<&'b Curve<'a>> {
    let of_function = curves.iter().copied().filter(|Curve { target, .. }| match target.kind {
        TargetKind::Function => target.function.is_none() && function.covers(&target.name),
        _ => target.function.as_deref().is_some_and(|it| function.covers(it)),
    });
    of_function.min_by_key(|curve| match curve.verdict {
        Verdict::Helps => (0, Reverse(0)),
        Verdict::Contention => (1, Reverse(0)),
        _ => (2, Reverse(curve.target.cpu_ns)),
    })
}

fn gain<'a>(curve: &Curve<'a>, ranking: &Ranking<'a>) -> Gain<'a> {
    let headline = curve.headline();
    Gain {
        target: &curve.target.name,
        progress: &ranking.point.name,
        verdict: curve.verdict,
        speedup: f64::from(headline.percent) / 100.0,
        share: headline.share,
    }
}

fn line<'a>(profile: &'a Profile, function: &Owned, gain: Option<&Gain>) -> Option<Line<'a>> {
    let targets = profile.causal.iter().flat_map(|causal| &causal.targets);
    let lines = targets
        .filter(|it| it.kind == TargetKind::Line && it.function.as_deref().is_some_and(|it| function.covers(it)));
    let line = lines.clone().max_by_key(|it| (gain.is_some_and(|gain| gain.target == it.name), it.cpu_ns))?;
    let share = line.cpu_ns as f64 / lines.map(|it| it.cpu_ns as f64).sum::<f64>().max(1.0);
    Some(Line { name: &line.name, source: line.source.as_deref(), share })
}

fn calls<'a>(profile: &Profile, owned: &Owned<'a>) -> Vec<Call<'a>> {
    let is_caller =
        |name: &str| owned.module.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    let count = |callee: &Frame| {
        let mut edges = profile.calls.iter().flat_map(|calls| &calls.functions);
        // Calls know a library by its soname, with which its file name starts.
        edges.find(|it| is_caller(&it.edge.caller) && it.edge.function == callee.function).map(|it| it.count)
    };
    largest(&owned.calls, owned, count)
}

/// Where the time goes inside libraries, if that is most of it and the calls do not say as much.
fn inside<'a>(owned: &Owned<'a>) -> Vec<Call<'a>> {
    let ns: f64 = owned.inside.values().map(|time| time.cpu_ns as f64).sum();
    let is_telling = 2.0 * ns > owned.time.cpu_ns as f64 && owned.inside.keys().any(|it| !owned.calls.contains_key(it));
    if is_telling { largest(&owned.inside, owned, |_| None) } else { Vec::new() }
}

fn largest<'a>(
    times: &HashMap<&'a Frame, Time>,
    owned: &Owned,
    count: impl Fn(&Frame) -> Option<u64>,
) -> Vec<Call<'a>> {
    let share = |time: &Time| time.cpu_ns as f64 / owned.time.cpu_ns.max(1) as f64;
    let mut shares: Vec<(&Frame, f64)> = times.iter().map(|(&frame, time)| (frame, share(time))).collect();
    shares.sort_by(|one, other| other.1.total_cmp(&one.1).then(one.0.function.cmp(&other.0.function)));
    let call =
        |(it, share): (&'a Frame, f64)| Call { function: &it.function, module: &it.module, share, count: count(it) };
    shares.into_iter().take(CALLS).filter(|&(_, share)| share >= WORTH_SAYING).map(call).collect()
}

fn path<'a>(profile: &'a Profile, owned: &Owned) -> Option<Path<'a>> {
    let functions = profile.paths.as_ref()?.functions().filter(|(it, _)| it.name == owned.module);
    let through = functions.flat_map(|(module, function)| {
        let is_inlined =
            move |&block: &u32| module.frames(&function.blocks[block as usize]).any(|it| owned.covers(&it.function));
        let paths =
            function.ran().filter(move |path| owned.covers(&function.name) || path.blocks.iter().any(is_inlined));
        paths.map(move |path| (function.weight(path), Subject { module, function }, path))
    });
    let (weight, subject, path) = through.max_by(|one, other| one.0.total_cmp(&other.0))?;
    let whole: f64 = subject.function.ran().map(|path| subject.function.weight(path)).sum();
    let (function, route) = (&subject.function.name, subject.outline(path));
    Some(Path { function, id: path.id, count: path.count, share: weight / whole.max(1.0), route })
}
