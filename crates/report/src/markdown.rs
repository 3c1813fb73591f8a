//! Reports for a pull request, in GitHub's Markdown.

use crate::text::{Detail, style::plain};
use profile::Profile;

/// Every section that `profile` holds.
pub fn render(profile: &Profile) -> String {
    let stacks = (!profile.stacks.is_empty()).then(|| crate::stacks::document(&profile.stacks));
    let summaries = crate::documents(profile, Detail::Summary);
    let documents: Vec<_> = crate::advice::document(profile).into_iter().chain(summaries).chain(stacks).collect();
    let mut sections: Vec<String> = documents.iter().map(|section| section.markdown()).collect();
    sections.extend((!profile.compare.is_empty()).then(|| crate::compare::folded(&profile.compare)));
    sections.extend(profile.notes.iter().map(|note| format!("Note: {}\n", escape(note))));
    sections.join("\n")
}

/// `text` with nothing in it that would be markup within a line, a link, or a mention of somebody.
pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in plain(text).chars() {
        if "\\`*_[]<>|&~$#".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
        if character == '@' {
            escaped.push_str("&#8203;");
        }
    }
    escaped.replace("://", "\\://")
}
