//! The progress bar.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::time::{Duration, Instant};

const STEPS: u64 = 1000;
/// Drawing wakes the terminal, which competes with the program, so it is done seldom.
const REDRAW: Duration = Duration::from_millis(200);

/// A bar on stderr, if that is a terminal. It has no thread of its own, and is wiped when dropped.
pub struct Bar {
    bar: ProgressBar,
    drawn: Option<Instant>,
}

impl Bar {
    /// A bar that is not `wanted` shows nothing, for when the program writes to the terminal.
    pub fn new(wanted: bool) -> Self {
        Self::styled(wanted, "{bar:20} {elapsed:>3} {wide_msg}")
    }

    /// For work whose end is not known. It is short, since the program shares the terminal.
    pub fn endless() -> Self {
        Self::styled(true, "whyprof {elapsed}: {msg} ")
    }

    fn styled(wanted: bool, template: &str) -> Self {
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = if wanted { ProgressBar::new(STEPS) } else { ProgressBar::hidden() };
        Self { bar: bar.with_style(style).with_finish(ProgressFinish::AndClear), drawn: None }
    }

    /// Shows that this `fraction` of the work is done, if the last drawing is old enough.
    pub fn show(&mut self, fraction: f64, message: impl FnOnce() -> String) {
        if self.drawn.is_none_or(|drawn| drawn.elapsed() >= REDRAW) {
            self.bar.set_position((fraction * STEPS as f64) as u64);
            self.bar.set_message(report::text::style::plain(&message()));
            self.drawn = Some(Instant::now());
        }
    }
}
