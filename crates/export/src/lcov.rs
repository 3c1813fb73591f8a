//! An LCOV tracefile: function, line and branch coverage of the machine code, by the lines that it came from.

use crate::by_line::Statements;
use crate::subject::{Code, Subject};
use crate::x86_64::{Instruction, Kind, decode};
use crate::{Error, Export, Format, Request, word};
use binary::{Line, Origin, Symbols};
use layout::FileAddress;
use report::text::style::plain;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub const FORMAT: Format = Format { name: "lcov", purpose: "Line and branch coverage for genhtml", make };

fn make(request: &Request) -> Result<Export, Error> {
    let subject = Subject::new(request)?;
    if subject.module.is_sampled() {
        return Err(Error::Sampled);
    }
    let mut coverage = Coverage { symbols: &subject.symbols, files: BTreeMap::new() };
    for code in subject.code() {
        coverage.listed(&code?);
    }
    if coverage.files.is_empty() {
        return Err(Error::NoLines(subject.elf.path().into()));
    }
    if !subject.was_chosen_by_name() {
        coverage.never_entered(&subject);
    }
    let text: String = coverage.files.iter().map(|(path, file)| file.record(path)).collect();
    let command = format!("genhtml --branch-coverage --ignore-errors source -o coverage {}", word(request.output));
    let mut export = subject.export(text.into(), vec![command]);
    let left: Vec<_> = subject.module.functions.iter().filter(|it| it.abandoned > 0).map(|it| &*it.name).collect();
    if !left.is_empty() {
        export.notes.push(format!(
            "Lines that ran just before an exit, a longjmp or an exception may be shown as not run, in {}{}.",
            left[..left.len().min(5)].join(", "),
            if left.len() > 5 { format!(" and {} more", left.len() - 5) } else { String::new() }
        ));
    }
    Ok(export)
}

#[derive(Default)]
struct File {
    /// The line and entries of each symbol.
    functions: BTreeMap<Arc<str>, (u32, u64)>,
    lines: BTreeMap<u32, u64>,
    /// For each line, how often each of its branches went each way.
    branches: BTreeMap<u32, Vec<Vec<u64>>>,
}

struct Coverage<'a> {
    symbols: &'a Symbols,
    files: BTreeMap<Arc<str>, File>,
}

impl Coverage<'_> {
    fn listed(&mut self, code: &Code) {
        let function = code.function;
        let mut counted = Vec::new();
        for (index, block) in function.blocks.iter().enumerate() {
            // Even a path that was abandoned passed its first block.
            let entries = if block.address == function.address { function.entries } else { 0 };
            counted.extend(code.blocks[index].iter().map(|&it| (it, code.flow.blocks[index].max(entries))));
            let mut ways: Vec<_> = block.successors.iter().map(|&next| Some(next)).collect();
            if matches!(code.last(index).kind, Kind::ConditionalJump(_)) {
                ways.resize(2, None);
            }
            if ways.len() > 1 {
                let taken = ways.into_iter().map(|way| code.flow.taken(index as u32, way));
                self.branch(FileAddress(block.last), taken.collect());
            }
        }
        self.function(FileAddress(function.address), function.entries);
        self.lines(&counted);
    }

    /// The profile lists only functions that ran. The others are found in the binary.
    fn never_entered(&mut self, subject: &Subject) {
        let module = subject.module;
        let blocks = module.functions.iter().flat_map(|function| &function.blocks).map(|block| block.address);
        let known: BTreeSet<u64> = blocks.chain(module.skipped.iter().map(|it| it.address)).collect();
        let symbol = |address| subject.symbols.origins(address).into_iter().next().map(|origin| origin.symbol);
        // A cold part has a range of its own, and is as unknown as the function that it belongs to.
        let skipped: BTreeSet<_> = module.skipped.iter().filter_map(|it| symbol(FileAddress(it.address))).collect();
        for range in subject.elf.function_ranges() {
            let is_known = known.range(range.start.0..range.end.0).next().is_some();
            if is_known || symbol(range.start).is_none_or(|symbol| skipped.contains(&symbol)) {
                continue;
            }
            let instructions = decode(&subject.elf, range.start).take_while(|it| it.address < range.end);
            let counted: Vec<_> = instructions.map(|it| (it, 0)).collect();
            for (jump, _) in counted.iter().filter(|(it, _)| matches!(it.kind, Kind::ConditionalJump(_))) {
                self.branch(jump.address, vec![0, 0]);
            }
            self.function(range.start, 0);
            self.lines(&counted);
        }
    }

    fn function(&mut self, entry: FileAddress, entries: u64) {
        if let Some(Origin { symbol, declared_on, line: Some(line), .. }) = self.symbols.origins(entry).first() {
            let declared_on = if *declared_on == 0 { line.number } else { *declared_on };
            let (_, total) = self.file(line).functions.entry(symbol.clone()).or_insert((declared_on, 0));
            *total = total.saturating_add(entries);
        }
    }

    fn branch(&mut self, address: FileAddress, ways: Vec<u64>) {
        if let Some(line) = self.symbols.origins(address).pop().and_then(|origin| origin.line) {
            self.file(&line).branches.entry(line.number).or_default().push(ways);
        }
    }

    /// A line's count is that of its hottest instruction, summed over the calls that inlined it.
    fn lines(&mut self, counted: &[(Instruction, u64)]) {
        let statements = Statements::of(self.symbols, counted.iter().map(|(it, count)| (it.address, *count)));
        let (mut own, mut calls) = (BTreeMap::<Vec<Line>, u64>::new(), BTreeMap::<Vec<Line>, u64>::new());
        let chains = counted.iter().filter(|(it, _)| it.kind != Kind::Padding).filter_map(|&(instruction, count)| {
            let chain = self.symbols.origins(instruction.address).into_iter().map(|origin| origin.line);
            Some((chain.collect::<Option<Vec<_>>>().filter(|chain| !chain.is_empty())?, count))
        });
        let mut chains: Vec<_> = chains.collect();
        chains.dedup();
        for (chain, count) in chains {
            let count = statements.bound(&chain[chain.len() - 1], count);
            // A line that holds nothing but an inlined call ran as often as the first of that call's code to run.
            for outer in 1..chain.len() {
                let first = calls.entry(chain[..outer].to_vec()).or_default();
                *first = if *first == 0 { statements.bound(&chain[outer - 1], count) } else { *first };
            }
            let most = own.entry(chain).or_default();
            *most = count.max(*most);
        }
        for (chain, count) in calls {
            let most = own.entry(chain).or_default();
            *most = count.max(*most);
        }
        for (chain, count) in own {
            let line = &chain[chain.len() - 1];
            let total = self.file(line).lines.entry(line.number).or_default();
            *total = total.saturating_add(count);
        }
    }

    fn file(&mut self, line: &Line) -> &mut File {
        self.files.entry(line.file.clone()).or_default()
    }
}

impl File {
    fn record(&self, path: &str) -> String {
        let mut text = format!("TN:\nSF:{}\n", plain(path));
        let totals = |kind: &str, counts: Vec<&u64>| {
            format!("{kind}F:{}\n{kind}H:{}\n", counts.len(), counts.iter().filter(|count| ***count > 0).count())
        };
        text.extend(self.functions.iter().map(|(symbol, (line, _))| format!("FN:{line},{}\n", plain(symbol))));
        text.extend(self.functions.iter().map(|(symbol, (_, count))| format!("FNDA:{count},{}\n", plain(symbol))));
        text += &totals("FN", self.functions.values().map(|(_, count)| count).collect());
        for (line, branches) in &self.branches {
            for (branch, ways) in branches.iter().enumerate() {
                let reached = ways.iter().any(|&count| count > 0);
                for (way, count) in ways.iter().enumerate() {
                    let count = if reached { count.to_string() } else { "-".into() };
                    text += &format!("BRDA:{line},{branch},{way},{count}\n");
                }
            }
        }
        text += &totals("BR", self.branches.values().flatten().flatten().collect());
        // A function's first line may have no instruction of its own.
        let mut lines = self.lines.clone();
        for &(line, entries) in self.functions.values() {
            lines.entry(line).or_insert(entries);
        }
        text.extend(lines.iter().map(|(line, count)| format!("DA:{line},{count}\n")));
        text + &totals("L", lines.values().collect()) + "end_of_record\n"
    }
}
