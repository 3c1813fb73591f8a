//! How evenly the work fell on the threads.

use crate::document::{Document, Tone::Neutral};
use crate::text::Detail;
use crate::text::style::{duration, percent};
use profile::work::{Work, Worker};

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
    document
        .table(&["Process", "Thread", ">Items", ">Busy", ">Share", "Mostly"], workers.into_iter().map(row).collect());
}
