//! Decides, as each module arrives, which of its imports get stubs and which of its functions get probes.
//!
//! A module's code is changed only before it runs. So a function is probed if a module that came before it may call
//! it through a pointer. What a later module wants is listed as unhooked.

use super::{Options, untimed};
use crate::session::{Module, ModuleKind, State};
use binary::{Elf, Export, Import};
use layout::FileAddress;
use layout::calls::{PROBES, SITES, treatment};
use rewrite::{Builder, Callees, Stub};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// A library that was opened by name has all its functions probed, unless it has more than this.
const PLUG_IN_EXPORTS: usize = 4000;
/// In more bytes of constants than this, too many words happen to be names of functions.
const SEARCHED_CONSTANTS: usize = 512 << 10;

/// One way into a function.
pub struct Site {
    /// The module that has the stub or probe.
    pub module: u32,
    pub name: Arc<str>,
}

/// What is known of one name.
#[derive(Default)]
pub struct Symbol {
    /// The modules that export it, in order, and where.
    pub definitions: Vec<(u32, FileAddress)>,
    /// The modules that keep its address.
    pub takers: Vec<u32>,
    /// The definitions that have a probe, or why they could not get one.
    pub probes: Vec<(u32, Option<String>)>,
    /// Whether an executable's PLT entry stands for it.
    has_canonical_entry: bool,
    sites: Vec<u32>,
    /// How many definitions have been searched for a read of the return address, and whether one has it.
    examined: usize,
    sees_caller: bool,
}

pub struct Linker {
    pub options: Options,
    /// Probes have the numbers below [`PROBES`].
    pub sites: HashMap<u32, Site>,
    pub symbols: HashMap<Arc<str>, Symbol>,
    /// Calls that could not be given a stub: the module, the function and why.
    pub skipped: Vec<(u32, Arc<str>, String)>,
    files: HashMap<u32, Arc<Elf>>,
    needed: HashSet<String>,
    /// The names that modules which call `dlsym` hold.
    may_be_looked_up: HashSet<Box<str>>,
    next_probe: u32,
    next_stub: u32,
}

impl Linker {
    pub fn new(options: Options) -> Self {
        let (sites, symbols, skipped, files, needed, may_be_looked_up) = Default::default();
        Self {
            options,
            sites,
            symbols,
            skipped,
            files,
            needed,
            may_be_looked_up,
            next_probe: 0,
            next_stub: PROBES as u32,
        }
    }

    fn symbol(&mut self, name: &str) -> &mut Symbol {
        self.symbols.entry(name.into()).or_default()
    }

    /// Instruments a module.
    pub fn add(&mut self, module: &Module, builder: &mut Builder, state: &State) {
        let elf = &*module.elf;
        let (imports, exports) = (elf.imports(), elf.exports());
        self.files.insert(module.number, module.elf.clone());
        let first_sites = [self.next_probe, self.next_stub];
        self.divert(module, &imports, builder, state);
        self.symbols.reserve(exports.len());
        for export in &exports {
            self.symbol(export.name).definitions.push((module.number, export.address));
        }
        self.probe(module, &imports, &exports, builder);
        self.needed.extend(elf.needed().into_iter().map(String::from));
        if imports.iter().any(|import| untimed::by_name(import.name) == treatment::LOOK_UP && import.own.is_none()) {
            let callees = Callees::new(elf);
            let constants = Some(elf.read_only_data()).filter(|it| it.len() <= SEARCHED_CONSTANTS).unwrap_or_default();
            let constants = constants.split(|&byte| byte == 0);
            let arguments = callees.second_arguments().filter_map(|from| from.split(|&byte| byte == 0).next());
            self.may_be_looked_up.extend(constants.chain(arguments).filter_map(identifier).map(Box::from));
        }
        let new_sites = (first_sites[0]..self.next_probe).chain(first_sites[1]..self.next_stub);
        let mut names: Vec<Arc<str>> = new_sites.map(|site| self.sites[&site].name.clone()).collect();
        let called = exports.iter().filter_map(|export| self.symbols.get_key_value(export.name));
        names.extend(called.filter(|(_, symbol)| !symbol.sites.is_empty()).map(|(name, _)| name.clone()));
        self.treat(&names, state);
        if let Some(why) = untimed::forbids_timing(elf, &exports) {
            state.published().calls.count_only.store(true, Relaxed);
            state.note(format!("Calls are counted and not timed, because {} has {why}.", module.name()));
        }
    }

    fn new_site(&mut self, module: u32, name: &str, is_probe: bool) -> Option<u32> {
        let (next, limit) = if is_probe { (&mut self.next_probe, PROBES) } else { (&mut self.next_stub, SITES) };
        let site = Some(*next).filter(|&site| (site as usize) < limit)?;
        *next += 1;
        self.symbol(name).sites.push(site);
        self.sites.insert(site, Site { module, name: name.into() });
        Some(site)
    }

    fn divert(&mut self, module: &Module, imports: &[Import], builder: &mut Builder, state: &State) {
        let mut stubs = Vec::new();
        for import in imports {
            let self_calls = self.options.self_calls;
            let symbol = self.symbol(import.name);
            symbol.has_canonical_entry |= import.canonical.is_some();
            // A function of its own may be interposed by a module that came before.
            if import.own.is_some() && symbol.definitions.is_empty() && !symbol.has_canonical_entry && !self_calls {
                continue;
            }
            if import.in_data {
                symbol.takers.extend(import.own.is_none().then_some(module.number));
            } else if let Some(site) = self.new_site(module.number, import.name, false) {
                stubs.push((*import, Stub::Profile { site, watch: self.options.outliers }));
            } else {
                state.note(format!("Calls from {} are missed: the program has too many imports.", module.name()));
            }
        }
        for ((import, _), reach) in stubs.iter().zip(builder.divert_calls(&stubs)) {
            if let Some(skipped) = reach.skipped {
                self.skipped.push((module.number, import.name.into(), format!("the call at {skipped}")));
            }
            let symbol = self.symbol(import.name);
            symbol.takers.extend((reach.escapes && !symbol.has_canonical_entry).then_some(module.number));
        }
    }

    fn probe(&mut self, module: &Module, imports: &[Import], exports: &[Export], builder: &mut Builder) {
        let is_needed = self.needed.contains(module.elf.soname().unwrap_or(&module.name()));
        let is_plug_in = module.kind == ModuleKind::Library && !is_needed && exports.len() <= PLUG_IN_EXPORTS;
        let is_wanted = |name| {
            self.may_be_looked_up.contains(name) || self.symbols[name].takers.iter().any(|&it| it != module.number)
        };
        let mut wanted: Vec<&Export> = exports.iter().filter(|it| is_plug_in || is_wanted(it.name)).collect();
        if wanted.is_empty() {
            return;
        }
        // Where names share code, it goes by the one that is surest to be used.
        wanted.sort_by_key(|it| (self.symbols[it.name].takers.is_empty(), it.name.starts_with('_'), it.name));
        let callees = Callees::new(&module.elf);
        let imported: HashSet<FileAddress> = imports.iter().filter_map(|import| import.own).collect();
        let mut entries: BTreeMap<FileAddress, (FileAddress, u32, bool)> = BTreeMap::new();
        let mut asked = Vec::new();
        for export in wanted {
            let addresses =
                if export.is_indirect { callees.implementations(export.address) } else { vec![export.address] };
            for &address in &addresses {
                if !entries.contains_key(&address)
                    && let Some(site) = self.new_site(module.number, export.name, true)
                {
                    entries.insert(address, (address, site, export.is_indirect || imported.contains(&address)));
                }
            }
            asked.push((export.name, addresses));
        }
        let failures = builder.probe_entries(&entries.values().copied().collect::<Vec<_>>(), self.options.outliers);
        for (name, addresses) in
            asked.into_iter().filter(|(_, it)| it.first().is_some_and(|it| entries.contains_key(it)))
        {
            let failure = failures.iter().find(|failure| addresses.contains(&failure.address));
            self.symbol(name).probes.push((module.number, failure.map(|failure| failure.reason.to_string())));
        }
    }

    /// Tells the agents how to treat the calls of `names`.
    fn treat(&mut self, names: &[Arc<str>], state: &State) {
        let mut unexamined: HashMap<u32, Vec<(&Arc<str>, FileAddress)>> = HashMap::new();
        for name in names {
            let symbol = self.symbol(name);
            let examined = std::mem::replace(&mut symbol.examined, symbol.definitions.len());
            for &(module, address) in &symbol.definitions[examined..] {
                unexamined.entry(module).or_default().push((name, address));
            }
        }
        for (module, functions) in unexamined {
            for name in untimed::by_code(&self.files[&module].clone(), functions) {
                self.symbol(name).sees_caller = true;
            }
        }
        for (name, symbol) in names.iter().map(|name| (name, &self.symbols[name])) {
            let treatment =
                untimed::by_name(name).max(if symbol.sees_caller { treatment::COUNT } else { treatment::TIME });
            symbol
                .sites
                .iter()
                .for_each(|&site| state.published().calls.treatments[site as usize].store(treatment, Relaxed));
        }
    }
}

/// `bytes` as the name of a symbol, if they could be one.
fn identifier(bytes: &[u8]) -> Option<&str> {
    let is_name = bytes.len() > 1 && bytes.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_name.then(|| str::from_utf8(bytes).ok())?
}
