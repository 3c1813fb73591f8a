//! Turns a profile into something to read. Nothing here measures.

pub mod advice;
mod calls;
mod causal;
mod compare;
pub mod diff;
mod document;
pub mod html;
pub mod json;
pub mod markdown;
mod paths;
mod stacks;
pub mod text;
mod work;

use document::Document;
use profile::Profile;
use text::Detail;

/// Every section that `profile` holds, for the terminal or Markdown.
fn documents(profile: &Profile, detail: Detail) -> Vec<Document> {
    let sections = [
        (detail == Detail::Full).then(|| advice::document(profile)).flatten(),
        profile.causal.as_ref().map(|causal| causal::document(causal, &profile.runs, detail)),
        profile.calls.as_ref().map(|calls| calls::document(calls, detail)),
        profile.work.as_ref().map(|work| work::document(work, detail)),
        (detail == Detail::Full && !profile.stacks.is_empty()).then(|| stacks::document(&profile.stacks)),
        profile.paths.as_ref().map(|paths| paths::document(paths, detail)),
        (!profile.compare.is_empty()).then(|| compare::document(&profile.compare, detail)),
    ];
    sections.into_iter().flatten().collect()
}
