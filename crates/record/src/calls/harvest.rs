//! Turns the threads' blocks into a profile. Anything in a block may be garbage.

use super::estimate::{self, Setting};
use super::linker::Linker;
use super::scheduler::Scheduler;
use crate::session::{Module, ModuleKind, State, locked};
use layout::calls::{Block, PROBES, SITES, TALLIES, Tally, treatment};
use layout::{FileAddress, Location};
use profile::calls::{Calls, Edge, Function, Outlier, Own, Thread, Unhooked};
use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

/// The module of code that is in no file.
const NO_MODULE: &str = "[generated]";

/// A count, by its block, its site and, for a probe, the caller.
pub type Key = (usize, u32, u32);

pub struct Harvest<'a> {
    state: &'a State,
    /// When the program started, on the stopwatch.
    started: f64,
    /// The counts when the window opened.
    before: HashMap<Key, u64>,
}

/// Every count of a block that is not zero, with its tally if it has one.
pub fn counts(key: usize, block: &Block) -> Vec<(Key, u64, Option<&Tally>)> {
    let used = block.tallies_used.load(Relaxed) as usize;
    let tallied = block.tallies.iter().take(used).map(|tally| match tally.site.load(Relaxed) {
        site if (site as usize) < PROBES => ((key, site, tally.module.load(Relaxed)), &tally.counter, Some(tally)),
        site => ((key, site, 0), &block.counters[site as usize % SITES], Some(tally)),
    });
    let others =
        (PROBES..if used > TALLIES { SITES } else { 0 }).filter(|&site| block.first_tallies[site].load(Relaxed) == 0);
    let all = tallied.chain(others.map(|site| ((key, site as u32, 0), &block.counters[site], None)));
    // A signal handler may have made a second tally for an import's one counter.
    let mut counters = BTreeSet::new();
    all.filter(|(_, counter, _)| counter.count.load(Relaxed) > 0 && counters.insert(counter.count.as_ptr()))
        .map(|(key, counter, tally)| (key, counter.count.load(Relaxed), tally))
        .collect()
}

fn name_of(module: &Module) -> String {
    module.elf.soname().filter(|_| module.kind != ModuleKind::Executable).map_or_else(|| module.name(), String::from)
}

impl<'a> Harvest<'a> {
    pub fn new(state: &'a State) -> Self {
        Self { state, started: state.published().stopwatch.now(), before: HashMap::new() }
    }

    /// Leaves out the calls so far.
    pub fn open_window(&mut self) {
        self.state.published().calls.opened.set(self.state.published().stopwatch.now());
        super::blocks(self.state, |key, block| {
            self.before.extend(counts(key, block).into_iter().map(|(key, count, _)| (key, count)));
        });
    }

    pub fn finish(&self, linker: &Mutex<Linker>, scheduler: &Scheduler) -> Calls {
        let linker = locked(linker);
        let published = self.state.published();
        let mut calls = Calls { clock_step_ns: published.stopwatch.step_ns.get(), ..Calls::default() };
        let (mut functions, mut looked_up) = (Vec::new(), BTreeSet::new());
        let names: Vec<String> = self.state.modules().iter().map(|module| name_of(module)).collect();
        let name =
            |number: u32| names.get((number as usize).wrapping_sub(1)).map_or(NO_MODULE, |name| name).to_string();
        super::blocks(self.state, |key, block| {
            let account = &block.account;
            let alive = scheduler.last_alive(key, account.live_tid.load(Relaxed));
            let opened = published.calls.opened.get();
            let mut setting = Setting::new(account, scheduler.wake_up_ns(key), alive, opened, linker.options.outliers);
            let counts = counts(key, block);
            let in_window = |key, count: u64| count.saturating_sub(self.before.get(&key).copied().unwrap_or(0));
            setting.fit(counts.iter().filter_map(|&(key, count, tally)| Some((tally?, in_window(key, count)))));
            let mut own = Calls::default();
            own.extend(counts.into_iter().filter_map(|(key @ (_, site, _), count, tally)| {
                let (caller, callee) =
                    self.ends(&linker, site, count, tally.map_or(0, |it| it.module.load(Relaxed)))?;
                let count = in_window(key, count);
                let function = tally.map_or(Function { count, ..Function::default() }, |tally| Function {
                    outliers: self.outliers(tally, &setting),
                    ..estimate::function(tally, count, &setting)
                });
                let edge = Edge {
                    caller: name(caller),
                    callee: name(callee),
                    function: binary::demangle(&linker.sites[&site].name),
                };
                let counted_only = published.calls.treatments[site as usize].load(Relaxed) != treatment::TIME
                    || (function.timed == 0 && (caller == 0 || published.calls.count_only.load(Relaxed)));
                (count > 0 || function.inclusive_ns() > 0.0).then_some(Function { edge, counted_only, ..function })
            }));
            if account.threads.load(Relaxed) > 0 && (setting.wall_ns > 0.0 || !own.functions.is_empty()) {
                let thread = thread(block, name(account.executable.load(Relaxed)), &setting, &own.functions);
                calls.threads.push(Thread { name: scheduler.names.of(key, thread.tid), ..thread });
            }
            functions.extend(own.functions);
            let length = block.looked_up_length.load(Relaxed) as usize;
            let text: Vec<u8> = block.looked_up.iter().take(length).map(|byte| byte.load(Relaxed)).collect();
            looked_up.extend(text.split(|&byte| byte == 0).map(|name| String::from_utf8_lossy(name).into_owned()));
            self.note_limits(block);
        });
        calls.extend(functions);
        calls.threads.sort_by_key(|thread| (thread.pid, thread.tid));
        calls.unhooked = unhooked(&linker, &looked_up, name);
        for (left_out, _) in names.iter().zip(1..).filter(|it| self.state.launchers().leaves_out(it.1)) {
            calls.unhooked.retain(|it| it.module != *left_out);
        }
        calls
    }

    /// The caller and callee of a site that was passed `count` times, of which the agent `saw` one.
    /// There are none for a module's call to itself that was not asked for.
    fn ends(&self, linker: &Linker, site: u32, count: u64, saw: u32) -> Option<(u32, u32)> {
        let (module, name) = linker.sites.get(&site).map(|site| (site.module, &site.name))?;
        if (site as usize) < PROBES {
            return Some((saw, module));
        }
        let definers = || linker.symbols[name].definitions.iter().map(|&(module, _)| module);
        let is_library = |&number: &u32| self.state.module(number).is_some_and(|it| it.kind != ModuleKind::Executable);
        // The slot may have led to lazy binding, to an executable's PLT, to the vDSO or to the agent.
        let seen = definers().find(|&definer| definer == saw && (saw != module || count > 1));
        let callee = seen.or_else(|| definers().find(is_library)).or_else(|| definers().next()).unwrap_or(saw);
        (callee != module || linker.options.self_calls).then_some((module, callee))
    }

    fn outliers(&self, tally: &Tally, setting: &Setting) -> Vec<Outlier> {
        let kept = tally.outliers.iter().filter(|outlier| outlier.ns.get() > 0.0);
        kept.map(|it| {
            let [ns, preempted, asleep] = [&it.ns, &it.preempted, &it.asleep].map(|ns| ns.get());
            // The mean wait for a core says too little of one call to change its cause.
            let sleeps = (asleep / 3.0 / setting.wake_up_ns.max(1.0)).min(1.0);
            Outlier {
                time: setting.time(ns - preempted - asleep, preempted, asleep, sleeps),
                slack_ns: it.slack.get(),
                at_ns: it.began.get() - self.started,
                thread: it.tid.load(Relaxed) as u32,
                site: self.call_site(Location(it.site.load(Relaxed))),
            }
        })
        .collect()
    }

    fn call_site(&self, returns_to: Location) -> String {
        let call = FileAddress(returns_to.address().0.saturating_sub(1));
        let frames = self.state.module(returns_to.module()).map(|module| module.symbols().frames(call));
        match frames.unwrap_or_default().into_iter().next() {
            Some(binary::Frame { function, line: Some(line) }) => format!("{function} ({}:{})", line.file, line.number),
            Some(frame) => format!("{} ({:#x})", frame.function, returns_to.address().0),
            None => NO_MODULE.into(),
        }
    }

    fn note_limits(&self, block: &Block) {
        if block.tallies_used.load(Relaxed) as usize > TALLIES {
            self.state.note(format!(
                "A thread called more than {TALLIES} functions. The later ones were not timed, nor counted if called through a pointer."
            ));
        }
        if block.account.starved.load(Relaxed) != 0 {
            self.state.note(
                "Thousands of calls were left by an exception or longjmp, or nested that deep. Later ones were counted, \
                 and their time estimated from the earlier."
                    .into(),
            );
        }
    }
}

fn thread(block: &Block, program: String, setting: &Setting, functions: &[Function]) -> Thread {
    let account = &block.account;
    let inside = functions.iter().fold(Own::default(), |mut sum, function| (sum += function.own, sum).1);
    let outside_ns = (setting.wall_ns - inside.total_ns()).max(0.0);
    let waiting_ns =
        (account.time.preempted.get() + account.time.asleep.get() - inside.waiting_ns).min(outside_ns).max(0.0);
    let serial_ns = (setting.serial * setting.wall_ns - inside.serial_ns).min(outside_ns).max(0.0);
    Thread {
        program,
        name: String::new(),
        pid: account.pid.load(Relaxed),
        tid: account.tid.load(Relaxed),
        threads: account.threads.load(Relaxed),
        wall_ns: setting.wall_ns,
        outside: Own { running_ns: outside_ns - waiting_ns, waiting_ns, unfinished_ns: 0.0, serial_ns },
        functions: functions.iter().map(|function| (function.edge.clone(), function.count, function.time)).collect(),
    }
}

/// The calls that were left alone, and the functions whose address is about and that have no probe.
fn unhooked(linker: &Linker, looked_up: &BTreeSet<String>, name: impl Fn(u32) -> String) -> Vec<Unhooked> {
    let entry = |module, function: &str, reason| Unhooked { module, function: binary::demangle(function), reason };
    let mut unhooked: BTreeSet<Unhooked> =
        linker.skipped.iter().map(|(module, function, why)| entry(name(*module), function, why.clone())).collect();
    for (function, symbol) in &linker.symbols {
        let Some(&(definer, _)) = symbol.definitions.first() else { continue };
        let why = match symbol.probes.iter().find(|probe| probe.0 == definer) {
            Some((_, None)) => continue,
            Some((_, Some(why))) => why,
            None => "its module was loaded before that was known",
        };
        let takers = symbol.takers.iter().filter(|&&taker| taker != definer).map(|&taker| name(taker));
        for module in takers.chain(looked_up.contains(&**function).then(|| "[dlsym]".into())) {
            unhooked.insert(entry(module, function, format!("calls through its address: {why}")));
        }
    }
    unhooked.into_iter().collect()
}
