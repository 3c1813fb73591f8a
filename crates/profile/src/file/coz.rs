//! Coz's profiles: a record a line, either as a name and tab-separated `key=value` or as JSON with a `type`.

use super::{Error, LIMIT_BYTES, read};
use crate::Profile;
use crate::causal::{Causal, Experiment, Point, PointKind, Target, TargetKind};
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;
use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

/// The running time that one of Coz's samples stands for.
pub const COZ_SAMPLE_NS: f64 = 1e6;
const LONGEST_LINE: u64 = 1 << 20;
/// A file that has no record among this many lines is something else.
const LEADING_LINES: u64 = 10;
/// Each experiment has a place for each point.
const MOST_PLACES: usize = 16_000_000;

/// Reads a profile of whyprof's or of Coz's.
pub fn import(path: &Path) -> Result<Profile, Error> {
    match read(path) {
        Err(Error::NotAProfile(_)) if path.is_file() => read_coz(path),
        own => own,
    }
}

fn read_coz(path: &Path) -> Result<Profile, Error> {
    let unreadable = |error| Error::Read(path.into(), error);
    let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
    let is_too_large = file.get_ref().metadata().map_err(unreadable)?.len() > LIMIT_BYTES;
    let (mut reader, mut bytes, mut is_coz, mut unread) = (Reader::default(), Vec::new(), false, None);
    for number in 1u64.. {
        bytes.clear();
        if file.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes).map_err(unreadable)? == 0 {
            break;
        }
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_start_matches('\u{feff}').trim();
        // A line without its end may have lost the last digits of a number.
        let is_whole = bytes.ends_with(b"\n") || line.ends_with('}');
        match Record::parse(line).filter(|_| is_whole).and_then(|record| reader.take(&record)) {
            Some(()) if is_too_large => return Err(Error::TooLarge(path.into())),
            Some(()) if reader.is_beyond_limits() => return Err(Error::TooManyPoints(path.into())),
            Some(()) => is_coz = true,
            None if line.is_empty() && !is_too_large => {}
            None if is_coz || number <= LEADING_LINES => {
                // The line may have been one of the open experiment's points, or the start of another experiment.
                reader.close(reader.records.1 == 0);
                unread.get_or_insert((number, 0u64)).1 += 1;
            }
            None => break,
        }
    }
    if !is_coz {
        return Err(Error::NotAProfile(path.into()));
    }
    let mut profile = Profile { causal: Some(reader.finish()), ..Profile::default() };
    profile.note("These experiments were read from Coz's format, which holds lines alone and no stacks.".into());
    if let Some((first, count)) = unread {
        let path = path.display();
        profile.note(format!(
            "Lines of {path} that are unreadable or have no line end, and are left out: {count}, from line {first}."
        ));
    }
    Ok(profile)
}

/// One line. Its kind is under `type`, and keys are spelled as JSON has them.
struct Record(HashMap<String, String>);

impl Record {
    fn parse(line: &str) -> Option<Self> {
        if line.starts_with('{') {
            let fields: HashMap<String, Value> = serde_json::from_str(line).ok()?;
            let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), String::from);
            return Some(Self(fields.into_iter().map(|(key, value)| (key.replace('-', "_"), text(value))).collect()));
        }
        let (kind, fields) = line.split_once('\t')?;
        let fields = fields.split('\t').filter_map(|field| field.split_once('=')).chain([("type", kind)]);
        Some(Self(fields.map(|(key, value)| (key.replace('-', "_"), value.into())).collect()))
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    fn number(&self, key: &str) -> Option<f64> {
        self.text(key)?.parse().ok().filter(|number| (0.0..1e18).contains(number))
    }
}

/// What is known of a line's presence, in samples.
#[derive(Default)]
struct Presence {
    /// Over whole runs.
    overall: f64,
    /// In its own experiments, and their length.
    selected: (f64, f64),
}

#[derive(Default)]
struct Reader {
    /// By name, and whether it is a latency point.
    points: IndexSet<(String, bool)>,
    lines: IndexMap<String, Presence>,
    series: Vec<Vec<Experiment>>,
    /// Whether points belong to the last experiment.
    is_open: bool,
    /// How many points that one has had, and the most that an earlier one of its run had.
    records: (usize, usize),
    experiments: usize,
    runtime_ns: f64,
}

impl Reader {
    fn is_beyond_limits(&self) -> bool {
        self.points.len() > layout::COUNTERS || self.points.len() * self.experiments > MOST_PLACES
    }

    /// Drops the open experiment if it `may_be_cut`, or has fewer points than an earlier one: Coz never forgets a point,
    /// and a missing one would look like one without progress.
    fn close(&mut self, may_be_cut: bool) {
        if std::mem::take(&mut self.is_open) && (may_be_cut || self.records.0 < self.records.1) {
            self.series.last_mut().and_then(Vec::pop);
        }
    }

    fn take(&mut self, record: &Record) -> Option<()> {
        match &*record.text("type")?.replace('_', "-") {
            "startup" => {
                self.close(false);
                self.records = (0, 0);
                self.series.push(Vec::new());
            }
            "shutdown" => {}
            "runtime" => (self.runtime_ns, self.is_open) = (self.runtime_ns + record.number("time")?, false),
            "samples" => {
                self.lines.entry(record.text("location")?.into()).or_default().overall += record.number("count")?
            }
            "experiment" => self.experiment(record)?,
            "throughput-point" | "progress-point" => self.visits(record, record.number("delta")?, None)?,
            "latency-point" => self.visits(record, record.number("departures")?, Some(record.number("difference")?))?,
            _ => return None,
        }
        Some(())
    }

    fn experiment(&mut self, record: &Record) -> Option<()> {
        let speedup = record.number("speedup").filter(|&speedup| speedup <= 1.0)?;
        let (virtual_ns, samples) = (record.number("duration")?, record.number("selected_samples")?);
        // Coz takes the delays out of the duration, and inserts one for each sample.
        let removed_ns = samples * speedup * COZ_SAMPLE_NS;
        let line = self.lines.entry(record.text("selected")?.into());
        let (target, presence) = (line.index() as u32, line.or_default());
        presence.selected = (presence.selected.0 + samples, presence.selected.1 + virtual_ns + removed_ns);
        let percent = (speedup * 100.0).round() as u8;
        if self.series.is_empty() {
            self.series.push(Vec::new());
        }
        self.series.last_mut()?.push(Experiment {
            target: (percent > 0).then_some(target),
            percent,
            real_ns: (virtual_ns + removed_ns) as u64,
            inserted_ns: removed_ns as u64,
            removed_ns: removed_ns as u64,
            ..Experiment::default()
        });
        (self.is_open, self.records, self.experiments) =
            (true, (0, self.records.0.max(self.records.1)), self.experiments + 1);
        Some(())
    }

    fn visits(&mut self, record: &Record, visits: f64, in_flight: Option<f64>) -> Option<()> {
        let experiment = self.series.last_mut().filter(|_| self.is_open)?.last_mut()?;
        let (index, _) = self.points.insert_full((record.text("name")?.into(), in_flight.is_some()));
        self.records.0 += 1;
        let in_flight_ns = in_flight.unwrap_or(0.0) * experiment.real_ns.saturating_sub(experiment.inserted_ns) as f64;
        for (per_point, number) in [(&mut experiment.visits, visits), (&mut experiment.in_flight_ns, in_flight_ns)] {
            per_point.resize(per_point.len().max(index + 1), 0);
            per_point[index] = number as u64;
        }
        Some(())
    }

    fn finish(mut self) -> Causal {
        self.close(false);
        // An experiment that was cut off before its points would look like one without progress.
        self.series.iter_mut().for_each(|series| series.retain(|experiment| !experiment.visits.is_empty()));
        // Visits are known only during experiments, so presence is scaled to those.
        let measured_ns: f64 = self.series.iter().flatten().map(|experiment| experiment.real_ns as f64).sum();
        let target = |(name, presence): (String, Presence)| {
            // A run that was killed wrote no totals.
            let has_totals = self.runtime_ns > 0.0 && presence.overall > 0.0;
            let (samples, during_ns) = if has_totals { (presence.overall, self.runtime_ns) } else { presence.selected };
            let present_ns = (samples * COZ_SAMPLE_NS * measured_ns / during_ns.max(1.0)) as u64;
            let (kind, samples) = (TargetKind::Line, samples as u64);
            Target { kind, name, function: None, symbol: None, source: None, cpu_ns: present_ns, present_ns, samples }
        };
        let mut totals = vec![0u64; self.points.len()];
        for experiment in self.series.iter().flatten() {
            totals
                .iter_mut()
                .zip(&experiment.visits)
                .for_each(|(total, &visits)| *total = total.saturating_add(visits));
        }
        let point = |((name, timed), visits)| Point {
            name,
            kind: if timed { PointKind::End } else { PointKind::Throughput },
            visits,
            timed,
        };
        Causal {
            points: self.points.into_iter().zip(totals).map(point).collect(),
            targets: self.lines.into_iter().map(target).collect(),
            series: self.series,
            ..Causal::default()
        }
    }
}
