//! Turns a profile into something to read. Nothing here measures.

pub mod json;
pub mod text;
