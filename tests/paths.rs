//! `whyprof paths`, as a user runs it. What it costs is for `benches/paths`.

#[path = "paths/oracle.rs"]
mod oracle;
#[path = "paths/sampled.rs"]
mod sampled;
#[path = "paths/sessions.rs"]
mod sessions;
#[path = "paths/unchanged.rs"]
mod unchanged;

use serde_json::Value;
use testkit::{Condition, Desk, Said};

const SHAPES: &str = "tests/programs/paths/shapes.c";
const LEAVES: &str = "tests/programs/paths/leaves.cc";

fn desk() -> Desk {
    Desk::new(env!("CARGO_BIN_EXE_whyprof"), Condition::AsIs)
}

/// Runs `whyprof paths`, with a cache in the desk's folder.
fn paths<'a>(desk: &Desk, arguments: impl IntoIterator<Item = &'a str>) -> Said {
    desk.command(["paths"]).args(arguments).env("XDG_CACHE_HOME", desk.folder.path()).output().unwrap().into()
}

/// Profiles `command` with `flags`, checks that it does as it does alone, and returns the report's section.
#[track_caller]
fn profile(desk: &Desk, flags: &[&str], command: &[&str]) -> Value {
    let alone = std::process::Command::new(command[0]).args(&command[1..]).current_dir(desk.folder.path()).output();
    let (alone, said) =
        (Said::from(alone.unwrap()), paths(desk, [flags, &["-o", "last.whyprof", "--"], command].concat()));
    assert!(!alone.stdout.is_empty(), "{alone:?}");
    assert_eq!((said.status, &said.stdout), (alone.status, &alone.stdout), "{command:?}: {}", said.stderr);
    section(desk)
}

#[track_caller]
fn section(desk: &Desk) -> Value {
    serde_json::from_str::<Value>(&desk.run("report last.whyprof --format json", &[]).stdout).unwrap()["paths"].take()
}

#[track_caller]
fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[track_caller]
fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

#[track_caller]
fn function<'a>(section: &'a Value, name: &str) -> &'a Value {
    list(&section["functions"]).iter().find(|it| it["name"] == name).unwrap_or_else(|| panic!("{name} did not run"))
}
