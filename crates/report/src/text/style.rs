//! How words, numbers and tables look in a terminal.

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table};

const PADDING: u16 = 2;
/// Text is not wrapped more narrowly than this.
const LEAST_TEXT: u16 = 16;

/// `text` with whatever would steer a terminal, or reorder a line, spelled out as an escape.
pub fn plain(text: &str) -> String {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().fold(String::new(), |mut shown, c| {
        if steers(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
        shown
    })
}

/// A duration with three significant digits and its unit.
pub fn duration(ns: f64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    scaled(ns, &units, "ns")
}

/// An amount of memory with three significant digits and its unit.
pub fn bytes(bytes: f64) -> String {
    scaled(bytes, &[(30.0, "GiB"), (20.0, "MiB"), (10.0, "KiB")].map(|(bits, unit)| (f64::exp2(bits), unit)), "B")
}

/// `amount` in the first of `units` that it fills.
fn scaled(amount: f64, units: &[(f64, &str)], smallest: &str) -> String {
    let (scale, unit) = units.iter().copied().find(|(scale, _)| amount.abs() >= *scale).unwrap_or((1.0, smallest));
    let value = amount / scale;
    let decimals = [100.0, 10.0].iter().filter(|&&bound| value.abs() < bound).count();
    format!("{value:.decimals$} {unit}")
}

/// A share as a percentage with one decimal.
pub fn percent(share: f64) -> String {
    // Adding zero turns a negative zero, which rounding can leave, into zero.
    format!("{:.1}%", (share * 1000.0).round() / 10.0 + 0.0)
}

/// `text`, cut to `width` characters and an ellipsis if it is longer.
pub fn shortened(text: &str, width: usize) -> String {
    text.char_indices().nth(width).map_or(text.into(), |(at, _)| format!("{}…", &text[..at]))
}

/// A count with its thousands set apart.
pub fn number(count: f64) -> String {
    let digits = format!("{count:.0}");
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `bytes` as one word of a shell command, which is [`plain`] too.
fn word(bytes: &[u8]) -> String {
    let text = str::from_utf8(bytes).ok().filter(|text| plain(text) == *text);
    text.and_then(|text| shlex::try_quote(text).ok()).map_or_else(|| format!("$'{}'", bytes.escape_ascii()), Into::into)
}

/// `words` as a line that a shell splits back into them.
pub fn command_line<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    words.into_iter().map(|text| word(text.as_bytes())).collect::<Vec<_>>().join(" ")
}

/// The command of the last of `runs`, to be typed again.
pub(crate) fn last_command(runs: &[profile::Run]) -> Option<String> {
    runs.last().map(|run| command_line(run.command.iter().map(String::as_str)))
}

/// `path` as one word of a shell command, whatever bytes it holds, and never as a flag.
pub fn path_word(path: &std::path::Path) -> String {
    let bytes = path.as_os_str().as_encoded_bytes();
    let bytes = bytes.strip_prefix(b"./").filter(|rest| !matches!(rest, [] | [b'-' | b'/', ..])).unwrap_or(bytes);
    format!("{}{}", if bytes.starts_with(b"-") { "./" } else { "" }, word(bytes))
}

/// A borderless table. A heading that starts with `>` marks a column that is aligned to the right.
/// The cells are made [`plain`], and their text wraps to fit a terminal. Columns that do not fit even so follow in
/// further tables, each with the first column again.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows: Vec<Vec<String>> = rows.into_iter().map(|row| row.iter().map(|cell| plain(cell)).collect()).collect();
    let whole = columns_of(headings, &rows, &Vec::from_iter(0..headings.len()));
    let Some(room) = whole.width() else { return whole.trim_fmt() + "\n" };
    let widths = headings.iter().zip(whole.column_max_content_widths());
    let least = widths.map(|(it, width)| PADDING + if it.starts_with('>') { width } else { width.min(LEAST_TEXT) });
    let least: Vec<u16> = least.collect();
    let mut parts = vec![vec![0]];
    for column in 1..headings.len() {
        let fits = |part: &[usize]| part.iter().chain([&column]).map(|&it| least[it]).sum::<u16>() <= room;
        match parts.last_mut().filter(|part| part.len() == 1 || fits(part)) {
            Some(part) => part.push(column),
            None => parts.push(vec![0, column]),
        }
    }
    parts.iter().map(|part| columns_of(headings, &rows, part).trim_fmt() + "\n").collect::<Vec<_>>().join("\n")
}

fn columns_of(headings: &[&str], rows: &[Vec<String>], columns: &[usize]) -> Table {
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    table.set_content_arrangement(ContentArrangement::Dynamic);
    table.set_header(columns.iter().map(|&at| headings[at].trim_start_matches('>')));
    table.add_rows(rows.iter().map(|row| columns.iter().filter_map(|&at| row.get(at))));
    for (column, &at) in table.column_iter_mut().zip(columns) {
        column.set_padding((PADDING, 0));
        if headings[at].starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
            column.set_constraint(ColumnConstraint::ContentWidth);
        }
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_stay_text() {
        assert_eq!(plain("a\x1b[2J\n\u{202e}é"), "a\\u{1b}[2J\\n\\u{202e}é");
        assert_eq!(table(&["name", ">n"], [vec!["\x07".into(), "12".into()]]), "  name    n\n  \\u{7}  12\n");
    }

    #[test]
    fn a_command_line_is_plain_and_means_the_same() {
        assert_eq!(command_line(["sh", "-c", "a b", "it's\n"]), r"sh -c 'a b' $'it\'s\n'");
    }

    #[test]
    fn durations_keep_three_digits() {
        assert_eq!([0.5, 1234.0, 45.67e6, 321e9].map(duration), ["0.50 ns", "1.23 µs", "45.7 ms", "321 s"]);
    }
}
