//! Coz's profile: each experiment as it was measured, and then the progress in it.

use crate::{Error, Export, Format, Request, word};
use profile::causal::{Causal, Experiment, PointKind, Target, TargetKind};
use profile::file::COZ_SAMPLE_NS;
use report::text::style::plain;
use serde_json::{Value, json};
use std::collections::HashSet;

pub const FORMAT: Format = Format { name: "coz", purpose: "Causal experiments for Coz's viewer", make };

fn make(request: &Request) -> Result<Export, Error> {
    let causal = request.profile.causal.as_ref().filter(|causal| causal.experiments() > 0);
    let causal = causal.ok_or(Error::Lacks("causal experiments", "causal"))?;
    let mut records = Vec::new();
    for series in &causal.series {
        records.push(json!({ "type": "startup", "time": 0 }));
        // Coz compares a target only with baselines of its own, so each goes to the target that comes next.
        let mut last = None;
        for stretch in series.split_inclusive(|experiment| experiment.target.is_some()) {
            last = stretch.last().and_then(|it| causal.targets.get(it.target? as usize)).or(last);
            let Some(target) = last else { continue };
            let experiments = stretch.iter().filter(|it| it.is_baseline() || it.target.is_some());
            records.extend(experiments.flat_map(|experiment| describe(causal, target, experiment)));
        }
    }
    records.push(json!({ "type": "runtime", "time": runtime_ns(causal) as u64 }));
    // A function's samples repeat those of its lines, so they are given only where experiments need them.
    let chosen: HashSet<u32> = causal.series.iter().flatten().filter_map(|it| it.target).collect();
    for (target, index) in causal.targets.iter().zip(0..) {
        if target.kind == TargetKind::Line || chosen.contains(&index) {
            let count = samples(target.present_ns as f64);
            records.push(json!({ "type": "samples", "location": name(target), "count": count }));
        }
    }
    // The tabbed form has only whole numbers of requests in flight, which is too coarse for a mean.
    let line = if causal.points.iter().any(|point| point.timed) { |it: &Value| format!("{it}\n") } else { tabbed };
    Ok(Export {
        bytes: records.iter().map(line).collect::<String>().into(),
        commands: vec![format!("coz plot  # and load {}", word(request.output))],
        notes: vec![
            "Coz's viewer does not correct for drift or phases, so its curves may differ from whyprof's.".into(),
        ],
        binary: None,
    })
}

/// The time that the samples cover: that of the experiments, scaled up by the progress made between them.
fn runtime_ns(causal: &Causal) -> f64 {
    let experiments = || causal.series.iter().flatten();
    let all: f64 = causal.points.iter().map(|point| point.visits as f64).sum();
    let measured: f64 = experiments().flat_map(|it| &it.visits).map(|&visits| visits as f64).sum();
    experiments().map(|it| it.real_ns as f64).sum::<f64>() * (all / measured.max(1.0)).max(1.0)
}

fn describe(causal: &Causal, target: &Target, experiment: &Experiment) -> Vec<Value> {
    let (speedup, duration) =
        (f64::from(experiment.percent) / 100.0, experiment.real_ns.saturating_sub(experiment.inserted_ns));
    let selected = if speedup > 0.0 { samples(experiment.removed_ns as f64 / speedup) } else { 0 };
    let mut records = vec![json!({
        "type": "experiment", "selected": name(target), "speedup": speedup, "duration": duration,
        "selected_samples": selected,
    })];
    for (index, point) in causal.points.iter().enumerate().filter(|(_, point)| point.kind != PointKind::Begin) {
        let [visits, in_flight_ns] =
            [&experiment.visits, &experiment.in_flight_ns].map(|per_point| per_point.get(index).map_or(0, |&it| it));
        records.push(match point.timed {
            false => json!({ "type": "throughput-point", "name": text(&point.name), "delta": visits }),
            true => json!({
                "type": "latency-point", "name": text(&point.name), "arrivals": visits, "departures": visits,
                "difference": in_flight_ns as f64 / duration.max(1) as f64,
            }),
        });
    }
    records
}

fn samples(ns: f64) -> u64 {
    (ns / COZ_SAMPLE_NS).round() as u64
}

fn name(target: &Target) -> String {
    text(&target.name)
}

/// Coz's viewer puts names into its page as markup.
fn text(name: &str) -> String {
    plain(name).replace('<', "‹").replace('>', "›")
}

fn tabbed(record: &Value) -> String {
    let fields = record.as_object().into_iter().flatten().map(|(key, value)| {
        let value = value.as_str().map_or_else(|| value.to_string(), String::from);
        if key == "type" { value } else { format!("{}={value}", key.replace('_', "-")) }
    });
    fields.collect::<Vec<_>>().join("\t") + "\n"
}
