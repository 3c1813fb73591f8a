//! A report section that is written once, for both the terminal and Markdown.

use crate::markdown::escape;
use crate::text::style::{self, plain};
use serde::Serialize;

/// Whether something is good or bad news. Markdown marks those green and red.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Tone {
    Good,
    Bad,
    Neutral,
}

#[derive(Serialize)]
enum Part {
    Heading(String),
    Line(Tone, String),
    Table(Vec<String>, Vec<(Tone, Vec<String>)>),
}

/// Headings, lines and tables. All their text is taken literally.
#[derive(Default, Serialize)]
pub struct Document(Vec<Part>);

impl Document {
    pub fn heading(&mut self, text: String) {
        self.0.push(Part::Heading(text));
    }

    pub fn line(&mut self, tone: Tone, text: String) {
        self.0.push(Part::Line(tone, text));
    }

    /// The `headings` are as for [`style::table`]. A row's tone marks its last cell. Empty columns are left out.
    pub fn table(&mut self, headings: &[&str], mut rows: Vec<(Tone, Vec<String>)>) {
        let mut headings: Vec<String> = headings.iter().map(|&heading| heading.into()).collect();
        for column in (0..headings.len()).rev() {
            if rows.iter().all(|(_, cells)| cells[column].is_empty()) {
                headings.remove(column);
                rows.iter_mut().for_each(|(_, cells)| drop(cells.remove(column)));
            }
        }
        self.0.extend((!headings.is_empty()).then_some(Part::Table(headings, rows)));
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        for (number, part) in self.0.iter().enumerate() {
            if number > 0 && !matches!((&self.0[number - 1], part), (Part::Line(..), Part::Line(..))) {
                text.push('\n');
            }
            text += &match part {
                Part::Heading(words) | Part::Line(_, words) => plain(words) + "\n",
                Part::Table(headings, rows) => {
                    let headings: Vec<String> = headings.iter().map(|heading| plain(heading)).collect();
                    let headings: Vec<&str> = headings.iter().map(String::as_str).collect();
                    style::table(&headings, rows.iter().map(|(_, cells)| cells.clone()))
                }
            };
        }
        text
    }

    pub fn markdown(&self) -> String {
        let marked = |tone, words: &str| match tone {
            Tone::Good => format!("🟢 **{}**", escape(words)),
            Tone::Bad => format!("🔴 **{}**", escape(words)),
            Tone::Neutral => escape(words),
        };
        let row = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let parts = self.0.iter().map(|part| match part {
            Part::Heading(words) => format!("### {}\n", escape(words)),
            Part::Line(tone, words) => marked(*tone, words.trim_start()) + "\n",
            Part::Table(headings, rows) => {
                let mut table = row(headings.iter().map(|heading| escape(heading.trim_start_matches('>'))).collect());
                table +=
                    &row(headings.iter().map(|it| if it.starts_with('>') { "--:" } else { "---" }.into()).collect());
                for (tone, cells) in rows {
                    let tone_of = |column| if column + 1 == cells.len() { *tone } else { Tone::Neutral };
                    table +=
                        &row(cells.iter().enumerate().map(|(column, cell)| marked(tone_of(column), cell)).collect());
                }
                table
            }
        });
        parts.collect::<Vec<_>>().join("\n")
    }
}
