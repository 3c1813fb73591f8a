//! Causal experiments as they were measured, and what follows from them.

mod baselines;
mod curves;
mod estimate;

pub use baselines::Measure;
pub use curves::{Curve, Gain, RANKING_PERCENT, Ranking, Verdict};

use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Every experiment, and what is needed to read them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Causal {
    /// The progress points.
    pub points: Vec<Point>,
    /// The code that was sampled, whether or not an experiment chose it.
    pub targets: Vec<Target>,
    /// Runs of experiments, each in the order of time. An experiment is compared only with baselines of its own series.
    pub series: Vec<Vec<Experiment>>,
    /// The time that threads ran in futex calls while the program was making progress.
    pub futex_ns: u64,
    /// The connections that came from outside the process tree, and the ports at which datagrams from there kept arriving.
    pub outside_connections: u64,
    /// Likely progress points, if the program had none.
    #[serde(default)]
    pub suggestions: Vec<Suggestion>,
    /// The build id of each of the user's modules that was sampled, by its name.
    #[serde(default)]
    pub builds: BTreeMap<String, String>,
    /// The targets that a filter leaves out. Their experiments stay, since each is read against its neighbours.
    #[serde(skip)]
    pub hidden: BTreeSet<u32>,
}

/// What a progress point stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PointKind {
    /// A unit of work is done.
    Throughput,
    /// A request begins.
    Begin,
    /// A request ends.
    End,
}

impl PointKind {
    /// The kind that Coz numbers so.
    pub fn from_coz(number: i32) -> Option<Self> {
        [Self::Throughput, Self::Begin, Self::End].get(usize::try_from(number).ok()?.checked_sub(1)?).copied()
    }
}

/// A place that the program passes as it gets work done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    /// As the program or the user named it.
    pub name: String,
    /// See [`PointKind`].
    pub kind: PointKind,
    /// While the program was making progress.
    pub visits: u64,
    /// It ends requests whose latency was measured.
    pub timed: bool,
}

/// Something that the program called at a steady rate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suggestion {
    /// As `--progress` takes it.
    pub point: String,
    /// Its calls in a second.
    pub per_second: f64,
}

/// What a target is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TargetKind {
    /// A source line, with the library code that it calls.
    Line,
    /// A function's own lines, with the library code that they call.
    Function,
    /// A function of a library, with all that it calls.
    Call,
}

/// Code that can be sped up virtually.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    /// See [`TargetKind`].
    pub kind: TargetKind,
    /// `FILE:LINE`, the function's name, or `FUNCTION from CALLER`.
    pub name: String,
    /// The function that a line is in, or the one caller that a function or call is limited to.
    pub function: Option<String>,
    /// What stacks call the code of a library call, which may not be the name that it was called by.
    #[serde(default)]
    pub symbol: Option<String>,
    /// A line's text.
    pub source: Option<String>,
    /// The time that threads ran in it.
    pub cpu_ns: u64,
    /// The time that threads ran in it, or waited there for a timer or a device, while the program was making progress.
    pub present_ns: u64,
    /// How many samples `present_ns` rests on.
    pub samples: u64,
}

/// A stretch of time with one virtual speed-up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Experiment {
    /// An index of [`Causal::targets`]. Most baselines have none.
    pub target: Option<u32>,
    /// The speed-up. At zero this is a baseline.
    pub percent: u8,
    /// It is no baseline, but a stretch in which the profiler kept out of the way.
    pub undisturbed: bool,
    /// How long it took.
    pub real_ns: u64,
    /// How much of that the virtual clock left out.
    pub inserted_ns: u64,
    /// The target's time that the speed-up removed, summed over threads.
    pub removed_ns: u64,
    /// Per point. Those at the end that had none may be missing.
    pub visits: Vec<u64>,
    /// Likewise, the virtual time that the requests which a point ends spent in flight, summed.
    pub in_flight_ns: Vec<u64>,
    /// How often threads slept until a deadline.
    pub deadlines: u64,
}

impl Experiment {
    /// Whether others are compared with it.
    pub fn is_baseline(&self) -> bool {
        self.percent == 0 && !self.undisturbed
    }

    fn visits(&self, point: usize) -> f64 {
        self.visits.get(point).map_or(0.0, |&visits| visits as f64)
    }
}

/// Adds `item` to the `known` one of `items`, or else to the list, and returns the index.
fn join<T>(items: &mut Vec<T>, known: Option<usize>, item: T, add: impl Fn(&mut T, T)) -> usize {
    match known {
        Some(index) => add(&mut items[index], item),
        None => items.push(item),
    }
    known.unwrap_or(items.len() - 1)
}

impl Causal {
    /// How many experiments there are, with the baselines.
    pub fn experiments(&self) -> usize {
        self.series.iter().map(Vec::len).sum()
    }

    /// The targets that no filter leaves out.
    pub fn shown(&self) -> impl Iterator<Item = &Target> {
        self.targets.iter().zip(0..).filter(|(_, number)| !self.hidden.contains(number)).map(|(target, _)| target)
    }

    /// A remark on each module of which `later` ran another build.
    pub fn other_builds(&self, later: &Causal) -> Vec<String> {
        let differs = |(name, id): &(&String, &String)| self.builds.get(*name).is_some_and(|ours| ours != *id);
        let remark = |(name, _)| {
            format!(
                "These runs are of different builds of {name}, so the gains are a mixture that holds for none of them. \
                 After a change, record into a new profile."
            )
        };
        later.builds.iter().filter(differs).map(remark).collect()
    }

    /// Adds `later`'s experiments. Points and targets are matched by name.
    pub fn merge(&mut self, later: Causal) {
        self.builds.extend(later.builds);
        self.futex_ns = self.futex_ns.saturating_add(later.futex_ns);
        self.outside_connections = self.outside_connections.saturating_add(later.outside_connections);
        if self.suggestions.is_empty() {
            self.suggestions = later.suggestions;
        }
        let mut points = Vec::new();
        for point in later.points {
            let known = self.points.iter().position(|ours| (ours.kind, &ours.name) == (point.kind, &point.name));
            points.push(join(&mut self.points, known, point, |ours, theirs| {
                (ours.visits, ours.timed) = (ours.visits.saturating_add(theirs.visits), ours.timed && theirs.timed)
            }));
        }
        let names = self.targets.iter().map(|target| (target.kind, target.name.clone()));
        let known: std::collections::HashMap<_, _> = names.zip(0..).collect();
        let mut targets = Vec::new();
        for target in later.targets {
            targets.push(join(
                &mut self.targets,
                known.get(&(target.kind, target.name.clone())).copied(),
                target,
                |ours, theirs| {
                    ours.cpu_ns = ours.cpu_ns.saturating_add(theirs.cpu_ns);
                    ours.present_ns = ours.present_ns.saturating_add(theirs.present_ns);
                    ours.samples = ours.samples.saturating_add(theirs.samples);
                    ours.source = theirs.source.or(ours.source.take());
                },
            ));
        }
        for mut series in later.series {
            for experiment in &mut series {
                experiment.target = experiment.target.and_then(|target| Some(*targets.get(target as usize)? as u32));
                for per_point in [&mut experiment.visits, &mut experiment.in_flight_ns] {
                    let theirs = std::mem::replace(per_point, vec![0; self.points.len()]);
                    points.iter().zip(theirs).for_each(|(&point, number)| per_point[point] = number);
                }
            }
            self.series.push(series);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A line that takes 40% of the time, and whose every nanosecond counts. Experiments cover half of the run.
    fn recording(point: &str) -> Causal {
        let experiment = |percent: u8| {
            let removed_ns = 4_000 * u64::from(percent);
            let target = (percent > 0).then_some(0);
            Experiment {
                target,
                percent,
                real_ns: 1_000_000,
                inserted_ns: removed_ns,
                removed_ns,
                visits: vec![100],
                ..Default::default()
            }
        };
        let (name, present_ns) = ("a.c:1".into(), 24_000_000);
        Causal {
            points: vec![Point { name: point.into(), kind: PointKind::Throughput, visits: 6000, timed: false }],
            targets: vec![Target {
                kind: TargetKind::Line,
                name,
                function: None,
                symbol: None,
                source: None,
                cpu_ns: present_ns,
                present_ns,
                samples: 1000,
            }],
            series: vec![[0, 50, 50].repeat(10).into_iter().map(experiment).collect()],
            ..Causal::default()
        }
    }

    #[test]
    fn baselines_are_checked_against_undisturbed_stretches() {
        let mut causal = recording("one");
        assert!(causal.rankings()[0].disturbance.is_none());
        for (place, real_ns) in [(4, 790_000), (14, 800_000), (24, 810_000)] {
            let rest = Experiment { undisturbed: true, real_ns, visits: vec![100], ..Default::default() };
            causal.series[0].insert(place, rest);
        }
        let disturbance = causal.rankings()[0].disturbance.unwrap();
        assert!((disturbance.value - 0.25).abs() < 0.001 && disturbance.low > 0.2, "{disturbance:?}");
    }

    #[test]
    fn much_time_in_futex_calls_raises_only_the_upper_bound() {
        let [calm, convoy] = [6_000_000, 18_000_000].map(|futex_ns| {
            let causal = Causal { futex_ns, ..recording("one") };
            causal.rankings()[0].curves[0].headline().share
        });
        assert!((calm.value, calm.low) == (convoy.value, convoy.low) && (convoy.high - calm.high - 0.3).abs() < 1e-9);
    }

    #[test]
    fn a_recording_with_another_progress_point_changes_no_gain() {
        let mut both = recording("one");
        both.merge(recording("other"));
        for ranking in both.rankings() {
            assert!((ranking.curves[0].headline().share.value - 0.2).abs() < 1e-9 && ranking.period_ns == 10_000.0);
        }
    }
}
