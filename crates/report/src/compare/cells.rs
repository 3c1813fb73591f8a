//! The numbers of a comparison, as text.

use crate::text::style;
use profile::compare::{Benchmark, Metric, Unit};
use profile::interval::Interval;

/// A, B, C... and from the 27th side a number.
pub fn letter(side: usize) -> String {
    ('A'..='Z').nth(side).map_or_else(|| format!("#{}", side + 1), String::from)
}

/// Both ends of a name that is too long for a table.
pub fn shortened(name: &str) -> String {
    const KEPT: usize = 30;
    let characters: Vec<char> = name.chars().collect();
    if characters.len() <= 2 * KEPT {
        return name.into();
    }
    characters[..KEPT].iter().chain(&['…']).chain(&characters[characters.len() - KEPT..]).collect()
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
