//! A program that overwrites the memory from which its profile is harvested.

use crate::{desk, exercise};
use profile::file::read;
use testkit::fuzz;

const MODES: [&str; 9] = [
    "run",
    "causal --progress fn:step --latency fn:step,fn:step_inner",
    "calls",
    "calls --outliers",
    "paths",
    "paths --period 64 --burst 4",
    "paths --sample --ticks 2",
    "work --function step* --counter cpu_ns,allocations",
    "work --function step* --period 4",
];

#[test]
fn every_mode_stores_a_profile_that_can_be_read() {
    let desk = desk();
    desk.folder.compile("tests/programs/scribble.c", &[]);
    fuzz(3 * MODES.len() as u64, |seed| {
        let arguments = format!("{} -o p -- ./scribble {seed}", MODES[seed as usize % MODES.len()]);
        let said = desk.run(&arguments, &[("XDG_CACHE_HOME", desk.folder.path().to_str().unwrap())]);
        // The damage may look like a counter that could not be read, which is whyprof's own failure.
        assert!(matches!(said.status, Some(125 | 128..)) && !said.stderr.contains("panicked"), "{arguments}: {said:?}");
        let path = desk.folder.path().join("p");
        let profile = read(&path).unwrap_or_else(|error| panic!("{arguments}: {error}"));
        exercise(&profile, &profile, None);
        std::fs::remove_file(path).unwrap();
    });
}
