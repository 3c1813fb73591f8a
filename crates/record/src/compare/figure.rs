//! A number that the command prints.

use anyhow::{Result, ensure};
use regex::bytes::{Regex, RegexBuilder};
use std::str::FromStr;

/// Output is searched, and let go, in pieces of this size.
const PIECE_BYTES: usize = 1 << 20;

/// A regular expression whose one group, or else whole match, is a number. The last match counts.
#[derive(Clone, Debug)]
pub struct Figure(Regex);

impl FromStr for Figure {
    type Err = anyhow::Error;

    fn from_str(pattern: &str) -> Result<Self> {
        let regex = RegexBuilder::new(pattern).multi_line(true).crlf(true).build()?;
        ensure!(regex.captures_len() <= 2, "the pattern has several groups. Write all but the number's as (?:...)");
        Ok(Self(regex))
    }
}

impl Figure {
    pub(super) fn pattern(&self) -> &str {
        self.0.as_str()
    }

    pub(super) fn search(&self) -> Search<'_> {
        Search { regex: &self.0, unread: Vec::new(), last: None }
    }
}

/// Looks for the figure in the output of one run, in bounded memory.
pub(super) struct Search<'a> {
    regex: &'a Regex,
    unread: Vec<u8>,
    last: Option<Vec<u8>>,
}

impl Search<'_> {
    pub fn feed(&mut self, output: &[u8]) {
        self.unread.extend_from_slice(output);
        if self.unread.len() > PIECE_BYTES {
            self.read(self.unread.iter().rposition(|&byte| byte == b'\n').map_or(self.unread.len(), |end| end + 1));
        }
    }

    fn read(&mut self, length: usize) {
        if let Some(groups) = self.regex.captures_iter(&self.unread[..length]).last() {
            self.last = groups.get(groups.len() - 1).map(|number| number.as_bytes().to_vec());
        }
        self.unread.drain(..length);
    }

    /// The figure, if there was one. A match that is not a number is a mistake in the pattern.
    pub fn finish(mut self) -> Result<Option<f64>> {
        self.read(self.unread.len());
        let Some(text) = self.last else { return Ok(None) };
        let text = String::from_utf8_lossy(&text);
        // With a point, or several commas, commas can only be between thousands.
        let grouped = text.split_once('.').map_or(text.matches(',').count() > 1, |(_, after)| !after.contains(','));
        let number = if grouped { text.replace(',', "") } else { text.to_string() }.trim().parse::<f64>();
        ensure!(
            number.is_ok(),
            "--figure picked \"{text:.60}\", which is not a plain number{}",
            match text.contains(',') {
                true => ": its comma may mark thousands or decimals. Run whyprof with LC_ALL=C, or pick another figure",
                false => ". Put a group around the number alone, as in 'took ([0-9.]+) ms'",
            }
        );
        Ok(number.ok().filter(|number| number.is_finite()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pick(pattern: &str, output: &str) -> Result<Option<f64>> {
        let figure: Figure = pattern.parse()?;
        let mut search = figure.search();
        output.as_bytes().chunks(4099).for_each(|piece| search.feed(piece));
        search.finish()
    }

    #[test]
    fn the_last_match_counts_however_much_follows() {
        let output = format!("ops: 1\r\nops: 2.5e3\r\n{}", "chatter\n".repeat(PIECE_BYTES / 2));
        assert_eq!(pick(r"^ops: (\S+)$", &output).unwrap(), Some(2500.0));
        assert_eq!(pick(r"\d+", "a 7 b 8").unwrap(), Some(8.0));
        assert_eq!(pick(r"ops: (\S+)", "nothing").unwrap(), None);
        assert_eq!(pick(r"ops: (\S+)", "ops: NaN").unwrap(), None);
    }

    #[test]
    fn commas_are_read_only_where_they_are_unambiguous() {
        assert_eq!(pick(r"\S+", "1,234.5").unwrap(), Some(1234.5));
        assert_eq!(pick(r"\S+", "1,234,567").unwrap(), Some(1_234_567.0));
        for unclear in ["1,234", "1.234,5", "fast"] {
            assert!(pick(r"\S+", unclear).unwrap_err().to_string().contains(unclear));
        }
    }
}
