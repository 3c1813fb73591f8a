//! The counters that `--counter` names.

use super::events::Event;
use crate::session::State;
use anyhow::Result;
use layout::work::Source;
use profile::work::WALL;
use std::str::FromStr;
use std::sync::atomic::Ordering::Relaxed;

/// The counters of allocations and of their bytes.
pub(super) const ALLOCATIONS: [&str; 2] = ["allocations", "allocated_bytes"];

/// Those that work on every machine: the name, others that people type for it, and the source.
const BUILT_IN: [(&str, &[&str], Source); 7] = [
    (WALL, &["wall", "wall_time", "time"], Source::Amount),
    ("cpu_ns", &["cpu", "cpu_time", "task_clock", "cpu_clock"], Source::Cpu),
    ("descheduled_ns", &["descheduled", "descheduled_time", "off_cpu"], Source::Descheduled),
    ("page_faults", &["faults"], Source::PageFaults),
    ("context_switches", &["switches", "cs"], Source::Switches),
    (ALLOCATIONS[0], &["allocs"], Source::Amount),
    (ALLOCATIONS[1], &[], Source::Amount),
];

/// Something to read as each item begins and ends.
#[derive(Clone, Debug)]
pub struct Counter {
    pub(super) name: String,
    source: Source,
    event: Option<Event>,
}

impl FromStr for Counter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_lowercase().replace('-', "_");
        if let Some(&(name, _, source)) = BUILT_IN.iter().find(|it| it.0 == name || it.1.contains(&&*name)) {
            return Ok(Self { name: name.into(), source, event: None });
        }
        let event = Event::named(&name).ok_or_else(|| {
            let names: Vec<&str> = BUILT_IN.iter().map(|it| it.0).chain(Event::names()).collect();
            format!(
                "there is no such counter. Choose from {}, a cache event such as l1_dcache_load_misses, or a raw one \
                 such as r01c2. The program's own counters need no flag",
                names.join(", ")
            )
        })?;
        Ok(Self { name, source: event.source(), event: Some(event) })
    }
}

/// Checks that `counters` can be read, and tells the agents of them.
pub(super) fn publish(counters: &[Counter], state: &State) -> Result<()> {
    let (mut names, settings) = (state.work_names(), &state.published().work);
    names.counter(WALL, settings)?;
    // Agents read the first counters closest to an item, which keeps the others' system calls out of its times.
    let mut counters: Vec<&Counter> = counters.iter().collect();
    counters.sort_by_key(|counter| !matches!(counter.source, Source::Cpu | Source::HardwareEvent));
    for counter in counters {
        let index = names.counter(&counter.name, settings)?;
        settings.counters[index].source.store(counter.source as u32, Relaxed);
        if let Some(event) = counter.event {
            let words = settings.counters[index].attributes.iter().zip(event.attributes(&counter.name)?);
            words.for_each(|(place, word)| place.store(word, Relaxed));
        }
        if let Some(which) = ALLOCATIONS.iter().position(|name| *name == counter.name) {
            settings.allocations[which].store(index as u32, Relaxed);
        }
    }
    names.built_in = names.counters.len();
    Ok(())
}
