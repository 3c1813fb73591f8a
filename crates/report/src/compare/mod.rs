//! Comparisons, for the terminal and for Markdown.

mod cells;
mod words;

use crate::document::{Document, Tone};
use crate::text::Detail;
use cells::{amount, change, failed, letter, mean};
use profile::compare::{Benchmark, Metric};

/// A table for each configuration of a suite, and a few for each benchmark that stands alone.
pub fn document(benchmarks: &[Benchmark], detail: Detail) -> Document {
    let mut document = Document::default();
    let mut tables: Vec<Vec<&Benchmark>> = Vec::new();
    for benchmark in benchmarks.iter().filter(|benchmark| benchmark.title.is_some()) {
        match tables.iter_mut().find(|table| belong_together(table[0], benchmark)) {
            Some(table) => table.push(benchmark),
            None => tables.push(vec![benchmark]),
        }
    }
    for table in tables {
        configuration(&mut document, &table);
    }
    for (number, benchmark) in benchmarks.iter().enumerate() {
        if benchmark.title.is_some() && detail == Detail::Summary {
            continue;
        }
        heading(&mut document, benchmarks, number);
        sides(&mut document, benchmark);
        if detail == Detail::Full {
            metrics(&mut document, benchmark);
        }
        for side in 1..benchmark.sides.len() {
            words::verdict(&mut document, benchmark, side);
        }
        for remark in words::remarks(benchmark) {
            document.line(Tone::Neutral, remark);
        }
    }
    document
}

/// The tables that the summary leaves out, in Markdown that shows them at a click.
pub fn folded(benchmarks: &[Benchmark]) -> String {
    let mut folded = Document::default();
    for (number, benchmark) in benchmarks.iter().enumerate() {
        heading(&mut folded, benchmarks, number);
        if benchmark.title.is_some() {
            sides(&mut folded, benchmark);
        }
        metrics(&mut folded, benchmark);
    }
    format!("<details><summary>All metrics</summary>\n\n{}\n</details>\n", folded.markdown())
}

fn heading(document: &mut Document, benchmarks: &[Benchmark], number: usize) {
    match &benchmarks[number].title {
        Some(title) => document.heading(title.to_string()),
        None if benchmarks.len() > 1 => document.heading(format!("Comparison {}", number + 1)),
        None => {}
    }
}

fn belong_together(one: &Benchmark, other: &Benchmark) -> bool {
    let key = |it: &Benchmark| {
        let names: Vec<String> = it.sides.iter().map(|side| side.name.clone()).collect();
        (it.title.as_ref().map(|title| title.configuration.clone()), names, it.family)
    };
    key(one) == key(other)
}

/// A row for each candidate of each benchmark.
fn configuration(document: &mut Document, benchmarks: &[&Benchmark]) {
    let names: Vec<&str> = benchmarks[0].sides.iter().map(|side| side.name.as_str()).collect();
    let place = benchmarks[0].title.as_ref().and_then(|title| title.configuration.as_ref());
    let place = place.map_or(String::new(), |name| format!(", in the configuration {name}"));
    document.heading(format!("{} (B) against {} (A){place}", names[1..].join(", "), names[0]));
    let all_wall = benchmarks.iter().all(|benchmark| benchmark.criterion.metric == Metric::Wall);
    let (mut rows, mut remarks) = (Vec::new(), Vec::new());
    for benchmark in benchmarks {
        let (metric, name) = (benchmark.criterion.metric, benchmark.title.as_ref().map_or("", |it| &it.benchmark));
        for (side, candidate) in names.iter().enumerate().skip(1) {
            let comparison = benchmark.comparison(side);
            let cells = vec![
                name.into(),
                if names.len() > 2 { candidate.to_string() } else { String::new() },
                if all_wall { String::new() } else { words::metric(benchmark) },
                cells::brief_mean(benchmark, 0, metric),
                cells::brief_mean(benchmark, side, metric),
                cells::point_change(benchmark.ratio_of_means(side, metric).map(|ratio| ratio.value)),
                cells::point_change(benchmark.ratio_without_outliers(side, metric).map(|ratio| ratio.value)),
                benchmark.runs().to_string(),
                comparison.interval.map_or_else(|| cells::point_change(comparison.ratio), change),
                comparison.verdict.word().into(),
            ];
            rows.push((words::tone(comparison.verdict), cells));
            remarks.extend(words::caveats(benchmark, side, &comparison).map(|caveat| format!("{name}: {caveat}")));
        }
        remarks.extend(words::failures(benchmark).map(|failure| format!("{name}: {failure}")));
    }
    let headings =
        ["benchmark", "B", "metric", ">A", ">B", ">means", ">no outliers", ">runs", ">change (95%)", "verdict"];
    document.table(&headings, rows);
    for remark in remarks.into_iter().chain(words::family(benchmarks[0])) {
        document.line(Tone::Neutral, remark);
    }
}

/// A row for each side, about the metric that is judged.
fn sides(document: &mut Document, benchmark: &Benchmark) {
    let metric = benchmark.criterion.metric;
    let names = cells::shortened(&Vec::from_iter(benchmark.sides.iter().map(|side| side.name.as_str())));
    let row = |side: usize| {
        let summary = benchmark.summary(side, metric);
        let kept = summary.map(|it| format!("{} ({} removed)", amount(metric, it.mean_without_outliers), it.outliers));
        let beside =
            |other| benchmark.summary(side, other).filter(|_| other != metric).map(|it| amount(other, it.mean));
        let cells = vec![
            format!("{}  {}", letter(side), names[side]),
            mean(benchmark, side, metric),
            kept.unwrap_or_default(),
            summary.map_or_default(|it| amount(metric, it.median)),
            beside(Metric::Cpu).unwrap_or_default(),
            beside(Metric::Memory).unwrap_or_default(),
            failed(benchmark, side).unwrap_or_else(|| benchmark.runs().to_string()),
        ];
        (Tone::Neutral, cells)
    };
    let judged = format!(">mean {}", metric.words());
    let headings = ["command", &judged, ">without outliers", ">median", ">CPU", ">memory", ">runs"];
    document.table(&headings, (0..benchmark.sides.len()).map(row).collect());
}

/// A row for each metric, with each side's mean and each candidate's change in it.
fn metrics(document: &mut Document, benchmark: &Benchmark) {
    let sides = 0..benchmark.sides.len();
    let mut headings = vec!["mean".to_string()];
    headings.extend(sides.clone().map(|side| format!(">{}", letter(side))));
    headings.extend(sides.clone().skip(1).map(|side| format!(">{} against A", letter(side))));
    let measured = |metric: &&Metric| sides.clone().any(|side| benchmark.summary(side, **metric).is_some());
    let row = |&metric: &Metric| {
        let mut cells = vec![metric.words().to_string()];
        cells.extend(sides.clone().map(|side| mean(benchmark, side, metric)));
        cells.extend(sides.clone().skip(1).map(|side| benchmark.ratio_of_means(side, metric).map_or_default(change)));
        (Tone::Neutral, cells)
    };
    let headings: Vec<&str> = headings.iter().map(String::as_str).collect();
    document.table(&headings, Metric::ALL.iter().filter(measured).map(row).collect());
}
