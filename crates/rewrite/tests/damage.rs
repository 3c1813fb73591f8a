//! Code, jump tables, call frame information and exception tables that make no sense are analysed without a panic.

use binary::Elf;
use layout::FileAddress;
use rand::prelude::*;
use std::path::Path;
use std::process::Command;
use testkit::{Folder, fuzz, require, succeed};
use whyprof_rewrite::{Arrival, Builder, Callees, Contents, Counting, Island, Pace, Selection, Stub};

/// The offset and size in the file of each section that the analysis reads, according to objdump.
fn sections(program: &Path) -> Vec<(usize, usize)> {
    const READ: [&str; 8] =
        [".text", ".plt", ".rodata", ".eh_frame", ".gcc_except_table", ".rela.dyn", ".rela.plt", ".dynsym"];
    require(&["binutils"]);
    let table = String::from_utf8(succeed(Command::new("objdump").arg("-h").arg(program)).stdout).unwrap();
    let rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let number = |digits| usize::from_str_radix(digits, 16).unwrap();
    rows.filter(|row| row.len() == 7 && READ.contains(&row[1])).map(|row| (number(row[5]), number(row[2]))).collect()
}

/// Asks for everything that any mode does.
fn instrument(elf: &Elf, random: &mut StdRng) -> (Island, Counting) {
    let entries: Vec<FileAddress> = elf.function_ranges().iter().map(|range| range.start).collect();
    let (callees, mut builder) = (Callees::new(elf), Builder::new(elf));
    for &entry in &entries {
        let _answers = (callees.reads_return_address(entry, |_| false), callees.implementations(entry));
    }
    builder.hook_syscalls(|_| true);
    if random.random() {
        let pace = *[Pace::Every, Pace::Counted(8), Pace::Timed].choose(random).unwrap();
        return builder.finish_counting_paths(&Selection { functions: None, limit: 64, earlier: &[], pace });
    }
    builder.divert_calls(&elf.imports().into_iter().map(|import| (import, Stub::Progress(0))).collect::<Vec<_>>());
    if random.random() {
        builder.probe_entries(&entries.iter().map(|&entry| (entry, 1, true)).collect::<Vec<_>>(), false);
    } else {
        builder.on_arrival(&entries.iter().map(|&entry| (entry, Arrival::Work(1))).collect::<Vec<_>>());
    }
    let within: Vec<_> = entries.iter().map(|entry| FileAddress(entry.0 + random.random_range(0..40))).collect();
    let _refusals = builder.count_at(&within, 1);
    builder.count_spins();
    builder.watch_increments();
    (builder.finish(), Counting::default())
}

#[test]
fn damaged_modules_get_islands_whose_patches_and_paths_are_sound() {
    for (source, flag) in [("leaves.cc", "-pie"), ("shapes.c", "-pie"), ("shapes.c", "-no-pie")] {
        let folder = Folder::default();
        let program = folder.compile(&format!("tests/programs/paths/{source}"), &[flag, "-g0"]);
        let (whole, sections, mut skipped) = (std::fs::read(&program).unwrap(), sections(&program), 0);
        fuzz(1500, |seed| {
            let (mut random, mut bytes) = (StdRng::seed_from_u64(seed), whole.clone());
            let (offset, size) = *sections.choose(&mut random).unwrap();
            for _ in 0..random.random_range(1..=size.min(300) / 8) {
                let at = offset + random.random_range(0..size);
                let value =
                    *[0, 0xff, 0x80, bytes[at] ^ 1, random.random(), random.random()].choose(&mut random).unwrap();
                bytes[at..at + [1, 1, 1, 4, 9].choose(&mut random).unwrap()].fill(value);
            }
            let (island, counting) = instrument(&Elf::from_bytes(&program, bytes).unwrap(), &mut random);
            assert!(island.patches.is_sorted_by(|one, next| one.address + u32::from(one.length) <= next.address));
            let block = whyprof_rewrite::pack(island, counting, &[], Vec::new());
            let contents = Contents::of(&block).unwrap();
            let (counted, graphs) = (&contents.counted, contents.graphs(&block));
            let decode = |it: &whyprof_rewrite::CountedFunction| {
                let counts: Vec<_> = (0..it.counters.min(200)).map(|counter| (counter, u64::MAX)).collect();
                it.decode(graphs, &counts, &[(0, 1, 1), (5, 0, u64::MAX)], 3)
            };
            let functions = counted.functions.iter().map(decode).collect();
            let modules = vec![profile::paths::Module { functions, ..Default::default() }];
            assert!(profile::paths::Paths { modules }.is_sound());
            skipped += counted.skipped.len();
        });
        assert!(skipped > 0, "the damage went unnoticed");
    }
}
