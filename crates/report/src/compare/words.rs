//! Verdicts, and what the reader should know beside them.

use super::cells::{change, failed, letter, percent, point_change};
use crate::document::{Document, Tone};
use profile::compare::{Basis, Benchmark, Comparison, Doubt, End, Failure, Verdict};

pub fn tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Faster => Tone::Good,
        Verdict::Slower => Tone::Bad,
        Verdict::Same | Verdict::Inconclusive => Tone::Neutral,
    }
}

/// The metric that is judged.
pub fn metric(benchmark: &Benchmark) -> String {
    let direction = if benchmark.criterion.higher_is_better { " (higher is better)" } else { "" };
    format!("{}{direction}", benchmark.criterion.metric.words())
}

/// The answer for one candidate, and the lines that qualify it.
pub fn verdict(document: &mut Document, benchmark: &Benchmark, side: usize) {
    let (comparison, name) = (benchmark.comparison(side), letter(side));
    let mut answer = match comparison.verdict {
        Verdict::Same => format!("{name} is the same as A, within {}", percent(benchmark.criterion.threshold)),
        Verdict::Inconclusive => format!("{name} against A is inconclusive"),
        verdict => format!("{name} is {} than A", verdict.word()),
    };
    if let Some(ratio) = comparison.interval.map(change).or(comparison.ratio.map(|it| point_change(Some(it)))) {
        answer += &format!(": {} {}", metric(benchmark), ratio.replace('(', "(95% interval "));
    }
    document.line(tone(comparison.verdict), answer + ".");
    let judged = benchmark.criterion.metric;
    if let Some(means) = benchmark.ratio_of_means(side, judged) {
        let usual =
            benchmark.ratio_without_outliers(side, judged).map(|it| format!(", without outliers {}", change(it)));
        document.line(Tone::Neutral, format!("  Means {}{}.", change(means), usual.unwrap_or_default()));
    }
    let noise = (comparison.doubt == Some(Doubt::Noise)).then(|| noise(benchmark).into());
    for caveat in noise.into_iter().chain(caveats(benchmark, side, &comparison)) {
        document.line(Tone::Neutral, format!("  {caveat}"));
    }
}

fn noise(benchmark: &Benchmark) -> &'static str {
    if benchmark.sittings.len() > 1 {
        "The interval is too wide. It holds the scatter between sittings, which only more sittings narrow."
    } else if benchmark.sides.iter().any(|side| side.builds.len() > 1) {
        "The interval is too wide. It holds the scatter between builds, which only more builds narrow."
    } else if benchmark.sittings.iter().any(|sitting| sitting.end == End::Budget) {
        "The interval is too wide. Try a longer --budget or a wider --threshold."
    } else {
        "The interval is too wide. Try more runs or a wider --threshold."
    }
}

/// What the verdict and its interval do not show by themselves.
pub fn caveats(benchmark: &Benchmark, side: usize, comparison: &Comparison) -> impl Iterator<Item = String> {
    let doubt = comparison.doubt.and_then(|doubt| match doubt {
        Doubt::Noise => None,
        Doubt::TooFewRuns => Some("A verdict takes at least 3 successful runs of each."),
        Doubt::NotPositive => Some("Some readings are zero or negative, so they have no ratio."),
        Doubt::Outliers => Some("The typical run and the mean disagree. More runs will tell whether rare runs differ."),
        Doubt::Unconfirmed => Some("It looked slower, but fresh runs have not confirmed that."),
        Doubt::Failures => Some("Runs that failed rule out a verdict."),
    });
    let basis = (comparison.basis == Basis::Mean).then_some("The change is that of the mean, which rare runs move.");
    let limit = benchmark.criterion.limit.filter(|_| benchmark.breaks_limit(side));
    let limit = limit.map(|limit| format!("This does not pass --fail-if-slower {}.", percent(limit)));
    doubt.into_iter().chain(basis).map(String::from).chain(limit)
}

/// A line for each side that had failed runs.
pub fn failures(benchmark: &Benchmark) -> impl Iterator<Item = String> {
    (0..benchmark.sides.len()).filter_map(|side| {
        let failures = benchmark.failures(side);
        let kinds = failures.iter().map(|(failure, count)| match failure {
            Failure::Status(status) => format!("{count} with exit status {status}"),
            Failure::TimedOut => format!("{count} timed out"),
            Failure::NoFigure => format!("{count} printed nothing that matches --figure"),
        });
        let advice = match failures.keys().next()? {
            Failure::Status(_) => " See why with --show-output, or time them anyway with --ignore-failure.",
            Failure::TimedOut => "",
            Failure::NoFigure => " See the output with --show-output.",
        };
        Some(format!(
            "Runs of {}: {} ({}).{advice}",
            letter(side),
            failed(benchmark, side)?,
            kinds.collect::<Vec<_>>().join(", ")
        ))
    })
}

pub fn family(benchmark: &Benchmark) -> Option<String> {
    let family = benchmark.family;
    (family > 1).then(|| format!("The intervals are widened so that those of all {family} comparisons hold at once."))
}

/// What concerns a benchmark as a whole.
pub fn remarks(benchmark: &Benchmark) -> Vec<String> {
    let mut remarks: Vec<String> = failures(benchmark).chain(family(benchmark)).collect();
    let builds: Vec<String> = benchmark.sides.iter().map(|side| side.builds.len().to_string()).collect();
    if builds.iter().any(|count| count != "1") {
        remarks.push(format!("The intervals hold the scatter between builds ({}).", builds.join(" against ")));
    }
    remarks.extend(match &benchmark.sittings[..] {
        [only] => (only.end == End::Interrupted).then(|| "The runs were cut short.".into()),
        all => Some(format!("The intervals hold the scatter between {} sittings.", all.len())),
    });
    remarks
}
