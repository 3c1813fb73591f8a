//! The causal profile in words and tables.

use crate::document::{Document, Tone};
use crate::text::Detail;
use crate::text::style::{command_line, duration, last_command, percent, shortened};
use profile::Run;
use profile::causal::{Causal, Curve, Gain, Measure, PointKind, Ranking, Target, TargetKind, Verdict};

const SUMMARY_ROWS: usize = 8;
const FULL_ROWS: usize = 40;
/// A full report draws this many curves, beside those that show contention.
const CURVES: usize = 5;
const NAME_WIDTH: usize = 44;
const SOURCE_WIDTH: usize = 48;
/// The profiler has bent the result if it surely changes the time per visit by more than this.
const DISTURBING: f64 = 0.05;
/// The width of a drawn gain of 100%.
const PLOT_WIDTH: f64 = 40.0;

pub fn document(causal: &Causal, runs: &[Run], detail: Detail) -> Document {
    let mut document = Document::default();
    let command = last_command(runs).unwrap_or("COMMAND".into());
    let rankings = causal.rankings();
    let has_gains = |ranking: &Ranking| ranking.curves.iter().any(|curve| curve.gains.len() > 1);
    let is_measured = |it: &&Ranking| has_gains(it) || !it.curves.is_empty() && !rankings.iter().any(has_gains);
    let (measured, unmeasured): (Vec<_>, Vec<_>) = rankings.iter().partition(is_measured);
    for ranking in &measured {
        answer(&mut document, causal, ranking, detail);
    }
    if measured.is_empty() && !causal.hidden.is_empty() {
        if causal.shown().any(|target| target.cpu_ns > 0) {
            hottest(&mut document, causal, detail);
        }
        document.line(Tone::Neutral, "No experiment was made on the code that the filters leave.".into());
    } else if measured.is_empty() {
        hottest(&mut document, causal, detail);
        explain_emptiness(&mut document, causal, &command);
    } else {
        if causal.outside_connections > 0 {
            let script = command_line([format!("{command} & sleep 1; CLIENT; kill $!").as_str()]);
            let warning =
                "The load came from outside. A client that is not held back with the program bends the gains.";
            document.line(Tone::Bad, warning.into());
            document.line(Tone::Neutral, format!("  Run it under whyprof too:  whyprof causal ... -- sh -c {script}"));
        }
        for Ranking { point, .. } in unmeasured {
            document
                .line(Tone::Neutral, format!("\"{}\" had {} visits, too few for an answer.", point.name, point.visits));
        }
    }
    document
}

fn answer(document: &mut Document, causal: &Causal, ranking: &Ranking, detail: Detail) {
    let Ranking { point, measure, period_ns, curves, .. } = ranking;
    let (aim, unit) = match measure {
        Measure::Latency => ("shorten the latency of", "a request takes"),
        Measure::Throughput | Measure::Paced => ("speed up", "one visit in"),
    };
    let pace = if period_ns.is_finite() { format!("{unit} {}, ", duration(*period_ns)) } else { String::new() };
    document.heading(format!("What would {aim} \"{}\" ({pace}{} experiments)", point.name, causal.experiments()));

    let shown = if detail == Detail::Summary { SUMMARY_ROWS } else { FULL_ROWS };
    let contended = |curve: &&Curve| curve.verdict == Verdict::Contention;
    let listed = || curves.iter().take(shown).chain(curves.iter().skip(shown).filter(contended));
    let total_ns = total_cpu_ns(causal);
    let rows = listed().map(|curve| {
        let (headline, cpu) = (curve.headline(), percent(curve.target.cpu_ns as f64 / total_ns));
        let [faster, gain, interval] = if headline.percent == 0 { Default::default() } else { cells(headline) };
        (
            Tone::Neutral,
            vec![name(curve.target), cpu, faster, gain, interval, verdict(curve.verdict).into(), source(curve.target)],
        )
    });
    document.table(&["Target", ">CPU", ">Faster by", ">Saves", ">95% interval", "Verdict", "Source"], rows.collect());
    conclude(document, curves);
    cautions(ranking).for_each(|caution| document.line(Tone::Neutral, caution));
    if curves.len() > listed().count() {
        document.line(Tone::Neutral, format!("{} more targets rank lower.", curves.len() - listed().count()));
    }
    if detail == Detail::Full {
        let drawn = curves.iter().take(CURVES).chain(curves.iter().skip(CURVES).filter(contended));
        drawn.filter(|curve| curve.gains.len() > 1).for_each(|curve| draw(document, curve));
    }
}

fn conclude(document: &mut Document, curves: &[Curve]) {
    let first = |verdict| curves.iter().find(|curve| curve.verdict == verdict);
    let (tone, conclusion) = match (first(Verdict::Helps), first(Verdict::TooLittleData)) {
        (Some(best), _) => {
            let ([faster, gain, interval], name) = (cells(best.headline()), &best.target.name);
            (
                Tone::Good,
                format!(
                    "Optimise {name}: removing {faster} of its time saves {gain} of the time per visit ({interval})."
                ),
            )
        }
        (None, _) if curves.iter().all(|curve| curve.gains.len() == 1) => (
            Tone::Neutral,
            "No speed-up was measured: the experiments were all at 0%, or the target did not run during them.".into(),
        ),
        (None, Some(_)) => (
            Tone::Neutral,
            "No gain is certain yet. Run for longer, or add experiments with --runs N or --append.".into(),
        ),
        (None, None) => (
            Tone::Neutral,
            "None of these would help on its own: the time goes to several threads alike, or to waiting.".into(),
        ),
    };
    document.line(tone, conclusion);
    if let Some(curve) = first(Verdict::Contention) {
        let name = &curve.target.name;
        document.line(
            Tone::Bad,
            format!("Speeding up {name} slows the program: it contends for a lock or a core. Make it run less often."),
        );
    }
}

/// What makes the ranking less sure than it looks, or explains it.
pub fn cautions(ranking: &Ranking) -> impl Iterator<Item = String> {
    let bent = ranking.disturbance.filter(|share| share.low > DISTURBING || share.high < -DISTURBING).map(|share| {
        let [value, low, high] = [share.value, share.low, share.high].map(percent);
        format!("The profiler itself changed the time per visit by {value} ({low} to {high}), so the gains may be off by as much.")
    });
    let convoy = ranking.convoy_share.map(|share| {
        format!(
            "Futex calls take {} of the time. A shorter lock can save those too, which experiments cannot show: \
             the intervals reach that much higher.",
            percent(share)
        )
    });
    let paced = (ranking.measure == Measure::Paced).then(|| {
        "The program sleeps until a deadline for each visit, so faster code only sleeps longer. Try --latency.".into()
    });
    [bent, convoy, paced].into_iter().flatten()
}

fn draw(document: &mut Document, curve: &Curve) {
    let function = curve.target.function.as_ref().filter(|_| curve.target.kind == TargetKind::Line);
    let place = function.map_or(String::new(), |function| format!(", in {function}"));
    document.heading(format!("{}{place}: {}", curve.target.name, verdict(curve.verdict)));
    let column = |share: f64| (share.clamp(-0.25, 1.0) * PLOT_WIDTH).round() as i32;
    let leftmost = curve.gains.iter().map(|gain| column(gain.share.low)).min().unwrap_or(0);
    let rows = curve.gains.iter().skip(1).map(|gain| {
        let [low, value, high] = [gain.share.low, gain.share.value, gain.share.high].map(column);
        let mark = |at: i32| match at {
            _ if at == value => '●',
            0 => '│',
            _ if (low..=high).contains(&at) => '─',
            _ => ' ',
        };
        let plot = (leftmost..=high.max(0)).map(mark).collect();
        (Tone::Neutral, cells(*gain).into_iter().chain([gain.experiments.to_string(), plot]).collect())
    });
    document.table(&[">Faster by", ">Saves", ">95% interval", ">Experiments", ""], rows.collect());
}

fn hottest(document: &mut Document, causal: &Causal, detail: Detail) {
    let has_lines = causal.shown().any(|target| target.kind == TargetKind::Line && target.cpu_ns > 0);
    let kind = if has_lines { TargetKind::Line } else { TargetKind::Function };
    let mut targets: Vec<&Target> =
        causal.shown().filter(|target| is_plain(target, kind) && target.cpu_ns > 0).collect();
    targets.sort_by_key(|target| std::cmp::Reverse(target.cpu_ns));
    targets.truncate(if detail == Detail::Summary { SUMMARY_ROWS } else { FULL_ROWS });
    let total_ns = total_cpu_ns(causal);
    if targets.is_empty() {
        return document.line(
            Tone::Neutral,
            "No running time was sampled: the measurement was too short, or the program only waited. See also `whyprof doctor`.".into(),
        );
    }
    document.heading(format!("Where the time went (about {} of CPU time, from samples)", duration(total_ns)));
    let rows = targets.into_iter().map(|target| {
        let function = shortened(target.function.as_deref().unwrap_or_default(), NAME_WIDTH);
        (Tone::Neutral, vec![name(target), percent(target.cpu_ns as f64 / total_ns), function, source(target)])
    });
    document.table(&["Target", ">CPU", "Function", "Source"], rows.collect());
}

fn explain_emptiness(document: &mut Document, causal: &Causal, command: &str) {
    let visited = |kind: fn(PointKind) -> bool| causal.points.iter().any(|point| point.visits > 0 && kind(point.kind));
    let lines = if causal.experiments() > 3 && visited(|kind| kind != PointKind::Begin) {
        vec!["No experiment found a target to speed up, so there is no causal profile.".into()]
    } else if causal.points.iter().any(|point| point.name == "end-to-end") {
        vec![
            "Each run is one experiment, and there were too few for a causal profile.".into(),
            format!("  Make more runs:  whyprof causal --end-to-end --runs 30 -- {command}"),
        ]
    } else if causal.points.iter().any(|point| point.kind != PointKind::Begin) {
        vec![
            "The progress points were visited too seldom, or for too short a time, for a causal profile.".into(),
            "An experiment takes 75 ms and six visits. Run for longer, or choose a busier point.".into(),
            format!("  Or time whole runs:  whyprof causal --end-to-end --runs 30 -- {command}"),
        ]
    } else if !causal.suggestions.is_empty() {
        let suggestion = |it: &profile::causal::Suggestion| {
            let point = command_line([it.point.as_str()]);
            format!("  whyprof causal --progress {point} -- {command}   # {:.0} a second", it.per_second)
        };
        let opening =
            "No progress point was reached, so there is no causal profile. These were called at a steady rate:";
        let closing = format!("  Or time whole runs:  whyprof causal --end-to-end --runs 30 -- {command}");
        [opening.into()].into_iter().chain(causal.suggestions.iter().map(suggestion)).chain([closing]).collect()
    } else {
        vec![
            "No progress point was reached, so there is no causal profile.".into(),
            format!("  Count a call as progress:  whyprof causal --progress call:write -- {command}"),
            format!("  Or time whole runs:        whyprof causal --end-to-end --runs 30 -- {command}"),
        ]
    };
    lines.into_iter().for_each(|line| document.line(Tone::Neutral, line));
}

/// Whether `target` is of that kind, and not limited to one caller.
fn is_plain(target: &Target, kind: TargetKind) -> bool {
    target.kind == kind && (kind == TargetKind::Line || target.function.is_none())
}

/// Each sample that has an owner has one function or, if it was read from Coz's format, only a line.
fn total_cpu_ns(causal: &Causal) -> f64 {
    let sum = |kind| causal.targets.iter().filter(|it| is_plain(it, kind)).map(|it| it.cpu_ns as f64).sum::<f64>();
    sum(TargetKind::Function).max(sum(TargetKind::Line)).max(1.0)
}

fn cells(Gain { percent: faster, share, .. }: Gain) -> [String; 3] {
    [format!("{faster}%"), percent(share.value), format!("{} to {}", percent(share.low), percent(share.high))]
}

/// A line loses the start of its path, and a function the end of its name.
fn name(target: &Target) -> String {
    match (target.kind, target.name.char_indices().nth_back(NAME_WIDTH - 1)) {
        (TargetKind::Line, Some((at, _))) if at > 0 => {
            let end = &target.name[at..];
            format!("…{}", end.find('/').map_or(end, |slash| &end[slash..]))
        }
        _ => shortened(&target.name, NAME_WIDTH),
    }
}

fn source(target: &Target) -> String {
    let otherwise = if target.kind == TargetKind::Call { "(a library function)" } else { "" };
    shortened(target.source.as_deref().unwrap_or(otherwise), SOURCE_WIDTH)
}

fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Helps => "helps",
        Verdict::Contention => "contention",
        Verdict::NoGain => "no gain",
        Verdict::TooLittleData => "too little data",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use profile::causal::{Point, PointKind};
    use profile::interval::Interval;

    #[test]
    fn only_a_sure_disturbance_and_a_convoy_get_a_caution() {
        let point = Point { name: "op".into(), kind: PointKind::Throughput, visits: 9, timed: false };
        let said = |low, convoy_share| {
            let (measure, disturbance) = (Measure::Throughput, Some(Interval { value: 0.2, low, high: 0.4 }));
            let ranking = Ranking { point: &point, measure, disturbance, convoy_share, period_ns: 1.0, curves: vec![] };
            cautions(&ranking).collect::<String>()
        };
        assert_eq!(said(0.0, None), "");
        assert!(said(0.1, None).starts_with("The profiler itself changed the time per visit by 20"));
        assert!(said(0.0, Some(0.3)).starts_with("Futex calls take 30"));
    }
}
