//! How long a profiler without flags takes to name the best line and its gain.

use crate::coz::{self, Coz};
use crate::subject::{Subject, predicted};
use std::time::{Duration, Instant};

/// The times after which a profiler is asked. It has the answer at the first of two in a row at which it is right.
const SECONDS: [f64; 6] = [0.5, 1.0, 2.5, 5.0, 10.0, 20.0];
/// How many points a right answer may be off.
const TOLERANCE: f64 = 3.0;

/// Whether `line` is about as good as the best, and really gains about so much.
fn is_right(subject: &Subject, line: &str, gain: f64) -> bool {
    let is = |known: &String| line.rsplit('/').next() == Some(known);
    let twin = subject.twin.iter().map(|line| (line, subject.truths[0].gain));
    let mut known = subject.truths.iter().map(|truth| (&truth.line, truth.gain)).chain(twin);
    let best = subject.truths[0].gain.max(subject.truths[1].gain);
    known.any(|(line, truth)| is(line) && best - truth <= TOLERANCE && (gain - truth).abs() <= TOLERANCE)
}

/// `ask` gives the best line and its gain after so many seconds.
fn first_right(subject: &Subject, mut ask: impl FnMut(f64) -> Option<(String, f64)>) -> String {
    let mut right_since = None;
    for seconds in SECONDS {
        let right = ask(seconds).is_some_and(|(line, gain)| is_right(subject, &line, gain));
        match right_since {
            Some(since) if right => return format!("{since} s"),
            _ => right_since = right.then_some(seconds),
        }
    }
    format!("over {} s", SECONDS[SECONDS.len() - 2])
}

/// Each time is a run of its own.
pub fn by_whyprof(subject: &Subject) -> String {
    first_right(subject, |seconds| {
        let best = subject.whyprof("", seconds).into_iter().find(|target| target["kind"] == "line")?;
        Some((best["name"].as_str()?.into(), predicted(&best)?[0]))
    })
}

/// Coz writes each experiment as it ends, so one run serves for all times.
pub fn by_coz(subject: &Subject) -> String {
    let (coz, began) = (Coz::start(subject, &[], SECONDS[SECONDS.len() - 1]), Instant::now());
    let answer = first_right(subject, |seconds| {
        std::thread::sleep(Duration::from_secs_f64(seconds).saturating_sub(began.elapsed()));
        coz::best(&coz.profile())
    });
    coz.finish();
    answer
}
