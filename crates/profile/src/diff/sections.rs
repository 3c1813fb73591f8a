//! The named amounts of each section.

use super::{Amount, Item, Measure, Unit};
use crate::Profile;
use crate::compare::Metric;
use crate::paths::{Block, Function, Module};
use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

const fn parts(key: &'static str, title: &'static str, unit: Unit, items: Items) -> Measure {
    Measure { key, title, unit, adds_up: true, items }
}

type Items = fn(&Profile, &Profile) -> Vec<Item>;

pub const MEASURES: &[Measure] = &[
    Measure { adds_up: false, ..parts("causal", "Gain from a 50% speed-up", Unit::Share, causal) },
    parts("cpu", "Sampled CPU time by function", Unit::Nanoseconds, |it, _| stacks(it, |time| time.cpu_ns)),
    parts("blocked", "Blocked time by function", Unit::Nanoseconds, |it, _| stacks(it, |time| time.blocked_ns)),
    parts("call_time", "Own time of library calls", Unit::Nanoseconds, |it, _| calls(it, |it| it.own.total_ns())),
    parts("call_counts", "Library calls", Unit::Count, |it, _| calls(it, |it| it.count as f64)),
    parts("paths", "Runs of paths", Unit::Count, paths),
    parts("instructions", "Instructions by function", Unit::Count, instructions),
    parts("work_time", "Own time of work", Unit::Nanoseconds, |it, _| {
        work(it, |it| it.wall().map_or(0.0, |it| it.own))
    }),
    parts("work_counts", "Items of work", Unit::Count, |it, _| work(it, |it| it.count as f64)),
    Measure { adds_up: false, ..parts("compare", "Median wall time of commands", Unit::Nanoseconds, compare) },
];

fn item(name: String, value: f64) -> Item {
    Item { key: name.clone(), name, amount: Amount { value, interval: None } }
}

fn causal(profile: &Profile, _: &Profile) -> Vec<Item> {
    let mut items = Vec::new();
    for ranking in profile.causal.iter().flat_map(|causal| causal.rankings()) {
        for curve in ranking.curves.iter().filter(|it| it.headline().percent == crate::causal::RANKING_PERCENT) {
            let gain = curve.headline().share;
            let amount = Amount { value: gain.value, interval: Some([gain.low, gain.high]) };
            items.push(Item { amount, ..item(format!("{} for {}", curve.target.name, ranking.point.name), 0.0) });
        }
    }
    items
}

fn stacks(profile: &Profile, ns: fn(&crate::stacks::Time) -> u64) -> Vec<Item> {
    let stacks = profile.stacks.stacks.iter().filter(|stack| ns(&stack.time) > 0);
    stacks
        .filter_map(|stack| {
            Some(item(profile.stacks.frames_of(stack).next_back()?.function.clone(), ns(&stack.time) as f64))
        })
        .collect()
}

fn calls(profile: &Profile, value: fn(&crate::calls::Function) -> f64) -> Vec<Item> {
    let functions = profile.calls.iter().flat_map(|calls| &calls.functions).filter(|it| value(it) > 0.0);
    functions.map(|it| item(format!("{} from {}", it.edge.function, it.edge.caller), value(it))).collect()
}

fn work(profile: &Profile, value: fn(&crate::work::Kind) -> f64) -> Vec<Item> {
    let kinds = profile.work.iter().flat_map(|work| &work.kinds).filter(|(_, kind)| value(kind) > 0.0);
    kinds.map(|(name, kind)| item(name.clone(), value(kind))).collect()
}

fn compare(profile: &Profile, _: &Profile) -> Vec<Item> {
    let mut items = Vec::new();
    for benchmark in &profile.compare {
        let title = benchmark.title.iter().flat_map(|it| [Some(&*it.benchmark), it.configuration.as_deref()]).flatten();
        for (index, side) in benchmark.sides.iter().enumerate() {
            let name = title.clone().chain([&*side.name]).collect::<Vec<_>>().join(", ");
            items.extend(benchmark.summary(index, Metric::Wall).map(|summary| item(name, summary.median)));
        }
    }
    items
}

fn modules(profile: &Profile) -> &[Module] {
    profile.paths.as_ref().map_or(&[], |paths| &paths.modules)
}

/// Each function, under a name for its module that is the same in `other`: they match by build id, or as the only
/// module of each, or by file name. Those that `other` could not instrument are left out: they are unknown there.
fn functions<'a>(profile: &'a Profile, other: &Profile) -> impl Iterator<Item = (&'a str, &'a Module, &'a Function)> {
    let unknown: HashSet<&str> = modules(other).iter().flat_map(|it| &it.skipped).map(|it| &*it.name).collect();
    modules(profile).iter().flat_map(move |module| {
        let key = match (modules(profile), modules(other)) {
            ([_], [_]) => "",
            (_, others) if others.iter().any(|it| it.build_id == module.build_id) => &module.build_id,
            _ => &module.name,
        };
        let known = module.functions.iter().filter(|function| !unknown.contains(&*function.name));
        known.map(|function| (key, module, function)).collect::<Vec<_>>()
    })
}

/// What `function` is known by in `other` too. In one build that is its address, which tells apart the local functions
/// of one name, and which a stripped copy has too.
fn identity(module: &Module, function: &Function, other: &Profile) -> String {
    let is_same_build = modules(other).iter().any(|it| it.build_id == module.build_id);
    if is_same_build { function.address.to_string() } else { function.name.clone() }
}

fn instructions(profile: &Profile, other: &Profile) -> Vec<Item> {
    let items = functions(profile, other).map(|(module_key, module, function)| {
        let weight = function.ran().map(|path| function.weight(path)).sum();
        Item {
            key: format!("{module_key} {}", identity(module, function, other)),
            ..item(function.name.clone(), weight)
        }
    });
    items.filter(|item| item.amount.value > 0.0).collect()
}

/// A path is the same if its function has the same name and graph, and it passes the same blocks.
fn paths(profile: &Profile, other: &Profile) -> Vec<Item> {
    let mut items = Vec::new();
    for (module_key, module, function) in functions(profile, other) {
        let mut shape = DefaultHasher::new();
        function.blocks.iter().for_each(|block| block.successors.hash(&mut shape));
        let identity = identity(module, function, other);
        let place = |block: &Block, source: Option<u32>| {
            module.frames_from(source).next().map_or(format!("{:#x}", block.address), |source| {
                format!("{}:{}", source.file.rsplit('/').next().unwrap_or_default(), source.line)
            })
        };
        for path in function.ran() {
            let key = format!("{module_key} {identity} {} {:?}", shape.finish(), (path.start, &path.blocks, path.end));
            let [first, last] = [0, path.blocks.len() - 1].map(|at| &function.blocks[path.blocks[at] as usize]);
            let [first, last] = [place(first, first.opening()), place(last, last.source)];
            let name = format!("{} path {} ({first} to {last})", function.name, path.id);
            items.push(Item { key, ..item(name, path.count as f64) });
        }
    }
    items
}

/// What bends the comparison.
pub fn caveats(before: &Profile, after: &Profile) -> Vec<String> {
    let (earlier, later) = (modules(before), modules(after));
    let is_rebuilt = later.iter().any(|module| earlier.iter().all(|it| it.build_id != module.build_id));
    let differs = |one: &Module, other: &Module| one.build_id == other.build_id && one.selected() != other.selected();
    let caveats = [
        (
            later.iter().any(|module| earlier.iter().any(|it| differs(it, module))),
            "Different functions were selected. One that was not shows as not run, which lowers the overlap.",
        ),
        (
            !earlier.is_empty() && is_rebuilt,
            "The builds differ. A path matches only if its function's control flow is unchanged.",
        ),
        (
            earlier.iter().chain(later).any(Module::is_sampled),
            "Sampled counts are estimates, so small moves may be noise.",
        ),
    ];
    caveats.into_iter().filter(|(applies, _)| *applies).map(|(_, words)| words.into()).collect()
}
