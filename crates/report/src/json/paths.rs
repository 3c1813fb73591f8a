//! The `paths` section.

use crate::paths::{Subject, Totals};
use profile::paths::{self, End, Flow, Paths, Sampling, Skipped, Start};
use serde::Serialize;

#[derive(Serialize)]
pub struct Section<'a> {
    modules: Vec<Module<'a>>,
    functions: Vec<Function<'a>>,
    #[serde(flatten)]
    totals: Totals,
}

#[derive(Serialize)]
struct Module<'a> {
    name: &'a str,
    build_id: &'a str,
    functions: u64,
    instrumented: u64,
    skipped: &'a [Skipped],
    sampling: &'a [Sampling],
}

#[derive(Serialize)]
struct Function<'a> {
    module: &'a str,
    name: &'a str,
    address: u64,
    entries: u64,
    abandoned: u64,
    possible: u64,
    paths: Vec<Path>,
    never_ran: Vec<Path>,
    blocks: Vec<Block<'a>>,
    edges: Vec<Edge>,
    loops: Vec<Loop>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    indirect_calls: Vec<IndirectCall>,
}

#[derive(Serialize)]
struct IndirectCall {
    address: u64,
    target: Option<u64>,
    estimated_share: f64,
}

#[derive(Serialize)]
struct Path {
    id: u64,
    blocks: Vec<u64>,
    recorded: u64,
    count: u64,
    margin: f64,
    start: Start,
    end: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<u64>,
}

#[derive(Serialize)]
struct Block<'a> {
    address: u64,
    instructions: u32,
    count: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    frames: Vec<Frame<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    first: Option<Frame<'a>>,
}

#[derive(Serialize)]
struct Frame<'a> {
    function: &'a str,
    file: &'a str,
    line: u32,
}

#[derive(Serialize)]
struct Edge {
    from: u64,
    to: u64,
    count: u64,
}

#[derive(Serialize)]
struct Loop {
    header: u64,
    entries: u64,
    trips: u64,
}

pub fn section(paths: &Paths) -> Section<'_> {
    let modules = paths.modules.iter().map(|module| Module {
        name: &module.name,
        build_id: &module.build_id,
        functions: module.selected(),
        instrumented: module.instrumented,
        skipped: &module.skipped,
        sampling: &module.sampling,
    });
    let functions = paths.functions().map(|(module, it)| function(module, it)).collect();
    Section { modules: modules.collect(), functions, totals: Totals::of(paths) }
}

fn function<'a>(module: &'a paths::Module, function: &'a paths::Function) -> Function<'a> {
    let flow = Flow::of(function);
    let address = |block: u32| function.blocks[block as usize].address;
    let path = |path: &paths::Path| Path {
        id: path.id,
        blocks: path.blocks.iter().map(|&block| address(block)).collect(),
        recorded: path.recorded,
        count: path.count,
        margin: module.margin(path).ceil(),
        start: path.start,
        end: match path.end {
            End::Return => "return",
            End::TailCall => "tail_call",
            End::Stop => "stop",
            End::Dispatch => "dispatch",
            End::Suspend => "suspend",
            End::Loop(_) => "loop",
            End::Cut(_) => "cut",
        },
        next: path.end.next().map(address),
    };
    let block = |(block, &count): (&paths::Block, &u64)| {
        let frame = |it: &'a paths::Source| Frame { function: &it.function, file: &it.file, line: it.line };
        let first = block.first_source.and_then(|_| Subject { module, function }.opening(block)).map(frame);
        let frames = module.frames(block).map(frame).collect();
        Block { address: block.address, instructions: block.instructions, count, frames, first }
    };
    let edges = flow.edges.iter().map(|(&(from, to), &count)| Edge { from: address(from), to: address(to), count });
    let loops =
        flow.loops().into_iter().map(|it| Loop { header: address(it.header), entries: it.entries, trips: it.trips });
    let call = |(it, estimated_share): (&paths::IndirectCall, f64)| IndirectCall {
        address: it.address,
        target: it.target,
        estimated_share,
    };
    Function {
        module: &module.name,
        name: &function.name,
        address: function.address,
        entries: function.entries,
        abandoned: function.abandoned,
        possible: function.possible,
        paths: function.ran().map(path).collect(),
        never_ran: function.paths.iter().filter(|path| path.count == 0 && !module.is_sampled()).map(path).collect(),
        blocks: function.blocks.iter().zip(&flow.blocks).map(block).collect(),
        edges: edges.collect(),
        loops: loops.collect(),
        indirect_calls: function.call_shares().map(call).collect(),
    }
}
