//! The programs of `tests/programs/truth`, and how to run each.

pub struct Scenario {
    pub name: &'static str,
    pub source: &'static str,
    pub environment: &'static [(&'static str, &'static str)],
    /// What follows `LINE_A` and `LINE_B` in the comments on this scenario's lines.
    pub suffix: &'static str,
    /// The marker of a line that gains just as line B does.
    pub twin: Option<&'static str>,
    /// Line A or line B is the one that gains most.
    pub marks_best: bool,
}

const fn scenario(name: &'static str, source: &'static str, environment: &'static [(&str, &str)]) -> Scenario {
    Scenario { name, source, environment, suffix: "", twin: None, marks_best: true }
}

/// The one source that Cargo builds.
pub const RUNTIMES: &str = "../../../crates/runtimes/src/main.rs";

pub const SCENARIOS: &[Scenario] = &[
    Scenario { twin: Some("TWIN_B"), ..scenario("barrier", "barrier.c", &[]) },
    scenario("queue", "pipeline.c", &[("MODE", "queue")]),
    scenario("reply", "pipeline.c", &[("MODE", "reply")]),
    scenario("pipe", "pipeline.c", &[("MODE", "pipe")]),
    scenario("rust-mpsc", "pipeline.rs", &[("MODE", "mpsc")]),
    scenario("rust-condvar", "pipeline.rs", &[("MODE", "condvar")]),
    scenario("rust-mpsc-reply", "pipeline.rs", &[("MODE", "mpsc-reply")]),
    scenario("rust-condvar-reply", "pipeline.rs", &[("MODE", "condvar-reply")]),
    scenario("lock", "lock.c", &[]),
    Scenario { suffix: " libc", ..scenario("libc", "offcpu.c", &[("MODE", "libc")]) },
    Scenario { suffix: " kernel", ..scenario("kernel", "offcpu.c", &[("MODE", "kernel")]) },
    Scenario { suffix: " sleep", ..scenario("sleep", "offcpu.c", &[("MODE", "sleep")]) },
    scenario("crowded", "lock.c", &[("MODE", "crowded")]),
    scenario("tiny-lock", "lock.c", &[("GRAIN", "0.005")]),
    Scenario { marks_best: false, ..scenario("cold", "cold.c", &[]) },
    scenario("semaphore", "handoff.c", &[]),
    scenario("forked", "handoff.c", &[("MODE", "forked")]),
    scenario("spawned", "handoff.c", &[("MODE", "spawned")]),
    scenario("rwlock", "rwlock.c", &[]),
    scenario("openmp", "openmp.c", &[]),
    scenario("rayon", RUNTIMES, &[("MODE", "rayon")]),
    scenario("tokio", RUNTIMES, &[("MODE", "tokio")]),
    scenario("uneven", "uneven.c", &[]),
    scenario("paced", "paced.c", &[]),
    scenario("paced-relative", "paced.c", &[("MODE", "relative")]),
    scenario("disk", "disk.c", &[]),
    scenario("latency", "latency.c", &[]),
];
