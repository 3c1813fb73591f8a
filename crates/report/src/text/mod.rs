//! Reports for a terminal.

pub mod style;

use profile::Profile;
use style::plain;

/// How much to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// What closes a recording: the answer, in a few lines.
    Summary,
    /// Everything.
    Full,
}

/// Every section that `profile` holds.
pub fn render(profile: &Profile, detail: Detail) -> String {
    let mut sections: Vec<String> = crate::documents(profile, detail).iter().map(|section| section.text()).collect();
    if !profile.notes.is_empty() {
        sections.push(profile.notes.iter().map(|note| format!("Note: {}\n", plain(note))).collect());
    }
    sections.join("\n")
}
