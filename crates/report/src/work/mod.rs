//! The report of `whyprof work`.

mod workers;

use crate::document::{Document, Tone::Neutral};
use crate::text::Detail;
use crate::text::style::{bytes, duration, percent, shortened};
use profile::work::{Counter, Kind, WALL, Work};

const SUMMARY_ROWS: usize = 12;
const NAME_WIDTH: usize = 56;
/// A kind is named if this share of its own time is whyprof's.
const NOTABLE_OVERHEAD: f64 = 0.2;

/// `value` in the unit that the counter's name ends in.
fn amount(counter: &str, value: f64) -> String {
    match () {
        _ if counter.ends_with("_ns") => duration(value),
        _ if counter.ends_with("bytes") => bytes(value),
        _ if value < 100.0 && value.fract() != 0.0 => format!("{value:.2}"),
        _ => format!("{value:.0}"),
    }
}

pub fn document(work: &Work, detail: Detail) -> Document {
    let mut document = Document::default();
    if work.kinds.is_empty() && !work.workers.is_empty() {
        workers::add_kinds(&mut document, work);
        workers::add(&mut document, work, detail);
        return document;
    }
    if work.kinds.is_empty() {
        document.line(
            Neutral,
            "No work item began while whyprof measured: no chosen function was called and no span ran, or the filters leave none.".into(),
        );
        document
            .line(Neutral, "  Make each call of a function an item:  whyprof work --function NAME -- COMMAND".into());
        document.line(Neutral, "  Or mark spans in the source, with whyprof.h or the whyprof-markers crate.".into());
        return document;
    }
    for counter in &work.counters {
        table(&mut document, work, counter, detail);
    }
    remarks(&mut document, work);
    workers::add(&mut document, work, detail);
    if detail == Detail::Full {
        nesting(&mut document, work);
    }
    document
}

fn name(name: &str, detail: Detail) -> String {
    if detail == Detail::Full { name.into() } else { shortened(name, NAME_WIDTH) }
}

fn table(document: &mut Document, work: &Work, Counter { name: counter, multiplexed }: &Counter, detail: Detail) {
    let total = amount(counter, work.total(counter));
    document.heading(match counter.as_str() {
        WALL => format!("Work: {} items, {total} of wall time on all threads", work.count()),
        _ if *multiplexed => format!("{counter}: about {total}, scaled up because it shared a hardware register"),
        _ => format!("{counter}: {total}"),
    });
    let (ranked, shown) = (work.ranked(counter), if detail == Detail::Full { usize::MAX } else { SUMMARY_ROWS });
    let rows = ranked.iter().take(shown).map(|&(kind_name, kind)| {
        let figures = kind.figures.get(counter);
        let values = figures.map_or([None; 8], |it| {
            let [least, greatest] = [it.range.map(|range| range.0 as f64), it.range.map(|range| range.1 as f64)];
            let [p50, p90, p99] = [0.5, 0.9, 0.99].map(|share| it.quantile(share).map(f64::round));
            [Some(it.total), Some(it.own), it.values.mean(), least, p50, p90, p99, greatest]
        });
        let cells = values.map(|value| value.map_or("-".into(), |value| amount(counter, value)));
        let timed = if kind.timed < kind.count { kind.timed.to_string() } else { String::new() };
        (Neutral, [name(kind_name, detail), kind.count.to_string(), timed].into_iter().chain(cells).collect())
    });
    let headings = ["Work", ">Count", ">Timed", ">Total", ">Self", ">Mean", ">Min", ">p50", ">p90", ">p99", ">Max"];
    document.table(&headings, rows.collect());
    if ranked.len() > shown {
        document.line(Neutral, format!("{} more are in the whole report.", ranked.len() - shown));
    }
}

/// Says where the figures are not plain measurements.
fn remarks(document: &mut Document, work: &Work) {
    let (ranked, overheads) = (work.ranked(WALL), work.overheads());
    let mut remark = |words: &str, detail: &dyn Fn(&str, &Kind) -> Option<String>| {
        let found = ranked
            .iter()
            .filter_map(|(name, kind)| Some(format!("{} ({})", shortened(name, NAME_WIDTH), detail(name, kind)?)));
        let found: Vec<String> = found.collect();
        let more = if found.len() > 3 { format!(" and {} more", found.len() - 3) } else { String::new() };
        if !found.is_empty() {
            document.line(Neutral, format!("{words}: {}{more}.", found[..found.len().min(3)].join(", ")));
        }
    };
    let some = |count: u64| (count > 0).then(|| count.to_string());
    remark("Counted only, since the function must see its true caller or the unwinder cannot pass it", &|_, kind| {
        some(kind.count).filter(|_| kind.wall().is_none())
    });
    remark("Not timed, so totals are estimates and extremes may be missed", &|_, kind| {
        kind.wall().and(some(kind.count.saturating_sub(kind.timed).saturating_sub(kind.unfinished)))
    });
    remark("Unfinished, and in the totals only for as long as they were seen", &|_, kind| some(kind.unfinished));
    remark("Inside another of their kind, and so in the total once", &|_, kind| some(kind.recursive));
    remark("Self time that is the cost of timing the items inside, which --period lowers", &|name, kind| {
        let share = overheads.get(name)? / kind.wall()?.own.max(1.0);
        (share >= NOTABLE_OVERHEAD).then(|| format!("at least {}", percent(share.min(1.0))))
    });
}

fn nesting(document: &mut Document, work: &Work) {
    let pairs =
        work.kinds.iter().flat_map(|(inner, kind)| kind.inside.iter().map(move |(outer, share)| (outer, inner, share)));
    let mut pairs: Vec<_> = pairs.filter(|(outer, inner, _)| outer != inner).collect();
    pairs.sort_by(|one, other| other.2.ns.total_cmp(&one.2.ns));
    let row = |(outer, inner, share): (&String, &String, &profile::work::Share)| {
        (Neutral, vec![outer.clone(), inner.clone(), share.count.to_string(), duration(share.ns)])
    };
    if !pairs.is_empty() {
        document.heading("Work inside work".into());
        document.table(&["Outer", "Directly inside", ">Count", ">Wall time"], pairs.into_iter().map(row).collect());
    }
}
