//! Progress on a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use report::text::style::plain;
use std::time::{Duration, Instant};

const STEPS: u64 = 1000;
/// Drawing wakes the terminal, which competes with the program, so it is done seldom.
const REDRAW: Duration = Duration::from_millis(200);
const FIRST_LINE: Duration = Duration::from_secs(1);
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

/// Shows progress on stderr, if that is a terminal. It has no thread of its own.
pub struct Bar {
    /// It is wiped when dropped.
    bar: Option<ProgressBar>,
    started: Instant,
    due: Duration,
}

impl Bar {
    /// A bar that is not `wanted` shows nothing, for when the program writes to the terminal.
    pub fn new(wanted: bool) -> Self {
        let style = ProgressStyle::with_template("{bar:20} {elapsed:>3} {wide_msg}").expect("the template is valid");
        let bar = if wanted { ProgressBar::new(STEPS) } else { ProgressBar::hidden() };
        let bar = Some(bar.with_style(style).with_finish(ProgressFinish::AndClear));
        Self { bar, started: Instant::now(), due: Duration::ZERO }
    }

    /// For a program that shares the terminal. Redrawing would wipe its prompts and unfinished lines, so this only
    /// adds lines, ever more seldom.
    pub fn endless() -> Self {
        Self { bar: None, started: Instant::now(), due: FIRST_LINE }
    }

    /// Shows that this `fraction` of the work is done, if the last drawing is old enough.
    pub fn show(&mut self, fraction: f64, message: impl FnOnce() -> String) {
        let elapsed = self.started.elapsed();
        if elapsed < self.due {
            return;
        }
        self.due = elapsed + if self.bar.is_some() { REDRAW } else { elapsed.min(LONGEST_SILENCE) };
        match &self.bar {
            _ if !record::terminal_is_free() => {}
            Some(bar) => {
                bar.set_position((fraction * STEPS as f64) as u64);
                bar.set_message(plain(&message()));
            }
            None => crate::output::tell(&format!("whyprof {}s: {}\n", elapsed.as_secs(), plain(&message()))),
        }
    }
}
