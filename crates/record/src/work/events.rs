//! Perf events, by the names that `perf list` gives them.

use crate::sys::counting::Counter;
use anyhow::{Result, anyhow};
use layout::work::Source;
use perf_event_open_sys::bindings as perf;
use rustix::io::Errno;
use std::io;

/// In the order of their `PERF_COUNT_HW_` numbers.
const HARDWARE: [&str; 10] = [
    "cycles",
    "instructions",
    "cache_references",
    "cache_misses",
    "branches",
    "branch_misses",
    "bus_cycles",
    "stalled_cycles_frontend",
    "stalled_cycles_backend",
    "ref_cycles",
];
const SOFTWARE: [(&str, u32); 5] = [
    ("minor_faults", perf::PERF_COUNT_SW_PAGE_FAULTS_MIN),
    ("major_faults", perf::PERF_COUNT_SW_PAGE_FAULTS_MAJ),
    ("cpu_migrations", perf::PERF_COUNT_SW_CPU_MIGRATIONS),
    ("alignment_faults", perf::PERF_COUNT_SW_ALIGNMENT_FAULTS),
    ("emulation_faults", perf::PERF_COUNT_SW_EMULATION_FAULTS),
];
/// In the order of their `PERF_COUNT_HW_CACHE_` numbers, as are the accesses and their misses.
const CACHES: [&str; 7] = ["l1_dcache_", "l1_icache_", "llc_", "dtlb_", "itlb_", "branch_", "node_"];
const ACCESSES: [&str; 6] = ["loads", "load_misses", "stores", "store_misses", "prefetches", "prefetch_misses"];

/// The `type` and `config` of perf_event_open(2).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event(u32, u64);

impl Event {
    pub fn names() -> impl Iterator<Item = &'static str> {
        SOFTWARE.iter().map(|it| it.0).chain(HARDWARE)
    }

    pub fn named(name: &str) -> Option<Self> {
        let name = name.replace("cpu_cycles", "cycles").replace("branch_instructions", "branches");
        let hardware = HARDWARE.iter().position(|it| *it == name).map(|at| Self(perf::PERF_TYPE_HARDWARE, at as u64));
        let software = SOFTWARE.iter().find(|it| it.0 == name).map(|it| Self(perf::PERF_TYPE_SOFTWARE, it.1.into()));
        let cache = CACHES.iter().enumerate().find_map(|(cache, prefix)| {
            let access = ACCESSES.iter().position(|access| name.strip_prefix(prefix) == Some(access))?;
            Some(Self(perf::PERF_TYPE_HW_CACHE, (cache | (access / 2) << 8 | (access % 2) << 16) as u64))
        });
        let raw = || Some(Self(perf::PERF_TYPE_RAW, u64::from_str_radix(name.strip_prefix('r')?, 16).ok()?));
        hardware.or(software).or(cache).or_else(raw)
    }

    pub fn source(self) -> Source {
        if self.0 == perf::PERF_TYPE_SOFTWARE { Source::SoftwareEvent } else { Source::HardwareEvent }
    }

    /// The first words of its `perf_event_attr`, if it can be opened here.
    pub fn attributes(self, name: &str) -> Result<[u64; 8]> {
        const USER_CODE_ONLY: u64 = 0b11 << 5;
        // A migration happens in the kernel, so without the kernel it would silently read zero.
        let in_kernel = self == Self(perf::PERF_TYPE_SOFTWARE, perf::PERF_COUNT_SW_CPU_MIGRATIONS.into());
        Counter::try_event(self.0, self.1, in_kernel).map_err(|error| unreadable(name, &error))?;
        let (size, period) = (u64::from(perf::PERF_ATTR_SIZE_VER0), (self.source() == Source::SoftwareEvent).into());
        Ok([size << 32 | u64::from(self.0), self.1, period, 0, 0, if in_kernel { 0 } else { USER_CODE_ONLY }, 0, 0])
    }
}

/// Why a counter cannot be read, and what to do.
pub fn unreadable(name: &str, error: &io::Error) -> anyhow::Error {
    let why = match Errno::from_io_error(error) {
        Some(Errno::NOENT | Errno::NODEV) => "this machine has no such event, and most virtual machines have none",
        Some(Errno::OPNOTSUPP) => "programs may not use rdpmc here. See /sys/bus/event_source/devices/cpu/rdpmc",
        Some(Errno::ACCESS | Errno::PERM | Errno::NOSYS) => {
            "it is denied by the sysctl kernel.perf_event_paranoid, a seccomp filter such as Docker's, or `ulimit -l`"
        }
        _ => "the kernel refuses it",
    };
    anyhow!(
        "the counter {name} cannot be read: {why} ({error}).\n  These need no perf events: cpu_ns, descheduled_ns, page_faults, context_switches, allocations"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_give_the_kernels_numbers() {
        let events = ["ref_cycles", "cpu_cycles", "dtlb_store_misses", "r01c2", "major_faults"].map(Event::named);
        let misses = perf::PERF_COUNT_HW_CACHE_DTLB
            | perf::PERF_COUNT_HW_CACHE_OP_WRITE << 8
            | perf::PERF_COUNT_HW_CACHE_RESULT_MISS << 16;
        let expected = [(0, perf::PERF_COUNT_HW_REF_CPU_CYCLES), (0, 0), (3, misses), (4, 0x1c2), (1, 6)];
        assert_eq!(events, expected.map(|(kind, config)| Some(Event(kind, config.into()))));
        assert_eq!(["r", "rate", "llc_"].map(Event::named), [None; 3]);
    }
}
