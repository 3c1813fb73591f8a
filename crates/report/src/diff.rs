//! Two profiles side by side.

use crate::document::{Document, Tone};
use crate::text::style::{duration, percent, shortened};
use profile::diff::{Amount, Diff, Row, Table, Unit};

const ROWS: usize = 12;
const NAME_WIDTH: usize = 100;

/// For a terminal.
pub fn text(diff: &Diff) -> String {
    document(diff).text()
}

/// For a pull request.
pub fn markdown(diff: &Diff) -> String {
    document(diff).markdown()
}

/// Every row. `docs/export.md` describes the fields.
pub fn json(diff: &Diff) -> String {
    serde_json::to_string(diff).expect("it has no maps") + "\n"
}

fn document(diff: &Diff) -> Document {
    let mut document = Document::default();
    for table in &diff.tables {
        document.heading(match table.overlap.zip(table.totals) {
            Some((overlap, totals)) => {
                let [before, after] = totals.map(|total| value(table.unit, total));
                format!("{}: {} overlap; {before} before, {after} after", table.title, percent(overlap))
            }
            None => table.title.into(),
        });
        let moved: Vec<_> = table.rows.iter().filter(|row| row.values()[0] != row.values()[1]).collect();
        let rows = moved.iter().take(ROWS).map(|row| (Tone::Neutral, cells(table, row)));
        document.table(&[">Before", ">After", ">Change", ">Share", "What"], rows.collect());
        match moved.len() {
            0 => document.line(Tone::Neutral, "Nothing moved.".into()),
            1..=ROWS => {}
            all => document.line(Tone::Neutral, format!("{} more moved less. --format json lists all.", all - ROWS)),
        }
    }
    let timed = diff.tables.iter().any(|table| table.unit == Unit::Nanoseconds);
    let drift = "Times from separate runs move with the machine. `whyprof compare` tells whether a change helped.";
    for note in diff.notes.iter().map(String::as_str).chain(timed.then_some(drift)) {
        document.line(Tone::Neutral, format!("Note: {note}"));
    }
    document
}

fn cells(table: &Table, row: &Row) -> Vec<String> {
    let shown = |amount: Option<Amount>| match amount {
        None => "-".into(),
        Some(Amount { value: it, interval: None }) => value(table.unit, it),
        Some(Amount { value: it, interval: Some([low, high]) }) => {
            let [it, low, high] = [it, low, high].map(|it| value(table.unit, it));
            format!("{it} ({low} to {high})")
        }
    };
    let change = match (row.before, row.after) {
        (None, _) => "new".into(),
        (_, None) => "gone".into(),
        (Some(before), Some(after)) => match before.interval.zip(after.interval) {
            Some((one, other)) if one[0] <= other[1] && other[0] <= one[1] => "intervals overlap".into(),
            _ if table.unit == Unit::Share => format!("{:+.1} points", (after.value - before.value) * 100.0),
            _ => format!("{:+.1}%", (after.value / before.value - 1.0) * 100.0),
        },
    };
    let share = table.shares(row).map(|[before, after]| format!("{} → {}", percent(before), percent(after)));
    vec![shown(row.before), shown(row.after), change, share.unwrap_or_default(), shortened(&row.name, NAME_WIDTH)]
}

fn value(unit: Unit, value: f64) -> String {
    match unit {
        Unit::Count => format!("{value:.0}"),
        Unit::Nanoseconds => duration(value),
        Unit::Share => percent(value),
    }
}
