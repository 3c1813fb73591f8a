//! Version 2 of gcc's AutoFDO file: a table of names, the functions, and an empty table of modules.

use crate::by_line::{self, Dialect, Instance, Position};
use crate::subject::Subject;
use crate::{Error, Export, Format, Request, word};
use indexmap::IndexSet;

pub const FORMAT: Format = Format { name: "gcc-afdo", purpose: "A sample profile for gcc -fauto-profile", make };

const HEADER: [u32; 3] = [u32::from_be_bytes(*b"gcda"), 2, 0];
const NAMES: u32 = 0xaa00_0000;
const FUNCTIONS: u32 = 0xac00_0000;
/// The kind of histogram that the targets of a call are.
const INDIRECT_CALL: u32 = 7;
const MODULES: u32 = 0xae00_0000;

fn make(request: &Request) -> Result<Export, Error> {
    let subject = Subject::new(request)?;
    // gcc 12 looks up lines alone.
    let functions =
        by_line::functions(&subject, &Dialect { discriminator: |_| (0, 1), hoists_lines: true, direct_calls: false })?;
    // gcc takes the first name to mean none.
    let (mut names, mut bodies) = (IndexSet::from([""]), Words::default());
    for (symbol, function) in &functions {
        bodies.count(function.entries);
        bodies.instance(symbol, function, &mut names);
    }
    let mut table = Words::default();
    for name in &names {
        table.put([name.len() as u32 + 1]);
        table.0.extend(name.bytes().chain([0]));
    }
    let mut file = Words::default();
    file.put(HEADER);
    file.section(NAMES, names.len(), table);
    file.section(FUNCTIONS, functions.len(), bodies);
    file.section(MODULES, 0, Words::default());
    Ok(subject.export(file.0, vec![format!("gcc -O2 -g -fauto-profile={} ...", word(request.output))]))
}

#[derive(Default)]
struct Words(Vec<u8>);

impl Words {
    fn put<const N: usize>(&mut self, words: [u32; N]) {
        self.0.extend(words.into_iter().flat_map(u32::to_le_bytes));
    }

    fn count(&mut self, count: u64) {
        self.0.extend(count.to_le_bytes());
    }

    fn section(&mut self, tag: u32, items: usize, contents: Words) {
        self.put([tag, contents.0.len() as u32 + 4, items as u32]);
        self.0.extend(contents.0);
    }

    fn instance<'a>(&mut self, symbol: &'a str, instance: &'a Instance, names: &mut IndexSet<&'a str>) {
        let key = |position: &Position| u32::from(position.offset) << 16;
        self.put([names.insert_full(symbol).0, instance.lines.len(), instance.inlined.len()].map(|it| it as u32));
        for (position, counts) in &instance.lines {
            self.put([key(position), counts.calls.len() as u32]);
            self.count(counts.runs);
            for (callee, &count) in &counts.calls {
                self.put([INDIRECT_CALL]);
                self.count(names.insert_full(callee).0 as u64);
                self.count(count);
            }
        }
        for ((position, symbol), callee) in &instance.inlined {
            self.put([key(position)]);
            self.instance(symbol, callee, names);
        }
    }
}
