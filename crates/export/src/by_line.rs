//! Counts by source line, in the tree of inlined calls. That is how compilers read a sample profile.

use crate::Error;
use crate::subject::{Code, Subject};
use crate::x86_64::Kind;
use binary::{Line, Origin, Symbols};
use layout::FileAddress;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// Where in a function something is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// Lines from the function's declaration, wrapping.
    pub offset: u16,
    pub discriminator: u32,
}

/// A function, or one inlined call of it.
#[derive(Default)]
pub struct Instance {
    /// How often it was called. It is zero for an inlined one.
    pub entries: u64,
    /// How many instructions it ran, with those of its inlined calls.
    pub instructions: u64,
    pub lines: BTreeMap<Position, Counts>,
    pub inlined: BTreeMap<(Position, Arc<str>), Instance>,
}

/// What happened at one position.
#[derive(Default)]
pub struct Counts {
    pub runs: u64,
    /// Calls, by the callee's symbol.
    pub calls: BTreeMap<Arc<str>, u64>,
}

/// How a compiler's debug information is to be read.
pub struct Dialect {
    /// The discriminator to look up, and how many source iterations one run of the instruction stands for.
    pub discriminator: fn(u32) -> (u32, u64),
    /// Whether an instruction keeps its line when it is hoisted: see [`Statements`].
    pub hoists_lines: bool,
    /// Whether direct calls are wanted, beside those through pointers.
    pub direct_calls: bool,
}

/// How often the statements of each line began in one function. gcc marks these places, and leaves the marks behind
/// when it hoists an instruction into hotter code, so they bound the line's count.
#[derive(Default)]
pub struct Statements(HashMap<Line, u64>);

impl Statements {
    pub fn of(symbols: &Symbols, instructions: impl Iterator<Item = (FileAddress, u64)>) -> Self {
        let mut statements = Self::default();
        for (address, count) in instructions {
            for line in symbols.statements(address) {
                let most = statements.0.entry(line).or_default();
                *most = count.max(*most);
            }
        }
        statements
    }

    /// How often `line` ran, given that one of its instructions ran `count` times.
    pub fn bound(&self, line: &Line, count: u64) -> u64 {
        self.0.get(line).map_or(count, |&begun| begun.min(count))
    }
}

/// The functions that ran, by symbol. The copies that a compiler made of one are added up.
pub fn functions(subject: &Subject, dialect: &Dialect) -> Result<BTreeMap<Arc<str>, Instance>, Error> {
    let mut functions = BTreeMap::<_, Instance>::new();
    for code in subject.code() {
        let code = code?;
        if let Some(symbol) = symbol_at(&subject.symbols, FileAddress(code.function.address)) {
            functions.entry(symbol).or_default().add(Instance::of(&code, &subject.symbols, dialect));
        }
    }
    functions.retain(|_, function| function.instructions > 0);
    if functions.is_empty() { Err(Error::NoLines(subject.elf.path().into())) } else { Ok(functions) }
}

fn symbol_at(symbols: &Symbols, entry: FileAddress) -> Option<Arc<str>> {
    symbols.origins(entry).into_iter().next().map(|origin| origin.symbol)
}

impl Instance {
    fn of(code: &Code, symbols: &Symbols, dialect: &Dialect) -> Self {
        let counted = || {
            let blocks = code.blocks.iter().zip(&code.flow.blocks);
            blocks.flat_map(|(block, &count)| block.iter().map(move |it| (it, count)))
        };
        let marked = counted().filter(|_| dialect.hoists_lines).map(|(it, count)| (it.address, count));
        let statements = Statements::of(symbols, marked);
        let mut calls = HashMap::<_, Vec<_>>::new();
        let wanted = code.calls().filter(|_| dialect.direct_calls).chain(code.indirect_calls());
        wanted.for_each(|(from, to, count)| calls.entry(from).or_default().push((to, count)));
        let mut function = Self { entries: code.function.entries, ..Self::default() };
        for (instruction, count) in counted().filter(|(it, _)| it.kind != Kind::Padding) {
            let origins = symbols.origins(instruction.address);
            let Some(Origin { line: Some(line), discriminator, .. }) = origins.last() else { continue };
            let count = statements.bound(line, count);
            let Some(counts) = function.descend(&origins, dialect, count) else { continue };
            counts.runs = counts.runs.max(count.saturating_mul((dialect.discriminator)(*discriminator).1));
            for &(callee, count) in calls.get(&instruction.address).into_iter().flatten() {
                symbol_at(symbols, callee).into_iter().for_each(|callee| counts.call(callee, count));
            }
        }
        function
    }

    /// Adds `count` instructions to each of the `origins`, and finds the innermost one's position.
    fn descend(&mut self, origins: &[Origin], dialect: &Dialect, count: u64) -> Option<&mut Counts> {
        let (own, inner) = origins.split_first()?;
        let offset = own.line.as_ref()?.number.wrapping_sub(own.declared_on) as u16;
        let position = Position { offset, discriminator: (dialect.discriminator)(own.discriminator).0 };
        self.instructions = self.instructions.saturating_add(count);
        match inner.first() {
            None => Some(self.lines.entry(position).or_default()),
            Some(callee) => {
                self.inlined.entry((position, callee.symbol.clone())).or_default().descend(inner, dialect, count)
            }
        }
    }

    fn add(&mut self, other: Self) {
        self.entries = self.entries.saturating_add(other.entries);
        self.instructions = self.instructions.saturating_add(other.instructions);
        for (position, more) in other.lines {
            let counts = self.lines.entry(position).or_default();
            counts.runs = counts.runs.saturating_add(more.runs);
            more.calls.into_iter().for_each(|(callee, count)| counts.call(callee, count));
        }
        other.inlined.into_iter().for_each(|(call, more)| self.inlined.entry(call).or_default().add(more));
    }
}

impl Counts {
    fn call(&mut self, callee: Arc<str>, count: u64) {
        let total = self.calls.entry(callee).or_default();
        *total = total.saturating_add(count);
    }
}
