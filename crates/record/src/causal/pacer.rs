//! Fits an experiment's length to the rate of progress. It is pure: it sees only readings of the counters.
//!
//! An experiment first settles, while queues fill or drain, and is then measured. Both parts last for a least time
//! and a least number of visits, and end just as a visit is seen, so no fraction of a visit is miscounted.

use profile::causal::Experiment;
use std::time::Duration;

const SETTLE: Span = Span { ns: 25_000_000, advances: 1 };
const MEASURE: Span = Span { ns: 50_000_000, advances: 4 };
/// The time between readings, unless a visit is awaited.
pub const POLL: Duration = Duration::from_millis(10);
const FINEST_POLL: Duration = Duration::from_micros(100);
/// The program has stopped making progress after this long without a visit, and this many of its usual gaps.
const STALL_NS: u64 = 300_000_000;
const STALL_GAPS: f64 = 10.0;
/// A speed-up that all but stops virtual time is ended after this many times the last baseline's length.
const LONGEST_BASELINES: u64 = 4;

struct Span {
    ns: u64,
    /// Readings that showed new visits. Visits that come in a batch are no more evidence than one.
    advances: u32,
}

/// The counters at one moment.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    pub real_ns: u64,
    pub inserted_ns: u64,
    pub removed_ns: u64,
    pub deadlines: u64,
    pub visits: Vec<u64>,
    /// Per point, as [`layout::latency::in_flight`] has it.
    pub in_flight: Vec<u64>,
}

impl Reading {
    /// What happened since `earlier`. A counter that went down was scribbled on, and counts nothing.
    pub fn since(&self, earlier: &Reading) -> Experiment {
        let changes = |now: &[u64], before: &[u64], change: fn(u64, u64) -> u64| -> Vec<u64> {
            before.iter().chain(std::iter::repeat(&0)).zip(now).map(|(&before, &now)| change(before, now)).collect()
        };
        Experiment {
            deadlines: self.deadlines.saturating_sub(earlier.deadlines),
            in_flight_ns: changes(&self.in_flight, &earlier.in_flight, layout::latency::between),
            real_ns: self.real_ns.saturating_sub(earlier.real_ns),
            inserted_ns: self.inserted_ns.saturating_sub(earlier.inserted_ns),
            removed_ns: self.removed_ns.saturating_sub(earlier.removed_ns),
            visits: changes(&self.visits, &earlier.visits, |before, now| now.saturating_sub(before)),
            ..Experiment::default()
        }
    }
}

/// What a reading means.
#[derive(Debug, PartialEq)]
pub enum Event {
    /// Nothing yet.
    None,
    /// The program has begun to make progress, and an experiment begins now.
    Resumed,
    /// This experiment is over, and the next begins now.
    Finished(Experiment),
    /// The program has stopped making progress, and the experiment is void.
    Stalled,
}

struct Stretch {
    began: Reading,
    settled: bool,
    advances: u32,
    /// It is long enough, and ends at the next visit.
    ripe: bool,
}

#[derive(Default)]
pub struct Pacer {
    /// `None` while there is no progress.
    stretch: Option<Stretch>,
    /// The last reading that showed new visits.
    advanced: Option<Reading>,
    /// The point that was visited most in the last experiment. Without one, any sets the pace.
    pace: Option<usize>,
    /// The usual virtual time between readings with new visits, and between visits.
    advance_gap_ns: f64,
    visit_gap_ns: f64,
    baseline_ns: u64,
}

impl Pacer {
    /// The usual time between visits.
    pub fn visit_gap_ns(&self) -> f64 {
        self.visit_gap_ns
    }

    /// Whether an experiment has begun and not ended.
    pub fn is_experimenting(&self) -> bool {
        self.stretch.is_some()
    }

    /// Has the experiment that has just begun begin `now` instead.
    pub fn postpone(&mut self, now: Reading) {
        if let Some(stretch) = &mut self.stretch {
            stretch.began = now;
        }
    }

    /// When to take the next reading.
    pub fn poll(&self) -> Duration {
        match &self.stretch {
            Some(stretch) if stretch.ripe => {
                Duration::from_nanos((self.visit_gap_ns / 12.0) as u64).clamp(FINEST_POLL, POLL / 2)
            }
            _ => POLL,
        }
    }

    /// Starts to wait for progress beyond `now`.
    pub fn restart(&mut self, now: Reading) {
        (self.stretch, self.advanced, self.pace) = (None, Some(now), None);
    }

    /// Takes a reading. Also returns what happened since the last visit, if there is a new one and no stall between.
    pub fn step(&mut self, now: Reading) -> (Event, Option<Experiment>) {
        let change = now.since(self.advanced.get_or_insert_default());
        let visits =
            self.pace.map_or_else(|| change.visits.iter().max(), |pace| change.visits.get(pace)).copied().unwrap_or(0);
        let gap_ns = change.real_ns.saturating_sub(change.inserted_ns);
        let stall_ns = STALL_NS.max((STALL_GAPS * self.advance_gap_ns) as u64);
        if visits > 0 {
            self.advanced = Some(now.clone());
            // One long pause must not pass for the program's pace, but a slow program's gaps must get through.
            let gap_ns = gap_ns.min(2 * stall_ns) as f64;
            self.advance_gap_ns += (gap_ns - self.advance_gap_ns) / 4.0;
            self.visit_gap_ns += (gap_ns / visits as f64 - self.visit_gap_ns) / 4.0;
        }
        let begin = |settled| Some(Stretch { began: now.clone(), settled, advances: 0, ripe: false });
        let Some(stretch) = &mut self.stretch else {
            self.stretch = begin(false).filter(|_| visits > 0);
            return (if visits > 0 { Event::Resumed } else { Event::None }, None);
        };
        if visits == 0 && gap_ns > stall_ns {
            (self.stretch, self.pace) = (None, None);
            return (Event::Stalled, None);
        }
        let so_far = now.since(&stretch.began);
        let frozen = so_far.real_ns > LONGEST_BASELINES * self.baseline_ns.max(MEASURE.ns)
            && so_far.inserted_ns > so_far.real_ns / 2;
        let mut event = Event::None;
        if frozen || stretch.ripe && visits > 0 {
            let finished = frozen || stretch.settled;
            self.stretch = begin(!finished);
            if finished {
                if so_far.inserted_ns == 0 {
                    self.baseline_ns = so_far.real_ns;
                }
                self.pace = (0..so_far.visits.len())
                    .filter(|&point| so_far.visits[point] > 0)
                    .max_by_key(|&point| so_far.visits[point]);
                event = Event::Finished(so_far);
            }
        } else {
            let least = if stretch.settled { MEASURE } else { SETTLE };
            stretch.advances += u32::from(visits > 0);
            stretch.ripe = so_far.real_ns >= least.ns && stretch.advances + 1 >= least.advances;
        }
        (event, (visits > 0).then_some(change))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The events of `seconds` of a program whose count of visits at each time is `visits_at`.
    fn events(seconds: u64, visits_at: impl Fn(u64) -> u64) -> Vec<Event> {
        let (mut pacer, mut now, mut events) = (Pacer::default(), 0, Vec::new());
        while now < seconds * 1_000_000_000 {
            now += pacer.poll().as_nanos() as u64;
            events.push(pacer.step(Reading { real_ns: now, visits: vec![visits_at(now)], ..Reading::default() }).0);
        }
        events.retain(|event| *event != Event::None);
        events
    }

    fn experiments(events: Vec<Event>) -> Vec<Experiment> {
        events.into_iter().filter_map(|event| if let Event::Finished(it) = event { Some(it) } else { None }).collect()
    }

    #[test]
    fn every_rate_is_measured_within_two_percent() {
        for (period_ns, least) in [(1_000, 700), (1_700_000, 600), (33_000_000, 280), (1_500_000_000, 5)] {
            let measured = experiments(events(60, |now| now / period_ns));
            assert!(measured.len() >= least, "{} experiments at {period_ns} ns", measured.len());
            for experiment in &measured[1..] {
                let period = experiment.real_ns as f64 / experiment.visits[0] as f64;
                assert!((period / period_ns as f64 - 1.0).abs() < 0.02, "{period} for {period_ns}");
            }
        }
    }

    #[test]
    fn batches_are_measured_whole() {
        let measured = experiments(events(10, |now| now / 70_000_000 * 1000));
        assert!(measured.iter().all(|it| (it.real_ns as f64 / it.visits[0] as f64 / 70_000.0 - 1.0).abs() < 0.02));
        assert!(measured.len() > 20);
    }

    #[test]
    fn a_pause_in_progress_voids_one_experiment() {
        let events = events(4, |now| now.min(1_000_000_000).max(now.saturating_sub(2_000_000_000)) / 1_000_000);
        assert_eq!(events.iter().filter(|event| **event == Event::Stalled).count(), 1);
        assert!(experiments(events).iter().all(|it| it.real_ns < 100_000_000));
    }
}
