//! The `compare` section. `docs/compare.md` describes its fields.

use profile::compare::{Basis, Benchmark, Doubt, End, Metric, Summary, Unit, Verdict};
use profile::interval::Interval;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Serialize)]
pub struct Section<'a> {
    comparisons: Vec<Comparison<'a>>,
    benchmarks: Vec<Runs<'a>>,
}

#[derive(Serialize)]
struct Comparison<'a> {
    ratio: Option<f64>,
    low: Option<f64>,
    high: Option<f64>,
    verdict: Verdict,
    doubt: Option<Doubt>,
    basis: Basis,
    benchmark: usize,
    baseline: &'a str,
    candidate: &'a str,
    metric: Metric,
    pairs: usize,
    means: Option<Interval>,
    means_without_outliers: Option<Interval>,
    breaks_limit: bool,
}

#[derive(Serialize)]
struct Runs<'a> {
    name: Option<&'a str>,
    configuration: Option<&'a str>,
    threshold: f64,
    higher_is_better: bool,
    family: usize,
    sittings: Vec<Sitting>,
    sides: Vec<Side<'a>>,
}

#[derive(Serialize)]
struct Sitting {
    runs: usize,
    end: End,
}

#[derive(Serialize)]
struct Side<'a> {
    name: &'a str,
    builds: &'a [String],
    runs: usize,
    failed: usize,
    metrics: BTreeMap<Metric, Readings>,
}

#[derive(Serialize)]
struct Readings {
    unit: Unit,
    #[serde(flatten)]
    summary: Summary,
    values: Vec<Option<f64>>,
}

pub fn section(benchmarks: &[Benchmark]) -> Option<Section<'_>> {
    let comparisons = benchmarks.iter().enumerate().flat_map(|(number, benchmark)| {
        (1..benchmark.sides.len()).map(move |side| comparison(number, benchmark, side))
    });
    let section = Section { comparisons: comparisons.collect(), benchmarks: benchmarks.iter().map(runs).collect() };
    (!benchmarks.is_empty()).then_some(section)
}

fn comparison(number: usize, benchmark: &Benchmark, side: usize) -> Comparison<'_> {
    let (found, metric) = (benchmark.comparison(side), benchmark.criterion.metric);
    Comparison {
        ratio: found.ratio,
        low: found.interval.map(|ratio| ratio.low),
        high: found.interval.map(|ratio| ratio.high),
        verdict: found.verdict,
        doubt: found.doubt,
        basis: found.basis,
        benchmark: number,
        baseline: &benchmark.sides[0].name,
        candidate: &benchmark.sides[side].name,
        metric,
        pairs: found.pairs,
        means: benchmark.ratio_of_means(side, metric),
        means_without_outliers: benchmark.ratio_without_outliers(side, metric),
        breaks_limit: benchmark.breaks_limit(side),
    }
}

fn runs(benchmark: &Benchmark) -> Runs<'_> {
    let readings = |side, metric: Metric| {
        let values = benchmark.samples(side).map(|(_, sample)| sample.reading(metric)).collect();
        Some((metric, Readings { unit: metric.unit(), summary: benchmark.summary(side, metric)?, values }))
    };
    let sides = benchmark.sides.iter().enumerate().map(|(number, side)| Side {
        name: &side.name,
        builds: &side.builds,
        runs: benchmark.runs(),
        failed: benchmark.failed(number),
        metrics: Metric::ALL.iter().filter_map(|&metric| readings(number, metric)).collect(),
    });
    Runs {
        name: benchmark.title.as_ref().map(|title| title.benchmark.as_str()),
        configuration: benchmark.title.as_ref().and_then(|title| title.configuration.as_deref()),
        threshold: benchmark.criterion.threshold,
        higher_is_better: benchmark.criterion.higher_is_better,
        family: benchmark.family,
        sittings: benchmark.sittings.iter().map(|it| Sitting { runs: it.blocks.len(), end: it.end }).collect(),
        sides: sides.collect(),
    }
}
