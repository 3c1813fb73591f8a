//! Runs Coz, and reads its answers.

use crate::subject::Subject;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

/// Coz at work on a subject.
pub struct Coz {
    child: Child,
    output: PathBuf,
}

impl Coz {
    pub fn start(subject: &Subject, flags: &[&str], seconds: f64) -> Self {
        let output = subject.desk.folder.path().join("profile.coz");
        let _ = std::fs::remove_file(&output);
        let mut coz = Command::new("coz");
        coz.arg("run").args(flags).arg("-o").arg(&output).arg("---").arg(&subject.program);
        coz.envs(subject.scenario.environment.iter().copied()).env("SECS", seconds.to_string());
        Self { child: coz.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(), output }
    }

    /// What it has written so far.
    pub fn profile(&self) -> String {
        std::fs::read_to_string(&self.output).unwrap_or_default()
    }

    /// Waits for the run to end, and returns the whole profile.
    pub fn finish(mut self) -> String {
        self.child.wait().unwrap();
        self.profile()
    }
}

fn fields<'a>(records: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    records.split_whitespace().filter_map(move |field| field.strip_prefix(key))
}

/// The time per visit, or the latency, over all the experiments in `records`.
fn period(records: &str) -> f64 {
    let sum = |key| fields(records, key).filter_map(|value| value.parse::<f64>().ok()).sum::<f64>();
    match sum("arrivals=") {
        0.0 => sum("duration=") / sum("delta="),
        arrivals => sum("difference=") / records.matches("latency-point").count() as f64 * sum("duration=") / arrivals,
    }
}

/// The percent that halving `line` gains. Coz runs no baselines with a fixed speed-up, so it gets a run for them on top.
/// A figure beyond 100% either way is no answer.
pub fn predicted(subject: &Subject, line: &str, seconds: f64) -> Option<f64> {
    const BASELINE_SECONDS: f64 = 1.5;
    let period = |percent, seconds| {
        period(&Coz::start(subject, &["--fixed-line", line, "--fixed-speedup", percent], seconds).finish())
    };
    Some(100.0 * (1.0 - period("50", seconds) / period("0", BASELINE_SECONDS))).filter(|gain| gain.abs() <= 100.0)
}

/// The line whose curve is highest at a speed-up of 50%, and the percent that it gains there. All lines share their
/// baselines, and a curve is drawn straight through its gaps.
pub fn best(profile: &str) -> Option<(String, f64)> {
    let (mut baselines, mut lines) = (String::new(), BTreeMap::<&str, BTreeMap<u32, String>>::new());
    for records in profile.split("experiment\t").skip(1) {
        let line = fields(records, "selected=").next()?;
        match (fields(records, "speedup=").next()?.parse::<f64>().ok()? * 100.0).round() as u32 {
            0 => baselines += records,
            percent => *lines.entry(line).or_default().entry(percent).or_default() += records,
        }
    }
    let gain = |curve: &BTreeMap<u32, String>| {
        let point = |(&percent, records): (&u32, &String)| {
            (f64::from(percent), 100.0 * (1.0 - period(records) / period(&baselines)))
        };
        let (below, above) = (curve.range(..50).next_back().map(point), curve.range(50..).next().map(point));
        let (from, to) = match (below, above) {
            (Some(below), Some(above)) => (below, above),
            _ => ((0.0, 0.0), below.or(above)?),
        };
        Some(from.1 + (to.1 - from.1) * (50.0 - from.0) / (to.0 - from.0)).filter(|gain| gain.is_finite())
    };
    let gains = lines.iter().filter_map(|(line, curve)| Some((line.to_string(), gain(curve)?)));
    gains.max_by(|one, other| one.1.total_cmp(&other.1))
}
