use crate::support::*;
use std::path::Path;
use testkit::{Folder, require};
use whyprof_binary::Line;

/// How often a run of `program` passes the starts of `line`, as gdb counts it.
fn count(program: &Path, line: &Line) -> usize {
    require(&["gdb"]);
    let search = symbols(program).find_line(&line.file, line.number);
    let traps = search.matches[0].starts.iter().map(|start| format!("--ex=dprintf *{:#x},\"passed\\n\"", start.0));
    let traps: Vec<String> = traps.collect();
    let fixed = ["--batch", "--nx", "--readnever"].into_iter();
    let arguments: Vec<&str> = fixed.chain(traps.iter().map(String::as_str)).chain(["--ex=run"]).collect();
    run("gdb", &arguments, program).matches("passed\n").count()
}

#[test]
fn counting_at_the_starts_counts_executions() {
    require(&["clang"]);
    for (compiler, level) in [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O0"), ("clang", "-O2")] {
        let folder = Folder::default();
        let program = folder.compile_with(compiler, PLAIN, &[level, "-no-pie", "-fno-unroll-loops"]);
        let counts = ["body", "leaf", "calls middle", "prints"].map(|mark| count(&program, &line(PLAIN, mark)));
        assert_eq!(counts, [10, 11, 10, 1], "{compiler} {level}");
    }
    let folder = Folder::default();
    assert_eq!(count(&folder.compile(NAMES, &["-no-pie"]), &line(NAMES, "template")), 2);
    assert_eq!(count(&folder.compile(CRATES, &["-Crelocation-model=static"]), &line(CRATES, "leaf")), 10);
}

#[test]
fn a_suffix_matches_whole_components() {
    let folder = Folder::default();
    let symbols = symbols(&folder.compile("tests/programs/truth/../symbols/./plain.c", &[]));
    let body = line(PLAIN, "body");
    for suffix in ["plain.c", "./plain.c", "symbols//plain.c", "../symbols/plain.c", &body.file] {
        let search = symbols.find_line(suffix, body.number);
        assert_eq!((search.matches.len(), &search.matches[0].file), (1, &body.file), "{suffix}");
    }
    for suffix in ["lain.c", "bols/plain.c", "/plain.c", "symbols", ""] {
        assert_eq!(symbols.find_line(suffix, body.number), Default::default(), "{suffix}");
    }
}

#[test]
fn a_line_without_code_gives_its_neighbours() {
    let folder = Folder::default();
    // With this layout, the address that discarded code is given lies in the executable segment.
    let program = folder.compile(PLAIN, &["-ffunction-sections", "-Wl,--gc-sections,-z,noseparate-code"]);
    for mark in ["blank", "unused"] {
        let Line { file, number } = line(PLAIN, mark);
        let search = symbols(&program).find_line("plain.c", number);
        assert_eq!((search.matches, search.files), (vec![], vec![file]));
        let (after, prints) = (line(PLAIN, "after").number, line(PLAIN, "prints").number);
        assert_eq!(search.nearest, [after, after + 1, prints - 3, prints - 2]);
    }
}
