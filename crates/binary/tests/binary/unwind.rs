use crate::support::{PLAIN, code_of, hex, run, system_library};
use layout::x86_64::unwind::{Cfa, Row};
use std::path::Path;
use testkit::{Folder, require};
use whyprof_binary::Elf;

fn table(file: &Path) -> Vec<Row> {
    Elf::open(file).unwrap().unwind_table()
}

/// Checks every plain row that readelf prints, and says how many there were.
fn compare_with_readelf(file: &Path) -> usize {
    let table = table(file);
    for pair in table.windows(2) {
        assert!(pair[0].start < pair[1].start && pair[0] != Row { start: pair[0].start, ..pair[1] }, "{pair:?}");
    }
    assert_eq!(table.last().unwrap().cfa, Cfa::Unknown);
    let listing = run("readelf", &["--debug-dump=frames-interp,no-follow-links"], file);
    let mut compared = 0;
    for entry in listing.split("\n\n").filter(|entry| entry.contains(" FDE ")) {
        let mut lines = entry.trim().lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        let end = hex(lines.next().unwrap().last().unwrap().rsplit('.').next().unwrap());
        let Some(columns) = lines.next() else { continue };
        let rows: Vec<_> = lines.collect();
        for (index, fields) in rows.iter().enumerate() {
            let start = hex(fields[0]);
            let next = rows.get(index + 1).map_or(end, |fields| hex(fields[0]));
            let rule = |name| columns.iter().position(|&column| column == name).map_or("u", |at| fields[at]);
            let (cfa, offset) = match rule("CFA").split_at(3) {
                ("rsp", offset) => (Cfa::Rsp, offset),
                ("rbp", offset) => (Cfa::Rbp, offset),
                _ => continue,
            };
            if fields.len() != columns.len() || rule("ra") != "c-8" || rule("rbp") == "exp" || start >= next {
                continue;
            }
            let rbp_offset = rule("rbp").strip_prefix('c').map_or(0, |offset| offset.parse().unwrap());
            for address in [start, next - 1] {
                let row = Row::find(&table, address as u32);
                let expected = (cfa, offset.parse().unwrap(), rbp_offset);
                assert_eq!((row.cfa, row.cfa_offset, row.rbp_offset), expected, "{file:?} at {address:x}");
            }
            compared += 1;
        }
    }
    compared
}

#[test]
fn system_libraries_agree_with_readelf() {
    require(&["g++", "libssl-dev"]);
    for name in ["libc.so.6", "libstdc++.so.6", "libcrypto.so"] {
        assert!(compare_with_readelf(&system_library(name)) > 10_000);
    }
    let libc = table(&system_library("libc.so.6"));
    for cfa in [Cfa::Signal, Cfa::Outermost, Cfa::Plt] {
        assert!(libc.iter().any(|row| row.cfa == cfa), "{cfa:?}");
    }
}

#[test]
fn debug_frame_fills_the_gaps() {
    let folder = Folder::default();
    let program = folder.compile(PLAIN, &["-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer", "-gz"]);
    let main = code_of(&program, "main").start;
    assert!(!Elf::open(&program).unwrap().function_ranges().iter().any(|range| range.start.0 == main));
    assert_eq!(Row::find(&table(&program), main as u32).cfa, Cfa::Rsp);
    assert!(compare_with_readelf(&program) > 5);
}

#[test]
fn realigned_frames_have_rules() {
    let folder = Folder::default();
    let program = folder.compile("tests/programs/symbols/frames.c", &[]);
    let table = table(&program);
    let rules = |name| {
        let rows = code_of(&program, name).map(|address| Row::find(&table, address as u32));
        let mut rules: Vec<_> = rows.map(|row| (row.cfa, row.cfa_offset)).collect();
        rules.dedup();
        rules
    };
    assert_eq!(rules("by_hand"), [(Cfa::Rsp, 8), (Cfa::Unknown, 0), (Cfa::BehindRsp, 88), (Cfa::Rsp, 8)]);
    assert!(rules("realigned").iter().any(|&(cfa, _)| cfa == Cfa::BehindRbp));
    assert_eq!(rules("realigned").last(), Some(&(Cfa::Rsp, 8)));
    assert_eq!(rules("_start"), [(Cfa::Outermost, 0)]);
}

#[test]
fn every_linkers_plt_unwinds() {
    require(&["lld"]);
    let cases = [
        (["-fuse-ld=bfd", "-Wl,-z,lazy"], 11),
        (["-fuse-ld=lld", "-Wl,-z,lazy"], 11),
        (["-fuse-ld=lld", "-Wl,-z,force-ibt"], 9),
    ];
    for (flags, pushed_at) in cases {
        let folder = Folder::default();
        let program = folder.compile(PLAIN, &flags);
        let sections = run("objdump", &["--section-headers", "--section=.plt"], &program);
        let plt = hex(sections.split_whitespace().skip_while(|&word| word != ".plt").nth(2).unwrap()) as u32;
        let table = table(&program);
        let rules = [0, 6, 16, 32].map(|offset| Row::find(&table, plt + offset)).map(|row| (row.cfa, row.cfa_offset));
        assert_eq!(rules, [(Cfa::Rsp, 16), (Cfa::Rsp, 24), (Cfa::Plt, pushed_at), (Cfa::Plt, pushed_at)], "{flags:?}");
        assert!(compare_with_readelf(&program) > 0);
    }
}
