//! Turns a profile into something to read. Nothing here measures.

mod compare;
mod document;
pub mod json;
pub mod markdown;
pub mod text;
