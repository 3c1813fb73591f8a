//! Clones: copies of whole functions that count their paths.
//!
//! A clone uses the stack exactly as its original does. The original stays, but for a jump to the clone at each
//! place where control can come in from outside. Clones call each other directly.

mod callees;
mod counting;
mod doors;
mod emit;
mod flow;
mod function;
mod liveness;
mod pieces;
mod pointers;
mod sampling;
mod survey;
mod tables;

use super::assembler::Assembler;
use super::probes::Probes;
use super::text::Text;
use crate::paths::{Numbering, Plan, Weights};
use crate::{CountedFunction, Counting, Pace, Reason, Selection, Skipped};
use emit::Emitted;
use function::Function;
use layout::FileAddress;
use layout::pacing::{FIRST_PATH, counter};
use layout::paths::COUNTER_BYTES;
use layout::targets::site;
use rayon::prelude::*;
use survey::{Group, Survey};

/// Appends a clone of each selected function to `code`.
pub fn emit(text: &Text, probes: &mut Probes, selection: &Selection, code: &mut Assembler) -> Counting {
    let survey = Survey::new(text);
    let timed = selection.pace == Pace::Timed;
    let is_wanted = |group: &&Group| {
        let holds_one = |wanted: &[FileAddress], range: usize| {
            let range = &text.ranges[range];
            wanted.get(wanted.partition_point(|it| it.0 < range.start)).is_some_and(|it| it.0 < range.end)
        };
        selection.functions.is_none_or(|wanted| group.ranges.iter().any(|&range| holds_one(wanted, range)))
    };
    let groups: Vec<&Group> = survey.groups.iter().filter(is_wanted).collect();
    let clones: Vec<_> = groups.par_iter().map(|group| clone(&survey, group, probes, selection)).collect();

    let mut clones: Vec<_> = groups.into_iter().zip(clones).collect();
    // What ran before is kept together, on as few pages as can be.
    clones.sort_by_key(|(group, _)| earlier(selection, group.address).is_none());
    let Counting { mut module, mut references, mut graphs } = Counting::default();
    for (group, clone) in clones {
        let fits = |it: &Cloned| (module.counters + it.function.counters) as usize <= COUNTER_BYTES / 8;
        match clone.and_then(|clone| Some(clone).filter(fits).ok_or(Reason::NoCounters)) {
            Ok(Cloned { emitted, function, graph, sites: sites_count }) => {
                let base = code.append(emitted.code);
                let counters = counter(FIRST_PATH + module.counters as usize);
                let sites = site(FIRST_PATH + module.sites as usize);
                for (places, first) in [(emitted.references, counters), (emitted.site_references, sites)] {
                    places.iter().for_each(|at| code.add_at(base + at, first as u32));
                    references.extend(places.iter().map(|at| base + at));
                }
                group.ranges.iter().filter(|_| !timed).for_each(|&range| probes.hand_over(text.reach(range)));
                let (first, first_site) = (module.counters, module.sites);
                module.counters += function.counters;
                module.sites += sites_count;
                module.functions.push(CountedFunction { first, first_site, graph: graphs.len() as u32, ..function });
                graphs.extend(graph);
            }
            Err(reason) => module.skipped.push(Skipped { address: FileAddress(group.address), reason }),
        }
    }
    let others: Vec<&Group> = survey.groups.iter().filter(|group| timed && !is_wanted(group)).collect();
    let others: Vec<_> = others.par_iter().filter_map(|group| passing_clone(&survey, group, probes).ok()).collect();
    others.into_iter().for_each(|emitted| _ = code.append(emitted.code));
    module.counters = module.counters.max(module.sites);
    Counting { module, references, graphs }
}

/// For each of `ranges`, where indirect jumps and exceptions may lead in its function, if that is fully understood.
pub fn indirect_targets(text: &Text, ranges: &[usize]) -> Vec<Option<Vec<u64>>> {
    let survey = std::cell::LazyCell::new(|| Survey::new(text));
    let targets = |range| {
        let body = flow::Body::new(&survey, survey.groups.iter().find(|group| group.ranges.contains(range))?).ok()?;
        let cases = body.tables.values().flat_map(|table| body.targets_of(table));
        let targets = cases.chain(body.labels.keys().chain(&body.landing_pads).copied());
        Some(targets.map(|index| body.instructions[index].ip()).collect())
    };
    ranges.iter().map(targets).collect()
}

fn understand(survey: &Survey, group: &Group, probes: &Probes) -> Result<Function, Reason> {
    if group.ranges.iter().any(|&range| probes.must_stay(survey.text.reach(range))) {
        return Err(Reason::OddLinkage);
    }
    Function::new(survey, group)
}

/// A clone that counts nothing.
fn passing_clone(survey: &Survey, group: &Group, probes: &Probes) -> Result<Emitted, Reason> {
    // Each cut would cost a gate.
    const LIMIT: u32 = 1 << 16;
    let function = understand(survey, group, probes)?;
    let numbering = Numbering::new(&function.graph, LIMIT);
    emit::clone(survey, probes, &function, &numbering, &Plan::passing(&numbering), false, Pace::Timed)
}

fn earlier<'a>(selection: &Selection<'a>, address: u64) -> Option<&'a profile::paths::Function> {
    selection.earlier.binary_search_by_key(&address, |it| it.address).ok().map(|index| &selection.earlier[index])
}

struct Cloned {
    emitted: Emitted,
    function: CountedFunction,
    graph: Vec<u8>,
    sites: u32,
}

fn clone(survey: &Survey, group: &Group, probes: &Probes, selection: &Selection) -> Result<Cloned, Reason> {
    let function = understand(survey, group, probes)?;
    let numbering = Numbering::new(&function.graph, selection.limit);
    let earlier = earlier(selection, group.address).filter(|earlier| earlier.possible == u64::from(numbering.count));
    let ran = earlier.iter().flat_map(|earlier| earlier.ran()).filter(|path| path.id < u64::from(numbering.count));
    let mut ran: Vec<(u32, u64)> = ran.map(|path| (path.id as u32, path.count)).collect();
    ran.sort_unstable();
    let plan = Plan::new(&function.graph, &numbering, &Weights::new(&function.graph, &numbering, &ran));
    let plan = if selection.pace == Pace::Timed { plan.with_lead_in(&numbering) } else { plan };
    let emitted = emit::clone(survey, probes, &function, &numbering, &plan, !ran.is_empty(), selection.pace)?;
    let counted = CountedFunction {
        address: group.address as u32,
        first: 0,
        first_site: 0,
        counters: numbering.count + function.graph.roots.len() as u32,
        limit: selection.limit,
        graph: 0,
    };
    let graph = postcard::to_vec(&function.graph).expect("a graph is plain data");
    Ok(Cloned { emitted, function: counted, graph, sites: function.graph.sites.len() as u32 })
}
