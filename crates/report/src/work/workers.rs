//! How evenly the work fell on the threads.

use crate::document::{Document, Tone::Neutral};
use crate::text::Detail;
use crate::text::style::{duration, percent};
use profile::work::{Share, Work, Worker};
use std::collections::BTreeMap;

/// A filter by thread leaves only each worker's own counts and wall times.
pub fn add_kinds(document: &mut Document, work: &Work) {
    let mut kinds = BTreeMap::<&str, Share>::new();
    for (name, &share) in work.workers.iter().flat_map(|worker| &worker.kinds) {
        *kinds.entry(name).or_default() += share;
    }
    let mut kinds = Vec::from_iter(kinds);
    kinds.sort_by(|one, other| other.1.ns.total_cmp(&one.1.ns));
    let rows = kinds.into_iter().map(|(name, it)| (Neutral, vec![name.into(), it.count.to_string(), duration(it.ns)]));
    document.heading("Work of these threads".into());
    document.table(&["Work", ">Count", ">Wall time"], rows.collect());
}

pub fn add(document: &mut Document, work: &Work, detail: Detail) {
    let Some(imbalance) = work.imbalance() else { return };
    let count = work.workers.len();
    let balance = format!("Of {count} workers, the busiest spent {imbalance:.2}x the mean time in work items");
    if detail == Detail::Summary {
        return document.line(Neutral, balance + ".");
    }
    document.heading(balance);
    let all: f64 = work.workers.iter().map(|worker| worker.busy_ns).sum();
    let row = |worker: &Worker| {
        let items = worker.kinds.values().fold(0u64, |sum, share| sum.saturating_add(share.count));
        let longest = worker.kinds.iter().max_by(|one, other| one.1.ns.total_cmp(&other.1.ns));
        let earlier = if worker.threads > 1 { format!(" and {} before", worker.threads - 1) } else { String::new() };
        let cells = vec![
            worker.name.clone(),
            worker.pid.to_string(),
            format!("{}{earlier}", worker.tid),
            items.to_string(),
            duration(worker.busy_ns),
            percent(worker.busy_ns / all),
            longest.map_or(String::new(), |(name, _)| name.clone()),
        ];
        (Neutral, cells)
    };
    let mut workers: Vec<&Worker> = work.workers.iter().collect();
    workers.sort_by(|one, other| other.busy_ns.total_cmp(&one.busy_ns));
    document.table(
        &["Name", "Process", "Thread", ">Items", ">Busy", ">Share", "Mostly"],
        workers.into_iter().map(row).collect(),
    );
}
