//! What markers cost, beside `tracing` and puffin, and what `whyprof work` costs a real program.
//!
//! The benchmark runs itself again under whyprof for the loops that need the profiler.

use std::hint::black_box;
use std::process::Command;
use std::time::Instant;
use testkit::ratios::{Invocation, ratios};
use testkit::{Condition, Desk, repository, require, succeed};
use tracing_subscriber::layer::SubscriberExt;
use whyprof_markers::{WorkLayer, count, progress, span};

const WHYPROF: &str = env!("CARGO_BIN_EXE_whyprof");
const TURNS: u32 = 20_000;
const ROUNDS: usize = 301;

/// What a loop is called, how whyprof runs it, and the loop.
const CASES: [(&str, &str, &str); 17] = [
    ("empty loop", "", "empty"),
    ("one read of the clock", "", "clock"),
    ("span, no profiler", "", "span"),
    ("progress point, no profiler", "", "progress"),
    ("counter, no profiler", "", "count"),
    ("tracing span, no subscriber", "", "tracing"),
    ("puffin scope, off", "", "puffin-off"),
    ("span, every one timed", "work", "span"),
    ("span, 1 in 1000 timed", "work --period 1000", "span"),
    ("tracing span, registry alone", "", "registry"),
    ("tracing span, whyprof's layer", "work", "layer"),
    ("puffin scope, on", "", "puffin"),
    ("function alone", "", "function"),
    ("function, every call timed", "work --function probed_function", "function"),
    ("function, fn: progress point", "causal --fixed-speedup 0 --progress fn:probed_function", "function"),
    ("progress point", "causal --fixed-speedup 0", "progress"),
    ("progress point, two threads", "causal --fixed-speedup 0", "threads"),
];

/// The median nanoseconds per turn of `body`. `between` runs after each round, and is part of it.
fn time(body: impl Fn(u32), between: impl Fn()) -> f64 {
    let round = |_| {
        let began = Instant::now();
        (0..TURNS).for_each(|turn| body(black_box(turn)));
        between();
        began.elapsed().as_nanos() as f64 / f64::from(TURNS)
    };
    let mut rounds: Vec<f64> = (0..ROUNDS).map(round).collect();
    rounds.sort_by(f64::total_cmp);
    rounds[ROUNDS / 2]
}

#[inline(never)]
fn probed_function(turn: u32) -> u32 {
    black_box(turn).wrapping_mul(3)
}

fn run_loop(name: &str) -> f64 {
    let traced = || time(|_| drop(tracing::info_span!("turn").entered()), || {});
    let scope = |_| {
        puffin::profile_scope!("turn");
    };
    let visits = || time(|_| progress!("turn"), || {});
    puffin::set_scopes_on(name == "puffin");
    match name {
        "clock" => time(|_| _ = black_box(layout::x86_64::cycles()), || {}),
        "span" => time(|_| drop(span!("turn")), || {}),
        "progress" => visits(),
        "threads" => {
            std::thread::scope(|scope| [scope.spawn(visits), scope.spawn(visits)].map(|it| it.join().unwrap()))[0]
        }
        "count" => time(|turn| count!("turns", turn.into()), || {}),
        "function" => time(|turn| _ = black_box(probed_function(turn)), || {}),
        "tracing" => traced(),
        "registry" => tracing::subscriber::with_default(tracing_subscriber::registry(), traced),
        "layer" => tracing::subscriber::with_default(tracing_subscriber::registry().with(WorkLayer), traced),
        "puffin" | "puffin-off" => time(scope, || puffin::GlobalProfiler::lock().new_frame()),
        _ => time(|_| {}, || {}),
    }
}

fn main() {
    if let Some(name) = std::env::args().find_map(|word| word.strip_prefix("loop=").map(String::from)) {
        return println!("{:.2}", run_loop(&name));
    }
    let (desk, own) = (Desk::new(WHYPROF, Condition::AsIs), std::env::current_exe().unwrap());
    for (title, flags, name) in CASES {
        let mut command = desk.command(flags.split(' ').chain(["--", own.to_str().unwrap()]));
        if flags.is_empty() {
            command = Command::new(&own);
        }
        let ns = succeed(command.arg(format!("loop={name}"))).stdout;
        println!("{title:32} {:>7} ns", String::from_utf8_lossy(&ns).trim());
    }
    require(&["sqlite3"]);
    let sqlite = |prefix: &[&str]| {
        let words = [prefix, &["sqlite3", ":memory:"]].concat();
        Invocation::new(words).input(repository("benches/workloads/index.sql")).folder(desk.folder.path())
    };
    let patterns = ["sqlite3_step", "sqlite3BtreeInsert"];
    let [few, many] = patterns.map(|it| sqlite(&[WHYPROF, "work", "-o", "out.whyprof", "--function", it, "--"]));
    for (pattern, ratio) in patterns.iter().zip(ratios(5, &[sqlite(&[]), few, many])) {
        println!("sqlite3, --function {pattern}: {ratio}");
    }
}
