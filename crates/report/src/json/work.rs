//! The sections of `whyprof work`. `docs/work.md` describes their fields.

use profile::work::{Figures, Share, WALL, Work};
use serde::Serialize;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

#[derive(Serialize)]
pub struct Sections {
    work: Vec<Value>,
    work_overview: Value,
}

fn whole(amount: f64) -> u64 {
    amount.round() as u64
}

fn figures(figures: &Figures) -> Value {
    let [p50, p90, p99, p999] = [0.5, 0.9, 0.99, 0.999].map(|share| figures.quantile(share).map(whole));
    json!({
        "total": whole(figures.total), "self": whole(figures.own),
        "min": figures.range.map(|range| range.0), "max": figures.range.map(|range| range.1),
        "mean": figures.values.mean(), "p50": p50, "p90": p90, "p99": p99, "p999": p999,
    })
}

fn shares(shares: &BTreeMap<String, Share>) -> Vec<Value> {
    shares.iter().map(|(name, it)| json!({ "name": name, "count": it.count, "wall_ns": whole(it.ns) })).collect()
}

pub fn sections(work: &Work) -> Sections {
    let kinds = work.ranked(WALL).into_iter().map(|(name, kind)| {
        let counters: Map<_, _> = kind.figures.iter().map(|(counter, it)| (counter.clone(), figures(it))).collect();
        json!({
            "name": name, "count": kind.count, "timed": kind.timed, "unfinished": kind.unfinished,
            "recursive": kind.recursive, "counters": counters, "inside": shares(&kind.inside),
        })
    });
    let counters = work
        .counters
        .iter()
        .map(|it| (it.name.clone(), json!({ "total": whole(work.total(&it.name)), "multiplexed": it.multiplexed })));
    let workers = work.workers.iter().map(|it| {
        json!({
            "name": it.name, "pid": it.pid, "tid": it.tid, "threads": it.threads, "busy_ns": whole(it.busy_ns),
            "work": shares(&it.kinds),
        })
    });
    let work_overview = json!({
        "count": work.count(), "counters": counters.collect::<Map<_, _>>(), "item_cost_ns": work.item_cost_ns,
        "imbalance": work.imbalance(), "workers": workers.collect::<Vec<_>>(),
    });
    Sections { work: kinds.collect(), work_overview }
}
