//! A unit's line table and the paths of its files.

use super::file::Unit;
use crate::Line;
use crate::spans::covering;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// A line, by the index of its file in the unit's table. Line 0 is no line.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Position {
    pub file: u32,
    pub line: u32,
}

/// Several rows may share an address. The instruction there belongs to the last.
pub(super) struct Row {
    pub address: u64,
    pub position: Position,
    /// Zero if it is not known.
    pub column: u16,
    /// Whether the compiler recommends a breakpoint here.
    pub is_statement: bool,
    pub discriminator: u32,
}

/// The rows of one stretch of code.
struct Sequence {
    code: Range<u64>,
    rows: Range<usize>,
}

#[derive(Default)]
pub(super) struct LineTable {
    rows: Vec<Row>,
    /// In order of address.
    sequences: Vec<Sequence>,
}

impl LineTable {
    pub fn new(unit: Unit) -> Self {
        let mut table = Self::default();
        let Some(mut program) = unit.raw.line_program.clone().map(|program| program.rows()) else { return table };
        let module = &unit.file.module;
        let mut first = 0;
        while let Some(Some((_, row))) = module.problems.check(program.next_row()) {
            if !row.end_sequence() {
                let position =
                    Position { file: row.file_index() as u32, line: row.line().map_or(0, |it| it.get() as u32) };
                let column = if let gimli::ColumnType::Column(it) = row.column() { it.get() as u16 } else { 0 };
                let discriminator = row.discriminator() as u32;
                table.rows.push(Row {
                    address: row.address(),
                    position,
                    column,
                    is_statement: row.is_stmt(),
                    discriminator,
                });
                continue;
            }
            let code = table.rows.get(first).map_or(0, |row| row.address)..row.address();
            if module.elf.holds_code(&code) {
                table.sequences.push(Sequence { code, rows: first..table.rows.len() });
                first = table.rows.len();
            }
            table.rows.truncate(first);
        }
        table.sequences.sort_by_key(|sequence| sequence.code.start);
        table
    }

    pub fn position_at(&self, address: u64) -> Option<Position> {
        Some(self.rows_at(address).last()?.position)
    }

    /// The rows of the sequence that holds `address`, up to the one that it belongs to.
    pub fn rows_at(&self, address: u64) -> &[Row] {
        let sequence = covering(&self.sequences, address, |sequence| sequence.code.clone());
        let rows = &self.rows[sequence.map_or(0..0, |sequence| sequence.rows.clone())];
        &rows[..rows.partition_point(|row| row.address <= address)]
    }

    /// Every row, and whether any instruction belongs to it.
    pub fn rows(&self) -> impl Iterator<Item = (&Row, bool)> {
        self.sequences.iter().flat_map(|sequence| {
            let rows = &self.rows[sequence.rows.clone()];
            let ends = rows.iter().skip(1).map(|row| row.address).chain([sequence.code.end]);
            rows.iter().zip(ends).map(|(row, end)| (row, row.address < end))
        })
    }
}

/// The path of each of a unit's files. It is put together once, since every instruction asks.
#[derive(Default)]
pub(super) struct Paths(OnceLock<Box<[LazyPath]>>);

type LazyPath = OnceLock<Option<Arc<str>>>;

impl Unit<'_> {
    pub fn line(self, position: Position) -> Option<Line> {
        let number = Some(position.line).filter(|&number| number != 0)?;
        Some(Line { file: self.path(position.file)?, number })
    }

    /// Whether gcc compiled it.
    pub fn is_by_gcc(self) -> bool {
        let root = self.raw.entry(self.raw.header.root_offset()).ok();
        let producer = root.and_then(|root| self.string(root.attr_value(gimli::DW_AT_producer)?));
        producer.is_some_and(|producer| producer.starts_with("GNU "))
    }

    /// The index and path of each file whose last component is `name`.
    pub fn files_named(self, name: &str) -> Vec<(u32, Arc<str>)> {
        let Some(header) = self.raw.line_program.as_ref().map(|program| program.header()) else { return Vec::new() };
        let is_named = |file: &gimli::FileEntry<_>| {
            let path = self.raw.attr_string(file.path_name());
            path.is_ok_and(|path| path.rsplit(|&byte| byte == b'/').next() == Some(name.as_bytes()))
        };
        let files = (u32::from(header.version() < 5)..).zip(header.file_names());
        files.filter(|(_, file)| is_named(file)).filter_map(|(index, _)| Some((index, self.path(index)?))).collect()
    }

    fn path(self, index: u32) -> Option<Arc<str>> {
        // Before DWARF 5, files are counted from 1.
        let count = self.raw.line_program.as_ref()?.header().file_names().len() + 1;
        let paths = self.paths.0.get_or_init(|| vec![OnceLock::new(); count].into());
        paths.get(index as usize)?.get_or_init(|| self.join_path(index).map(Arc::from)).clone()
    }

    fn join_path(self, index: u32) -> Option<String> {
        let header = self.raw.line_program.as_ref()?.header();
        let file = header.file(index.into())?;
        // Directory 0 is the compilation directory, to which the others are relative.
        let directories = [0].into_iter().chain(Some(file.directory_index()).filter(|&index| index != 0));
        let mut parts: Vec<String> = directories.filter_map(|index| self.string(header.directory(index)?)).collect();
        parts.push(self.string(file.path_name())?);
        parts.retain(|part| !part.is_empty());
        Some(fold(&parts[parts.iter().rposition(|part| part.starts_with('/')).unwrap_or(0)..].join("/")))
    }
}

/// Resolves `.` and `..` without asking the file system, which may not be the one that the program was built on.
pub(super) fn fold(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut components = Vec::new();
    for component in path.split('/').filter(|component| !matches!(*component, "" | ".")) {
        if component != ".." || (components.pop_if(|last| *last != "..").is_none() && root.is_empty()) {
            components.push(component);
        }
    }
    format!("{root}{}", components.join("/"))
}
