//! What moved between two profiles. Each section is reduced to named amounts, which are then set side by side.

mod sections;

use crate::Profile;
use indexmap::IndexMap;
use serde::Serialize;

/// Two profiles side by side.
#[derive(Debug, Default, Serialize)]
pub struct Diff {
    /// One for each measure that both hold.
    pub tables: Vec<Table>,
    /// What could not be compared, in words for the user.
    pub notes: Vec<String>,
}

/// One measure in both profiles.
#[derive(Debug, Serialize)]
pub struct Table {
    /// The same in every release.
    pub key: &'static str,
    /// For a reader.
    pub title: &'static str,
    /// Of the amounts.
    pub unit: Unit,
    /// The sums of the amounts before and after, if they are parts of a whole.
    pub totals: Option<[f64; 2]>,
    /// The sum over the rows of the lesser of the two shares: 1 for equal shapes, 0 for nothing in common.
    pub overlap: Option<f64>,
    /// Those that moved most first.
    pub rows: Vec<Row>,
}

/// What an amount is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Unit {
    Count,
    Nanoseconds,
    Share,
}

/// One thing, in either profile or both.
#[derive(Debug, Serialize)]
pub struct Row {
    /// For a reader.
    pub name: String,
    /// Absent if that profile does not have it.
    pub before: Option<Amount>,
    /// Likewise.
    pub after: Option<Amount>,
}

/// A measured amount.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Amount {
    /// In the table's unit.
    pub value: f64,
    /// Its 95% interval, where the profile gives one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<[f64; 2]>,
}

/// An amount under the key by which it is matched, which may say more than its name.
struct Item {
    key: String,
    name: String,
    amount: Amount,
}

/// How one table is made.
struct Measure {
    key: &'static str,
    title: &'static str,
    unit: Unit,
    /// Whether the amounts are parts of a whole.
    adds_up: bool,
    /// The items of the first profile. The second is the one that it is set against.
    items: fn(&Profile, &Profile) -> Vec<Item>,
}

impl Diff {
    /// Sets `after` against `before`.
    pub fn new(before: &Profile, after: &Profile) -> Self {
        let mut diff = Self::default();
        for measure in sections::MEASURES {
            let sides = [(measure.items)(before, after), (measure.items)(after, before)];
            match sides.each_ref().map(Vec::is_empty) {
                [true, true] => {}
                [false, false] => diff.tables.push(Table::new(measure, sides)),
                [is_new, _] => {
                    let side = if is_new { "later" } else { "earlier" };
                    diff.notes.push(format!("Only the {side} profile has this: {}.", measure.title));
                }
            }
        }
        diff.notes.extend(sections::caveats(before, after));
        diff
    }
}

impl Table {
    fn new(measure: &Measure, sides: [Vec<Item>; 2]) -> Self {
        let totals = sides.each_ref().map(|items| items.iter().map(|item| item.amount.value).sum::<f64>());
        let mut rows = IndexMap::<String, Row>::new();
        for (is_after, items) in [false, true].into_iter().zip(sides) {
            for Item { key, name, amount } in items {
                let row = rows.entry(key).or_insert(Row { name, before: None, after: None });
                let side = if is_after { &mut row.after } else { &mut row.before };
                *side = Some(side.map_or(amount, |it| Amount { value: it.value + amount.value, interval: None }));
            }
        }
        let Measure { key, title, unit, adds_up, .. } = *measure;
        let mut table = Self { key, title, unit, totals: adds_up.then_some(totals), overlap: None, rows: Vec::new() };
        let mut rows: Vec<Row> = rows.into_values().collect();
        let moved = |row: &Row| {
            let [before, after] = table.shares(row).unwrap_or(row.values());
            (after - before).abs()
        };
        rows.sort_by(|one, other| moved(other).total_cmp(&moved(one)));
        let common: Option<f64> = rows.iter().map(|row| table.shares(row).map(|[one, other]| one.min(other))).sum();
        (table.overlap, table.rows) = (common.map(|it| it.min(1.0)), rows);
        table
    }

    /// The row's part of each total.
    pub fn shares(&self, row: &Row) -> Option<[f64; 2]> {
        let (totals, values) = (self.totals?, row.values());
        Some([0, 1].map(|side| values[side] / totals[side].max(f64::MIN_POSITIVE)))
    }
}

impl Row {
    /// Before and after, with zero for what is absent.
    pub fn values(&self) -> [f64; 2] {
        [self.before, self.after].map(|side| side.unwrap_or_default().value)
    }
}
