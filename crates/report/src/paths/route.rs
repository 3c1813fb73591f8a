//! One path, or one block, in words.

use crate::document::{Document, Tone};
use crate::text::style::{percent, shortened};
use profile::paths::{Block, End, Flow, Function, Module, Path, Source, Start, steps};

const NAME_WIDTH: usize = 50;
/// A longer path is shown by its two ends.
const MOST_STEPS: usize = 24;
const LIBRARY_SOURCES: [&str; 3] = ["/rustc/", "/rust/deps/", "/usr/include/"];

/// A function, in the module that holds its lines.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
}

impl<'a> Subject<'a> {
    pub fn name(self) -> String {
        shortened(&self.function.name, NAME_WIDTH)
    }

    /// The line at which `block` ends or, without one, the address at which it starts.
    pub fn place(self, block: u32) -> String {
        let block = &self.function.blocks[block as usize];
        spelled(self.module.frames(block).next(), block)
    }

    /// The line at which `block` starts, outside an inlined standard library, whose lines say little on their own.
    pub fn opening(self, block: &Block) -> Option<&'a Source> {
        let frames = || self.module.frames_from(block.opening());
        frames().find(|it| !LIBRARY_SOURCES.iter().any(|folder| it.file.starts_with(folder))).or(frames().next())
    }

    /// Where a way to `block` leads.
    fn target(self, block: u32) -> String {
        let block = &self.function.blocks[block as usize];
        spelled(self.opening(block), block)
    }

    /// The inlined calls that put `block` in the function, innermost first.
    fn inlining(self, block: u32) -> String {
        let frames: Vec<_> = self.module.frames(&self.function.blocks[block as usize]).collect();
        let call = |pair: &[&Source]| {
            format!(
                "{} at {}",
                shortened(&pair[0].function, NAME_WIDTH / 2),
                file_and_line(&pair[1].file, pair[1].line)
            )
        };
        let mut calls: Vec<String> = frames.windows(2).map(call).collect();
        if calls.len() > 2 {
            calls.splice(1..calls.len() - 1, ["…".into()]);
        }
        calls.join(" < ")
    }

    /// Which way `block` was left for `next`, if it has a choice.
    pub fn way(self, block: u32, next: Option<u32>, end: End) -> Option<String> {
        let successors = &self.function.blocks[block as usize].successors;
        match (successors.len(), next) {
            (0, _) | (1, Some(_)) => None,
            (_, None) => Some(format!("jumps: {}", self.ending(end))),
            (2, Some(next)) if next == successors[0] => Some("falls through".into()),
            (2, Some(next)) => Some(format!("jumps to {}", self.target(next))),
            (_, Some(next)) => Some(format!("switches to {}", self.target(next))),
        }
    }

    fn ending(self, end: End) -> String {
        match end {
            End::Return => "return".into(),
            End::TailCall => "tail call".into(),
            End::Stop => "no return".into(),
            End::Dispatch => "computed goto".into(),
            End::Suspend => "special call".into(),
            End::Loop(header) => format!("back to {}", self.target(header)),
            End::Cut(next) => format!("cut at {}", self.target(next)),
        }
    }

    /// Where `path` starts and how it ends.
    pub fn outline(self, path: &Path) -> String {
        let start = match path.start {
            Start::Entry => "entry".into(),
            Start::Exception => format!("exception at {}", self.target(path.blocks[0])),
            Start::Continued | Start::Label | Start::Resumed => self.target(path.blocks[0]),
        };
        format!("{start} → {}", self.ending(path.end))
    }

    /// Each branch of `path` and the way that it went, and then the last block.
    pub fn describe(self, path: &Path, flow: &Flow, document: &mut Document) {
        let row = |(position, (block, next)): (usize, (u32, Option<u32>))| {
            let way = self.way(block, next, path.end);
            let runs = flow.blocks[block as usize];
            let share =
                way.as_ref().filter(|_| runs > 0).map(|_| percent(flow.taken(block, next) as f64 / runs as f64));
            let way = way.or_else(|| (position + 1 == path.blocks.len()).then(|| self.ending(path.end)))?;
            Some((Tone::Neutral, vec![self.place(block), way, share.unwrap_or_default(), self.inlining(block)]))
        };
        let mut rows: Vec<_> = steps(path).enumerate().filter_map(row).collect();
        if rows.len() > MOST_STEPS {
            let left_out = MOST_STEPS / 2..rows.len() - MOST_STEPS / 2;
            let gap = vec!["…".into(), format!("{} more branches", left_out.len()), String::new(), String::new()];
            rows.splice(left_out, [(Tone::Neutral, gap)]);
        }
        document.table(&["At", "Way", ">That way overall", "Inlined"], rows);
    }
}

fn spelled(source: Option<&Source>, block: &Block) -> String {
    source.map_or_else(|| format!("{:#x}", block.address), |source| file_and_line(&source.file, source.line))
}

fn file_and_line(file: &str, line: u32) -> String {
    format!("{}:{line}", file.rsplit('/').next().unwrap_or(file))
}
