//! `whyprof report` in its forms, and the manual.

#[path = "report/filters.rs"]
mod filters;
#[path = "report/page.rs"]
mod page;
#[path = "report/terminal.rs"]
mod terminal;

use testkit::{Condition, Desk};

/// A desk with `tally.c`, its program and `crew`, and the profile `p.whyprof` that these `arguments` of whyprof record.
fn recorded(arguments: &str) -> Desk {
    let desk = Desk::new(env!("CARGO_BIN_EXE_whyprof"), Condition::AsIs);
    let source = desk.folder.path().join("tally.c");
    std::fs::copy(testkit::repository("tests/programs/run/tally.c"), &source).unwrap();
    desk.folder.compile(source.to_str().unwrap(), &[]);
    desk.folder.compile("tests/programs/run/crew.c", &[]);
    let said = desk.run(&arguments.replacen(' ', " -o p.whyprof ", 1), &[]);
    assert_eq!(said.status, Some(3), "{said:?}");
    desk
}

/// What whyprof prints, having succeeded.
#[track_caller]
fn printed(desk: &Desk, arguments: &str) -> String {
    let said = desk.run(arguments, &[]);
    assert_eq!(said.status, Some(0), "{said:?}");
    said.stdout
}
