//! Chooses each module's functions, and probes them.

use super::{Options, allocators};
use crate::calls::untimed;
use crate::session::{Module, ModuleKind, State};
use binary::{Elf, Symbols};
use layout::FileAddress;
use layout::calls::treatment;
use layout::work::site;
use profile::names::{Pattern, without_generics};
use rewrite::{Arrival, Builder};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use wildmatch::WildMatch;

/// Wildcards pass these by, unless `--module` names them.
const RUNTIME: [&str; 7] =
    ["libc.so", "libm.so", "libpthread.so", "libdl.so", "librt.so", "libgcc_s.so", "libstdc++.so"];

/// Every name of a module's functions, demangled. A compiler's cold part of a function is none.
pub fn named(elf: &Elf, symbols: &Symbols) -> Vec<(FileAddress, String)> {
    let own = symbols.functions().iter().map(|function| (function.range.start, function.name.as_str()));
    let exported = elf.exports().into_iter().filter(|it| !it.is_indirect).map(|it| (it.address, it.name));
    let entries = own.chain(exported).filter(|(_, symbol)| !symbol.contains(".cold"));
    // gcc splits the rest of a function from its first test, which callers may have inlined.
    let part = |symbol: &str| if symbol.contains(".part.") { ".part" } else { "" };
    entries.map(|(address, symbol)| (address, binary::demangle(symbol) + part(symbol))).collect()
}

/// Whether `pattern` is sought in `module`.
pub fn reaches(options: &Options, pattern: &Pattern, module: &Module) -> bool {
    let names = module.names();
    let is_runtime = RUNTIME.iter().any(|runtime| names[2].starts_with(runtime));
    match module.kind {
        ModuleKind::Loader | ModuleKind::Provided => false,
        _ if options.modules.is_empty() => !(is_runtime && pattern.has_wildcard()),
        _ => options.modules.iter().any(|glob| names.iter().any(|name| WildMatch::new(glob).matches(name))),
    }
}

/// Whether `pattern` chooses the function that [`named`] calls `name`.
pub fn chooses(pattern: &Pattern, name: &str) -> bool {
    pattern.matches(name.trim_end_matches(".part"))
}

/// The chosen functions of a module, by their entries.
fn choose(options: &Options, module: &Module, state: &State) -> BTreeMap<FileAddress, String> {
    let patterns = options.functions.iter().map(|text| Pattern::new(text));
    let patterns: Vec<Pattern> = patterns.filter(|pattern| reaches(options, pattern, module)).collect();
    let mut chosen = BTreeMap::new();
    let functions = if patterns.is_empty() { Vec::new() } else { named(&module.elf, &module.symbols()) };
    for (address, name) in functions {
        for pattern in patterns.iter().filter(|pattern| chooses(pattern, &name)) {
            state.work_names().matched.insert(pattern.text.clone());
            chosen
                .entry(address)
                .or_insert_with(|| if options.instances { name.clone() } else { without_generics(&name) });
        }
    }
    chosen
}

pub fn instrument(options: &Options, module: &Module, builder: &mut Builder, state: &State) {
    let chosen = choose(options, module, state);
    let mut sites: BTreeMap<FileAddress, u32> = BTreeMap::new();
    for (&address, name) in &chosen {
        match state.work_names().kind(name, &state.published().work) {
            Ok(kind) => {
                let sees_caller = untimed::by_name(name) != treatment::TIME;
                sites.insert(address, u32::from(kind) | if sees_caller { site::COUNT_ONLY } else { 0 });
            }
            Err(why) => state.note(format!("Some functions of {} are left out: {why}.", module.name())),
        }
    }
    for address in untimed::by_code(&module.elf, sites.keys().map(|&address| (address, address)).collect()) {
        *sites.entry(address).or_default() |= site::COUNT_ONLY;
    }
    let allocators = if module.kind == ModuleKind::Loader { Vec::new() } else { allocators::of(module, state) };
    allocators.iter().for_each(|&(address, bits)| *sites.entry(address).or_default() |= bits);
    let skipped = builder.on_arrival(&sites.iter().map(|(&at, &site)| (at, Arrival::Work(site))).collect::<Vec<_>>());
    let is_probed = |address| skipped.iter().all(|it| it.address != address);
    state.work_names().has_allocator |= allocators.iter().any(|&(address, _)| is_probed(address));
    if let Some(first) = skipped.first() {
        let name = chosen.get(&first.address).map_or("an allocator", String::as_str);
        let others = if skipped.len() > 1 { format!(", nor are {} more", skipped.len() - 1) } else { String::new() };
        state.note(format!("{name} in {} is not measured{others}. At {first}.", module.name()));
    }
    let has_probes = !options.functions.is_empty() || allocators::are_counted(state);
    if has_probes && let Some(what) = untimed::forbids_timing(&module.elf, &module.elf.exports()) {
        state.published().work.count_only.store(true, Relaxed);
        state.note(format!("Functions are counted and not timed, because {} holds {what}.", module.name()));
    }
}
