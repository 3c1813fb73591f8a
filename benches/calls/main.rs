//! What `whyprof calls` costs, beside uftrace, and the study of `docs/calls-study.md`.
//!
//! `cargo bench --bench calls -- [call] [programs] [servers] [shapes] [functions] [stall]`

mod cost;
mod servers;
mod study;

use testkit::{Condition, Desk, require, unpack};

const WHYPROF: &str = env!("CARGO_BIN_EXE_whyprof");

type Part = (&'static str, fn(&Desk));

fn main() {
    require(&["uftrace", "sqlite3", "lua5.4", "python3.11", "ripgrep", "libmemcached-tools", "wrk", "redis-tools"]);
    let desk = Desk::new(WHYPROF, Condition::AsIs);
    unpack(&["memcached", "nginx", "redis-server", "redis-tools"], &desk.folder);
    desk.folder.compile("tests/programs/calls/callee.c", &["-shared", "-fPIC"]);
    desk.folder.compile("tests/programs/calls/subject.c", &["-fno-builtin", "callee", "-lm", "-Wl,-rpath,$ORIGIN"]);
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let parts: [Part; 6] = [
        ("call", cost::per_call),
        ("programs", cost::programs),
        ("servers", cost::servers),
        ("shapes", study::shapes),
        ("functions", study::functions),
        ("stall", study::stall),
    ];
    for (_, part) in parts.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name)) {
        part(&desk);
    }
}
