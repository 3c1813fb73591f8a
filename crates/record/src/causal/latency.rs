//! Latency between a begin and an end point, and the other probes that causal profiling adds to a module.

use super::ProgressPoint;
use crate::session::{Instrument, Module, State};
use layout::FileAddress;
use layout::latency::{in_flight, lead};
use profile::causal::{Experiment, PointKind};
use std::fmt;
use std::str::FromStr;
use std::sync::atomic::Ordering::Relaxed;

/// How far the visits to a point may be from its stamps, since the two are not added at once.
const UNSTAMPED: i64 = 2;

/// `BEGIN,END`: each request passes the one place and later the other.
#[derive(Clone, Debug)]
pub struct LatencyPoints([ProgressPoint; 2]);

impl FromStr for LatencyPoints {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A template's arguments have commas too.
        let mut splits = text.match_indices(',').map(|(at, _)| (&text[..at], &text[at + 1..]));
        let points = splits.find_map(|(begin, end)| Some([begin.parse().ok()?, end.parse().ok()?]));
        points.map(Self).ok_or_else(|| "write it as BEGIN,END, each fn:NAME, call:SYMBOL or FILE:LINE".into())
    }
}

impl fmt::Display for LatencyPoints {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{},{}", self.0[0], self.0[1])
    }
}

impl LatencyPoints {
    pub(super) fn places(&self) -> &[ProgressPoint; 2] {
        &self.0
    }

    /// Fails if no module of the run had one of the places.
    pub(super) fn check_found(&self, state: &State) -> anyhow::Result<()> {
        let modules = state.modules();
        let missing = self.0.iter().find(|place| modules.iter().all(|module| entries(place, module).is_empty()));
        missing.map_or(Ok(()), |place| {
            let is_named = |it: &binary::Export| matches!(place, ProgressPoint::Call(name) if it.name == name);
            anyhow::ensure!(
                !modules.iter().any(|module| module.elf.exports().iter().any(is_named)),
                "{place} has a version for each processor, and so no one entry to time. Use its caller's FILE:LINE"
            );
            anyhow::bail!("{place} matches no code: {}", place.remedy())
        })
    }
}

/// Where to stamp `place`. A call is stamped at the library function's entry.
fn entries(place: &ProgressPoint, module: &Module) -> Vec<FileAddress> {
    let ProgressPoint::Call(name) = place else { return place.addresses(module) };
    let mut exports = module.elf.exports();
    exports.retain(|export| export.name == name && !export.is_indirect);
    exports.dedup_by_key(|export| export.address);
    exports.iter().map(|export| export.address).collect()
}

/// Adds to `others` the probes for spinning, for `spans`, and for the begin and end points of Coz's annotations.
pub fn instrument(spans: &[LatencyPoints], mut others: Instrument) -> Instrument {
    let spans = spans.to_vec();
    Box::new(move |module, builder, state| {
        others(module, builder, state);
        for span in &spans {
            for (place, kind) in span.0.iter().zip([PointKind::Begin, PointKind::End]) {
                let Some(counter) = state.point(kind, &span.to_string()) else { return };
                for skipped in builder.time_at(&entries(place, module), counter) {
                    state.note(format!(
                        "{place} is not counted in {} at {skipped}. Choose a place nearby.",
                        module.name()
                    ));
                }
            }
        }
        if module.elf.mentions("_coz_get_counter") {
            builder.watch_increments();
        }
        builder.count_spins();
    })
}

/// The numbers of the begin and the end point that point number `end` closes.
fn pair(state: &State, end: usize) -> Option<[usize; 2]> {
    let points = state.points();
    let (_, name) = points.all().get(end).filter(|(kind, _)| *kind == PointKind::End)?;
    let begin = points.all().iter().position(|point| point.0 == PointKind::Begin && point.1 == *name)?;
    Some([begin, end])
}

/// Per point, the stamps of the requests that have yet to reach it.
pub fn unended(state: &State) -> Vec<u64> {
    let of = |pair: [usize; 2]| {
        let [begin, end] = pair.map(|index| state.shared().counters[index].stamps.load(Relaxed));
        begin.wrapping_sub(end)
    };
    let points = state.points().all().len();
    (0..points).map(|end| pair(state, end).map_or(0, of)).collect()
}

/// For so many `points`, the time in flight of the requests that each ends, as [`in_flight`] has it. Those that were
/// [`unended`] `earlier` are left out.
pub fn read(state: &State, points: usize, earlier: &[u64], virtual_ns: u64) -> Vec<u64> {
    let pairs = unended(state).into_iter().zip(earlier.iter().chain(std::iter::repeat(&0)));
    pairs.take(points).map(|(now, &earlier)| in_flight(now, earlier, virtual_ns)).collect()
}

/// The requests in flight early and late in a run, if they pile up before point number `end`. Each that never gets
/// there would count as in flight for ever.
fn pile_up(run: &[Experiment], end: usize) -> Option<[f64; 2]> {
    const LEAST_EXPERIMENTS: usize = 3;
    let third = Some(run.len() / 3).filter(|&third| third >= LEAST_EXPERIMENTS)?;
    let medians = |divisor: &dyn Fn(&Experiment) -> u64| {
        [&run[..third], &run[run.len() - third..]].map(|part| {
            let of =
                |it: &Experiment| it.in_flight_ns.get(end).map_or(0.0, |&ns| ns as f64 / divisor(it).max(1) as f64);
            *part.iter().map(of).collect::<Vec<_>>().select_nth_unstable_by(third / 2, f64::total_cmp).1
        })
    };
    let [early, late] = medians(&|it| it.real_ns.saturating_sub(it.inserted_ns));
    // More load brings more requests, but each takes as long as before.
    let [early_ns, late_ns] = medians(&|it| it.visits.get(end).copied().unwrap_or(0));
    (late > early + 0.9 && late_ns > 1.25 * early_ns).then_some([early, late])
}

/// Whether the latency up to point number `end` was measured. If it should have been and was not, says why.
pub fn is_timed(state: &State, end: usize, series: &[Vec<Experiment>]) -> bool {
    let Some(pair) = pair(state, end) else { return false };
    let visits = super::progress::visits(state, layout::COUNTERS);
    let [(begins, begin_stamps), (ends, end_stamps)] =
        pair.map(|index| (visits[index], state.shared().counters[index].stamps.load(Relaxed)));
    let threads = i64::from(state.shared().ledger.threads.load(Relaxed));
    let has_none_in_flight = |it: &Experiment| it.in_flight_ns.get(end).is_none_or(|&ns| ns == 0);
    let was_reached = series.iter().flatten().any(|it| it.visits.get(end).is_some_and(|&visits| visits > 0));
    let why =
        if [lead(begins, begin_stamps), lead(ends, end_stamps)].iter().any(|lead| lead.abs() > UNSTAMPED * threads) {
            "not every place that counts it could take a probe. Name the places with --latency".into()
        } else if ends > begins || begins - ends > ends / 10 + 100 {
            format!("{begins} requests began and {ends} ended. Each must pass both points once")
        } else if let Some([early, late]) = series.iter().find_map(|run| pile_up(run, end)).filter(|_| begins > ends) {
            format!(
                "the requests in flight grew from {early:.1} to {late:.1}. Either some never pass the end point, as on \
                 an error path, or the program cannot keep up"
            )
        } else if was_reached && series.iter().flatten().all(has_none_in_flight) {
            "no request was ever in flight. The begin point must come first".into()
        } else {
            return true;
        };
    let name = state.points().all()[end].1.clone();
    state.note(format!("The latency of \"{name}\" was not measured, only its rate: {why}."));
    false
}
