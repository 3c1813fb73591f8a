//! The numbers of a comparison, as text.

use crate::text::style;
use profile::compare::{Benchmark, Metric, Unit};
use profile::interval::Interval;

/// A, B, C... and from the 27th side a number.
pub fn letter(side: usize) -> String {
    ('A'..='Z').nth(side).map_or_else(|| format!("#{}", side + 1), String::from)
}

/// The `names` of the sides for a table. A long one keeps its ends and, if it would then look like another, the part at
/// which the two begin to differ.
pub fn shortened(names: &[&str]) -> Vec<String> {
    const KEPT: usize = 30;
    let names: Vec<Vec<char>> = names.iter().map(|name| name.chars().collect()).collect();
    let ends = |name: &'_ [char]| (name.first_chunk::<KEPT>().copied(), name.last_chunk::<KEPT>().copied());
    let shorten = |name: &Vec<char>| {
        let alike = names.iter().filter(|other| *other != name && ends(other) == ends(name));
        let partings: Vec<usize> = alike.map(|it| it.iter().zip(name).take_while(|(a, b)| a == b).count()).collect();
        let is_kept = |at: usize| {
            at < KEPT || at + KEPT >= name.len() || partings.iter().any(|parting| parting.abs_diff(at) < KEPT / 3)
        };
        (0..name.len())
            .filter_map(|at| if is_kept(at) { Some(name[at]) } else { is_kept(at - 1).then_some('…') })
            .collect()
    };
    names.iter().map(shorten).collect()
}

pub fn amount(metric: Metric, value: f64) -> String {
    match metric.unit() {
        _ if value == 0.0 => "0".into(),
        Unit::Nanoseconds => style::duration(value),
        Unit::Bytes => style::bytes(value),
        Unit::Number if !(1e-3..1e7).contains(&value.abs()) => format!("{value:.3e}"),
        Unit::Number => format!("{value:.*}", (2.0 - value.abs().log10().floor()).max(0.0) as usize),
    }
}

/// A side's mean and the reach of its interval.
pub fn mean(benchmark: &Benchmark, side: usize, metric: Metric) -> String {
    let Some(summary) = benchmark.summary(side, metric) else { return String::new() };
    let mean = amount(metric, summary.mean);
    match summary.reach {
        Some(reach) => format!("{mean} ± {}", amount(metric, reach)),
        None => mean,
    }
}

/// As [`mean`], in fewer columns.
pub fn brief_mean(benchmark: &Benchmark, side: usize, metric: Metric) -> String {
    let Some(summary) = benchmark.summary(side, metric) else { return String::new() };
    let share = summary.reach.map(|reach| reach / summary.mean.abs()).filter(|share| share.is_finite());
    amount(metric, summary.mean) + &share.map_or(String::new(), |share| format!(" ±{:.1}%", share * 100.0))
}

/// "3/40 failed", if any run did.
pub fn failed(benchmark: &Benchmark, side: usize) -> Option<String> {
    Some(benchmark.failed(side))
        .filter(|&failed| failed > 0)
        .map(|failed| format!("{failed}/{} failed", benchmark.runs()))
}

/// A ratio as a percentage, or as a factor when that is easier to grasp.
pub fn point_change(ratio: Option<f64>) -> String {
    ratio.map_or(String::new(), |ratio| in_style_of(ratio, ratio))
}

/// A ratio and its bounds.
pub fn change(ratio: Interval) -> String {
    let [value, low, high] = [ratio.value, ratio.low, ratio.high].map(|bound| in_style_of(ratio.value, bound));
    format!("{value} ({low} to {high})")
}

fn in_style_of(estimate: f64, ratio: f64) -> String {
    if (0.1..2.0).contains(&estimate) && ratio < 100.0 {
        format!("{:+.1}%", (ratio - 1.0) * 100.0).replace("-0.0%", "+0.0%")
    } else {
        format!("{}x", amount(Metric::Figure, ratio))
    }
}

/// A fraction as a percentage, with the digits that it was typed with.
pub fn percent(fraction: f64) -> String {
    format!("{}%", (fraction * 1e8).round() / 1e6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_commands_that_differ_in_the_middle_stay_apart() {
        let [start, end] = ["<", ">"].map(|mark| mark.repeat(60));
        let [one, other] = ["old", "new"].map(|build| format!("{start}{build}{end}"));
        let cut = |middle: &str| format!("{}…{middle}{}", &start[..30], &end[..30]);
        assert_eq!(shortened(&[&one, "ls", &one]), [cut(""), "ls".into(), cut("")]);
        assert_eq!(shortened(&[&one, &other]), [cut("<<<<<<<<<old>>>>>>>…"), cut("<<<<<<<<<new>>>>>>>…")]);
    }
}
