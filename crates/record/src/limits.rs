//! Lets whyprof work under the user's resource limits, or say which is in the way. The program gets them unchanged.

use crate::sys::signals;
use anyhow::{Result, ensure};
use rustix::process::{Resource, getrlimit};
use std::io::Write;

const STACK_BYTES: usize = 8 << 20;
/// Recording takes at least this much address space, and this many descriptors.
const LEAST_BYTES: u64 = 96 << 20;
const LEAST_DESCRIPTORS: u64 = 16;

fn limit(resource: Resource) -> u64 {
    getrlimit(resource).current.unwrap_or(u64::MAX)
}

/// Runs the `whole` of whyprof, which ends with the status `failure` if it panics or runs out of memory.
pub fn within(failure: u8, whole: impl Fn() -> u8 + Sync + std::panic::RefUnwindSafe) -> u8 {
    // A write beyond `ulimit -f` then fails, and whoever made it says so.
    signals::survive(libc::SIGXFSZ);
    if limit(Resource::As).min(limit(Resource::Data)) != u64::MAX {
        signals::exit_on_abort(failure, "whyprof: out of memory. Raise `ulimit -v` and `ulimit -d`\n");
        // To run out of memory while a backtrace is printed is a deadlock.
        std::panic::set_hook(Box::new(|panic| _ = writeln!(std::io::stderr(), "whyprof {panic}")));
        crate::sys::memory::share_one_heap();
    }
    let run = || std::panic::catch_unwind(&whole).unwrap_or(failure);
    if limit(Resource::Stack) >= STACK_BYTES as u64 / 2 {
        return run();
    }
    std::thread::scope(|scope| match std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run) {
        Ok(roomy) => {
            signals::leave_to_other_threads();
            roomy.join().unwrap_or(failure)
        }
        Err(_) => run(),
    })
}

/// Refuses limits under which a recording would fail. The agent's file is `agent_bytes` long.
pub(crate) fn check(agent_bytes: usize) -> Result<()> {
    let needs = [
        (Resource::As, LEAST_BYTES, 10, "-v", "KiB of address space"),
        (Resource::Data, LEAST_BYTES / 3, 10, "-d", "KiB of data"),
        (Resource::Fsize, agent_bytes as u64, 10, "-f", "KiB for the agent's file in memory"),
        (Resource::Nofile, LEAST_DESCRIPTORS, 0, "-n", "descriptors"),
    ];
    for (resource, least, shift, flag, what) in needs {
        let (allowed, needed) = (limit(resource) >> shift, least.div_ceil(1 << shift));
        ensure!(
            limit(resource) >= least,
            "whyprof needs {needed} {what}, and `ulimit {flag}` allows {allowed}. Raise it"
        );
    }
    start_workers()
}

/// Starts the threads on which the profile will be made, so that it cannot be lost for want of them.
fn start_workers() -> Result<()> {
    const MOST: usize = 16;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = cores.min(MOST).min(address_space() / LEAST_BYTES as usize);
    // A pool that is there already is no failure.
    match rayon::ThreadPoolBuilder::new().num_threads(threads).build_global() {
        Err(error) if std::error::Error::source(&error).is_some() => {
            anyhow::bail!("cannot start a thread: {error}. Raise `ulimit -u`, or the container's limit on processes")
        }
        _ => Ok(()),
    }
}

/// How many descriptors whyprof can do without.
pub(crate) fn spare_descriptors() -> usize {
    limit(Resource::Nofile).saturating_sub(LEAST_DESCRIPTORS) as usize
}

/// How much address space whyprof has.
pub(crate) fn address_space() -> usize {
    limit(Resource::As) as usize
}
