use crate::support::*;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use testkit::{Folder, require, succeed};

/// Moves the symbols and debug information of `program` to a file that it links to.
fn separate(program: &Path) -> PathBuf {
    let debug = program.with_extension("debug");
    succeed(Command::new("objcopy").args(["--only-keep-debug", "--compress-debug-sections"]).args([program, &debug]));
    run("objcopy", &["--strip-all", "--add-gnu-debuglink", debug.to_str().unwrap()], program);
    debug
}

#[track_caller]
fn assert_problem(program: &Path, words: &str) {
    let problems = symbols(program).problems();
    assert!(problems.len() == 1 && problems[0].contains(words), "{problems:?}");
}

#[test]
fn a_debug_link_is_followed_and_checked() {
    let (folder, elsewhere) = (Folder::default(), Folder::default());
    let program = folder.compile(PLAIN, &[]);
    let spin = code_of(&program, "spin");
    let debug = separate(&program);
    let link = elsewhere.path().join("link");
    std::os::unix::fs::symlink(&program, &link).unwrap();
    assert_complete(&symbols(&link), spin.clone());

    fs::create_dir(folder.path().join(".debug")).unwrap();
    fs::rename(&debug, folder.path().join(".debug/plain.debug")).unwrap();
    fs::copy(separate(&elsewhere.compile(PLAIN, &["-O1"])), &debug).unwrap();
    assert_complete(&symbols(&program), spin);

    fs::remove_dir_all(folder.path().join(".debug")).unwrap();
    assert!(!symbols(&program).has_lines());
    assert_problem(&program, "plain.debug\" is from another build");
}

#[test]
fn the_systems_debug_files_are_found_by_build_id() {
    require(&["libc6-dbg"]);
    let symbols = symbols(&system_library("libc.so.6"));
    for (name, file) in [("read", "/read.c"), ("free", "/malloc.c"), ("_int_malloc", "/malloc.c")] {
        let function = symbols.functions().iter().find(|function| function.name == name).expect(name);
        let frame = symbols.frames(function.range.start).pop().unwrap();
        assert!(frame.function == name && frame.line.as_ref().unwrap().file.ends_with(file), "{frame:?}");
    }
    assert!(symbols.functions().is_sorted_by(|one, next| one.range.start < next.range.start));
    assert_eq!(symbols.problems(), [""; 0]);
}

#[test]
fn what_dwz_moves_out_is_found() {
    require(&["dwz"]);
    for flags in [&[][..], &["--dwarf-5"]] {
        let folder = Folder::default();
        let program = folder.compile(PLAIN, &[]);
        let spin = code_of(&program, "spin");
        fs::copy(&program, folder.path().join("twin")).unwrap();
        succeed(Command::new("dwz").current_dir(folder.path()).args(flags).args(["-m", "common", "plain", "twin"]));
        assert_complete(&symbols(&program), spin);
        fs::remove_file(folder.path().join("common")).unwrap();
        assert_problem(&program, "common\" is missing");
    }
}

#[test]
fn split_units_are_found_in_a_package_or_beside_a_moved_program() {
    require(&["clang", "llvm"]);
    for (compiler, version, packer) in [("gcc", "-gdwarf-4", "dwp"), ("clang", "-gdwarf-5", "llvm-dwp")] {
        let (folder, elsewhere) = (Folder::default(), Folder::default());
        let built = folder.compile_with(compiler, PLAIN, &["-gsplit-dwarf", version]);
        let spin = code_of(&built, "spin");
        let package = built.with_extension("dwp");
        succeed(Command::new(packer).current_dir(folder.path()).arg("-e").arg(&built).arg("-o").arg(&package));
        let program = elsewhere.path().join("plain");
        fs::rename(&built, &program).unwrap();
        let dwo = program.with_extension("dwo");
        fs::rename(built.with_extension("dwo"), &dwo).unwrap();
        assert_complete(&symbols(&program), spin.clone());

        folder.compile_with(compiler, PLAIN, &["-gsplit-dwarf", version, "-O0"]);
        fs::remove_file(dwo).unwrap();
        assert_problem(&program, "plain.dwo\" is missing or from another build");
        assert_eq!(symbols(&program).find_line("plain.c", line(PLAIN, "leaf").number).matches[0].starts.len(), 2);

        fs::rename(package, program.with_extension("dwp")).unwrap();
        assert_complete(&symbols(&program), spin);
    }
}
