//! Folded stacks: a line for each, with its frames between semicolons and then its weight.

use crate::samples::Samples;
use crate::{Error, Export, Format, Request, word};
use report::text::style::plain;
use std::collections::BTreeMap;

pub const FORMAT: Format = Format { name: "folded", purpose: "Folded stacks for flame graphs", make };

fn make(request: &Request) -> Result<Export, Error> {
    let samples = Samples::of(request)?;
    let mut lines = BTreeMap::<String, u128>::new();
    for (frames, values) in samples.stacks.iter().filter(|(frames, values)| !frames.is_empty() && values[0] > 0) {
        // The format has no escapes, and Rust's array types hold semicolons.
        let names: Vec<_> = frames.iter().map(|frame| plain(frame.function).replace(';', ",")).collect();
        *lines.entry(names.join(";")).or_default() += u128::from(values[0]);
    }
    let text: String = lines.iter().map(|(stack, weight)| format!("{stack} {weight}\n")).collect();
    let unit = match samples.measures[0] {
        (name, "count") => name,
        (_, unit) => unit,
    };
    let command = format!("flamegraph.pl --countname {unit} {} >flame.svg", word(request.output));
    Ok(Export { bytes: text.into(), commands: vec![command], ..Export::default() })
}
