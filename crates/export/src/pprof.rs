//! pprof's `profile.proto`, gzipped. The messages here hold only the fields that are written.

use crate::samples::Samples;
use crate::{Error, Export, Format, Request, word};
use flate2::{Compression, read::GzEncoder};
use indexmap::IndexSet;
use prost::Message;
use std::hash::Hash;
use std::io::Read;

pub const FORMAT: Format = Format { name: "pprof", purpose: "Stacks for pprof, Pyroscope and Parca", make };

fn make(request: &Request) -> Result<Export, Error> {
    let samples = Samples::of(request)?;
    let (mut frames, mut functions, mut modules) = (IndexSet::new(), IndexSet::new(), IndexSet::new());
    let mut strings = IndexSet::from([""]);
    let mut string = |text| strings.insert_full(text).0 as u64;
    let mut profile = Profile::default();
    for (stack, values) in &samples.stacks {
        let locations = stack.iter().rev().map(|&frame| id(&mut frames, frame)).collect();
        profile.samples.push(Sample { locations, values: values.iter().map(|&it| it.min(i64::MAX as u64)).collect() });
    }
    for (frame, location) in frames.iter().zip(1..) {
        let line = Line { function: id(&mut functions, (frame.function, frame.file)), line: frame.line.into() };
        profile.locations.push(Location { id: location, mapping: id(&mut modules, frame.module), line: Some(line) });
    }
    for (&(name, file), id) in functions.iter().zip(1..) {
        profile.functions.push(Function { id, name: string(name), file: string(file) });
    }
    for (&module, id) in modules.iter().zip(1..) {
        profile.mappings.push(Mapping { id, file: string(module), has_functions: true });
    }
    for &(name, unit) in samples.measures {
        profile.measures.push(Measure { name: string(name), unit: string(unit) });
    }
    profile.default_measure = string(samples.measures[0].0);
    // The runs do not say which mode each was for.
    let whole = request.profile;
    let modes = [!whole.stacks.is_empty(), whole.calls.is_some(), whole.paths.is_some(), whole.work.is_some()];
    if modes.into_iter().filter(|&has| has).count() == 1 {
        profile.duration_ns = whole.runs.iter().map(|run| run.wall_ns).fold(0, u64::saturating_add);
    }
    profile.strings = strings.into_iter().map(report::text::style::plain).collect();

    let mut bytes = Vec::new();
    GzEncoder::new(&profile.encode_to_vec()[..], Compression::fast()).read_to_end(&mut bytes).expect("it is in memory");
    Ok(Export { bytes, commands: vec![format!("pprof -http=: {}", word(request.output))], ..Export::default() })
}

/// Ids count from 1.
fn id<T: Hash + Eq>(table: &mut IndexSet<T>, item: T) -> u64 {
    table.insert_full(item).0 as u64 + 1
}

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    measures: Vec<Measure>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(uint64, tag = "10")]
    duration_ns: u64,
    #[prost(uint64, tag = "14")]
    default_measure: u64,
}

#[derive(Message)]
struct Measure {
    #[prost(uint64, tag = "1")]
    name: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(uint64, repeated, tag = "2")]
    values: Vec<u64>,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "5")]
    file: u64,
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping: u64,
    #[prost(message, tag = "4")]
    line: Option<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
    #[prost(uint64, tag = "2")]
    line: u64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
    #[prost(uint64, tag = "4")]
    file: u64,
}
