//! `whyprof export`, `merge` and `diff`, as a user runs them. Each export goes to its real consumer.

#[path = "export/combining.rs"]
mod combining;
#[path = "export/coz.rs"]
mod coz;
#[path = "export/optimisers.rs"]
mod optimisers;
#[path = "export/viewers.rs"]
mod viewers;

use std::process::Command;
use testkit::{Condition, Desk, Said, succeed};

const WEIGHTS: &str = "tests/programs/export/weights.c";

fn desk() -> Desk {
    Desk::new(env!("CARGO_BIN_EXE_whyprof"), Condition::AsIs)
}

/// A desk on which `compiler` has built [`WEIGHTS`], and `p` holds the paths of 10,000 rounds.
fn recorded(compiler: &str, flags: &[&str]) -> Desk {
    let desk = desk();
    desk.folder.compile_with(compiler, WEIGHTS, flags);
    whyprof(&desk, "paths -o p -- ./weights 10000");
    desk
}

#[track_caller]
fn whyprof(desk: &Desk, arguments: &str) -> Said {
    let said = desk.run(arguments, &[("XDG_CACHE_HOME", desk.folder.path().to_str().unwrap())]);
    assert_eq!(said.status, Some(0), "{said:?}");
    said
}

#[track_caller]
fn assert_refused(desk: &Desk, arguments: &str, words: &str) {
    let said = desk.run(arguments, &[]);
    assert!(said.status == Some(125) && said.stderr.contains(words), "{said:?}");
}

/// All that `script` prints.
#[track_caller]
fn shell(desk: &Desk, script: &str) -> String {
    let said = Said::from(succeed(Command::new("bash").args(["-ec", script]).current_dir(desk.folder.path())));
    said.stdout + &said.stderr
}

/// The command for `consumer` that an export printed, without the ellipsis that stands for the user's own arguments.
#[track_caller]
fn printed<'a>(said: &'a Said, consumer: &str) -> &'a str {
    let command = said.stderr.lines().find(|line| line.starts_with("  ") && line.contains(consumer));
    command.unwrap_or_else(|| panic!("{said:?}")).trim().trim_end_matches("...")
}

#[test]
fn the_wrong_binary_or_profile_is_refused() {
    let desk = recorded("gcc", &[]);
    assert_refused(&desk, "export p --to bolt -o weights", "would overwrite");
    assert_refused(&desk, "export p --to folded -o ./p", "would overwrite");
    assert_refused(&desk, "export p --to bolt --module libc* -o out", "weights (build id");
    shell(&desk, "mv weights moved");
    desk.folder.compile(WEIGHTS, &["-g0", "-O1"]);
    for format in ["bolt", "llvm-sample", "gcc-afdo", "lcov"] {
        assert_refused(&desk, &format!("export p --to {format} --binary weights -o out"), "has build id");
        assert_refused(&desk, &format!("export p --to {format} -o out"), "--binary");
    }
    assert!(!desk.folder.path().join("out").exists());
    whyprof(&desk, "export p --to lcov --binary moved -o out");
    whyprof(&desk, "paths -o bare -- ./weights 10");
    assert_refused(&desk, "export bare --to llvm-sample -o out", "-g");
    whyprof(&desk, "calls -o calls -- ./weights 10");
    assert_refused(&desk, "export calls --to bolt -o out", "whyprof paths");
}
