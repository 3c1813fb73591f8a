use crate::support::*;
use layout::FileAddress;
use rand::prelude::*;
use std::fs;
use std::sync::Arc;
use testkit::{Folder, fuzz};
use whyprof_binary::{Elf, Symbols, inspect};

#[test]
fn damaged_files_still_get_answers() {
    for flag in ["-gdwarf-5", "-gdwarf-4", "-gz", "-gsplit-dwarf"] {
        let folder = Folder::default();
        let program = folder.compile(PLAIN, &[flag, "-Wl,-z,noseparate-code,-z,norelro"]);
        let (whole, code) = (fs::read(&program).unwrap(), code_of(&program, "spin"));
        let mut reported = 0;
        fuzz(1500, |round| {
            let mut random = StdRng::seed_from_u64(round);
            let mut bytes = whole.clone();
            for _ in 0..random.random_range(1..20) {
                let at = random.random_range(0..bytes.len() - 8);
                let value = *[0, 0xff, random.random()].choose(&mut random).unwrap();
                bytes[at..at + [1, 1, 1, 8].choose(&mut random).unwrap()].fill(value);
            }
            if round % 10 == 0 {
                bytes.truncate(random.random_range(0..whole.len()));
            }
            fs::write(&program, &bytes).unwrap();
            let _verdict = inspect(&program);
            let Ok(elf) = Elf::open(&program) else { return };
            assert!(elf.unwind_table().is_sorted_by(|row, next| row.start < next.start));
            let _identity = (elf.build_id(), elf.soname(), elf.is_go());
            let symbols = Symbols::new(Arc::new(elf));
            assert!((0..code.end).step_by(16).all(|address| !symbols.frames(FileAddress(address)).is_empty()));
            assert!(symbols.functions().is_sorted_by_key(|function| function.range.start));
            assert!(symbols.find_line("plain.c", 8).matches.iter().all(|found| !found.starts.is_empty()));
            reported += symbols.problems().iter().filter(|clause| clause.contains("damaged")).count();
        });
        assert!(reported > 100, "{flag}: {reported}");
    }
}
