//! Tries what profiling needs of this machine.

use crate::sampling::SampleCost;
use crate::session::{Program, Session, Setup, Window};
use crate::sys::counting::Counter;
use anyhow::{Context, Result, ensure};
use layout::Stage;
use perf_event_open_sys::bindings::{PERF_COUNT_HW_INSTRUCTIONS, PERF_TYPE_HARDWARE};
use rustix::time::{ClockId, clock_getres};
use std::time::Duration;

/// One thing that was tried.
pub struct Check {
    /// What it is about.
    pub subject: &'static str,
    /// What was found.
    pub found: String,
    /// What is lost here and how to get it, if something is lacking.
    pub lack: Option<String>,
    /// Nothing can be profiled with that lack.
    pub fatal: bool,
}

fn check(subject: &'static str, found: Result<String>, lack: &str) -> Check {
    let lack = found.is_err().then(|| lack.into());
    Check { subject, found: found.unwrap_or_else(|why| format!("{why:#}")), lack, fatal: false }
}

/// Every check, the most important first.
pub fn examine() -> Vec<Check> {
    let agent = check("Agent", agent(), "Nothing can be profiled; `compare` still works.");
    let paranoid = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap_or("unknown".into());
    let allow_perf = format!(
        "It takes Linux 5.13, kernel.perf_event_paranoid of 2 or less (it is {}), and in Docker --cap-add PERFMON.",
        paranoid.trim()
    );
    vec![
        Check { fatal: agent.lack.is_some(), ..agent },
        check("Kernel", kernel(), "Before Linux 5.10 a sample can make a system call fail with EINTR."),
        check("Tick samples", Ok(ticks()), ""),
        check(
            "Perf samples",
            perf(),
            &format!("Only ticks are sampled, so causal answers take longer to get sure. {allow_perf}"),
        ),
        check(
            "Hardware counters",
            counters(),
            "`compare` has no cycles or instructions. Virtual machines seldom have them.",
        ),
        check("Cores", cores(), "Threads take turns, so causal gains hold for one core and not for a larger machine."),
    ]
}

/// Runs `true` as any program would be.
fn agent() -> Result<String> {
    let session = Session::open(Setup {
        count_paths: None,
        sampling: true,
        thread_counter_bytes: 0,
        instrument: Box::new(|_, _, _| {}),
    })?;
    let mut running = session.launch(&Program::new(vec!["true".into()])?, Window::default())?;
    while running.watch(Duration::from_millis(100)) != Stage::Over {}
    running.run();
    let (status, notes) = (running.finish(), session.notes());
    ensure!(status == 0 && notes.is_empty(), "`true` ended with status {status} under it. {}", notes.join(" "));
    Ok("loads, attaches shared memory and patches code".into())
}

fn kernel() -> Result<String> {
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    let version: Vec<u32> = release.split(['.', '-']).map_while(|part| part.parse().ok()).collect();
    ensure!(version >= vec![5, 10], "Linux {release}");
    Ok(format!("Linux {release}"))
}

fn ticks() -> String {
    let tick_ns = clock_getres(ClockId::MonotonicCoarse).tv_nsec.max(1);
    format!("{} a second for each running thread", (1_000_000_000 / tick_ns).min(500))
}

fn perf() -> Result<String> {
    let cost = SampleCost::measure()?;
    Ok(format!("{} more a second, at {:.0} µs each", 1_000_000_000 / cost.period_ns(), cost.ns as f64 / 1e3))
}

fn counters() -> Result<String> {
    Counter::open(rustix::process::getpid(), PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS)
        .context("none can be opened")?;
    Ok("available".into())
}

fn cores() -> Result<String> {
    let cores = std::thread::available_parallelism()?.get();
    ensure!(cores > 1, "1");
    Ok(cores.to_string())
}
