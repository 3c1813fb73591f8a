use crate::support::{PLAIN, system_library};
use std::fs;
use std::path::{Path, PathBuf};
use testkit::{Folder, require};
use whyprof_binary::{Unfit, inspect};

fn write(folder: &Folder, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.path().join(name);
    fs::write(&path, contents).unwrap();
    path
}

#[track_caller]
fn assert_unfit(path: &Path, words: &str, runs: bool) {
    let unfit = inspect(path).unwrap_err();
    assert!(unfit.to_string().contains(words), "{unfit}");
    assert_eq!(unfit.runs(), runs, "{unfit}");
}

#[test]
fn dynamic_programs_and_the_loader_are_fit() {
    let folder = Folder::default();
    for flags in [["-pie"], ["-no-pie"]] {
        let program = folder.compile(PLAIN, &flags);
        assert_eq!(inspect(&program).unwrap(), program);
    }
    inspect(&system_library("ld-linux-x86-64.so.2")).unwrap();
}

#[test]
fn scripts_are_followed_as_deep_as_the_kernel_goes() {
    let folder = Folder::default();
    let mut script = write(&folder, "1", "#! \t/bin/sh -e\r\n");
    for depth in 2..=6 {
        assert_eq!(inspect(&script).unwrap(), Path::new("/bin/sh"));
        script = write(&folder, &depth.to_string(), format!("#!{}", script.display()));
    }
    std::assert_matches!(inspect(&script), Err(Unfit::TooDeep));
}

#[test]
fn files_that_are_no_programs() {
    let folder = Folder::default();
    let whole = fs::read("/bin/sh").unwrap();
    let arm = [&whole[..18], &[183, 0], &whole[20..]].concat();
    let long = format!("#!{}bin/sh\n", "/".repeat(300));
    let cases: [(&[u8], &str); 11] = [
        (b"", "empty"),
        (b"echo hello\n", "neither"),
        (b"\xef\xbb\xbf#!/bin/sh\n", "byte order mark"),
        (b"#!/bin/sh\r\n", "CR LF"),
        (b"#!/no/\x1bshell\n", r"/no/\u{1b}shell"),
        (b"#! \n", "no interpreter"),
        (long.as_bytes(), "no interpreter"),
        (&whole[..10], "truncated"),
        (&whole[..100], "truncated"),
        (&whole[..whole.len() / 2], "truncated"),
        (&arm, "another architecture"),
    ];
    for (contents, words) in cases {
        assert_unfit(&write(&folder, "file", contents), words, false);
    }
    assert_unfit(&folder.path().join("missing"), "cannot be read", false);
    assert_unfit(folder.path(), "not a regular file", false);
}

#[test]
fn programs_that_cannot_take_the_agent() {
    require(&["gcc-multilib", "musl-tools"]);
    let cases = [
        ("gcc", "-c", "object file", false),
        ("gcc", "-shared", "shared library", false),
        ("gcc", "-static", "statically", true),
        ("gcc", "-static-pie", "statically", true),
        ("gcc", "-m32", "32-bit", true),
        ("gcc", "-Wl,--dynamic-linker=/no/loader", "/no/loader", false),
        ("musl-gcc", "-pie", "musl", true),
    ];
    for (compiler, flag, words, runs) in cases {
        let folder = Folder::default();
        let program = folder.compile_with(compiler, PLAIN, &["-fPIC", flag]);
        assert_unfit(&program, words, runs);
        assert_unfit(&write(&folder, "script", format!("#!{}\n", program.display())), words, runs);
    }
}
