//! Says why a `--function` pattern matches nothing.

use super::{Options, functions};
use crate::session::{ModuleKind, Program, State};
use anyhow::{Result, anyhow, bail};
use binary::{Elf, Symbols};
use profile::names::{Pattern, without_generics};
use std::collections::BTreeSet;
use std::sync::Arc;

const NEAR_NAMES: usize = 5;
/// Jaro-Winkler similarity, from 0 to 1.
const NEAR: f64 = 0.8;

/// Refuses a pattern that the program cannot match. One that a library or a child may is checked afterwards.
pub fn check_before(program: &Program, options: &Options) -> Result<()> {
    let elf = Arc::new(Elf::open(program.executable())?);
    if options.functions.is_empty() || !options.modules.is_empty() || elf.may_bring_other_code() {
        return Ok(());
    }
    let symbols = Symbols::new(elf.clone());
    let mut names: Vec<String> = functions::named(&elf, &symbols).into_iter().map(|(_, name)| name).collect();
    names.extend(elf.imports().iter().map(|import| binary::demangle(import.name)));
    let mut patterns = options.functions.iter().map(|text| Pattern::new(text));
    let missing = patterns.find(|pattern| !names.iter().any(|name| functions::chooses(pattern, name)));
    missing.map_or(Ok(()), |pattern| Err(explain(&pattern, &[(&elf, &symbols)])))
}

/// Finds the patterns that matched nothing in any module of the run.
pub fn check_after(state: &State, options: &Options) -> Result<()> {
    let matched = state.work_names().matched.clone();
    let Some(text) = options.functions.iter().find(|text| !matched.contains(*text)) else { return Ok(()) };
    let (pattern, all) = (Pattern::new(text), state.modules());
    let modules: Vec<_> = all.iter().filter(|module| functions::reaches(options, &pattern, module)).collect();
    if modules.is_empty() && !options.modules.is_empty() {
        let loaded = all.iter().filter(|it| matches!(it.kind, ModuleKind::Executable | ModuleKind::Library));
        let names: Vec<String> = loaded.map(|module| module.name()).collect();
        bail!("--module matches none of the program's modules: {}", names.join(", "));
    }
    let symbols: Vec<_> = modules.iter().map(|module| module.symbols()).collect();
    Err(explain(
        &pattern,
        &modules.iter().zip(&symbols).map(|(it, symbols)| (&*it.elf, &**symbols)).collect::<Vec<_>>(),
    ))
}

/// The first of `modules` is the executable, if that was searched.
fn explain(pattern: &Pattern, modules: &[(&Elf, &Symbols)]) -> anyhow::Error {
    let text = &*pattern.text;
    let is_indirect = |elf: &Elf| elf.exports().iter().any(|it| it.is_indirect && pattern.matches(it.name));
    if modules.iter().any(|(elf, _)| is_indirect(elf)) {
        return anyhow!(
            "{text} is chosen for the processor as the program loads, and has no one entry. `whyprof calls` times it"
        );
    }

    let inlined = |(_, symbols): &(_, &Symbols)| symbols.inlined(|name| pattern.matches(name));
    if let Some((name, host)) = modules.iter().find_map(inlined) {
        return anyhow!(
            "{text} matches no function: {name} was inlined away, for one into {host}.\n  Measure that one, put a span \
             in it, or mark it __attribute__((noinline)) or #[inline(never)]"
        );
    }
    let names = modules.iter().flat_map(|(elf, symbols)| functions::named(elf, symbols));
    let near = near_names(text, names.map(|(_, name)| without_generics(&name)).collect());
    let advice = if !near.is_empty() {
        format!("The nearest names are {}", near.join(", "))
    } else if modules.first().is_some_and(|(_, symbols)| symbols.functions().iter().any(|it| it.name == "main")) {
        "Check the name. If the function is small it may have been inlined: a build with -g would tell".into()
    } else {
        "Check the name. A stripped program has names only for what it exports: install its debug symbols".into()
    };
    anyhow!("{text} matches no function. {advice}")
}

fn near_names(pattern: &str, names: BTreeSet<String>) -> Vec<String> {
    let wanted = pattern.trim().replace(['*', '?'], "").to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        let ends = name.match_indices("::").map(|(at, _)| at + 2).chain([0]);
        let like = ends.map(|at| strsim::jaro_winkler(&wanted, &name[at..])).fold(0.0, f64::max);
        like.max(if name.contains(&wanted) { NEAR } else { 0.0 })
    };
    let mut near: Vec<_> = names.into_iter().map(|name| (likeness(&name), name)).filter(|it| it.0 >= NEAR).collect();
    near.sort_by(|one, other| other.0.total_cmp(&one.0));
    near.into_iter().take(NEAR_NAMES).map(|(_, name)| name).collect()
}
