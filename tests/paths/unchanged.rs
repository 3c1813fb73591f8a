//! The program behaves as it does alone.

use crate::{desk, function, paths, profile};
use testkit::{Condition, Desk, Said, awkward, repository, require};

#[test]
fn awkward_programs_pass_with_every_module_cloned() {
    let builder = desk();
    let programs = awkward(&builder.folder);
    let script = r#"cd "$0"; for program; do said=$("$program") && test "$said" = OK || echo "$program: $said"; done; echo done"#;
    for (condition, flags) in [(Condition::AsIs, "--module=*"), (Condition::Unprivileged, "--delay=0")] {
        let desk = Desk::new(env!("CARGO_BIN_EXE_whyprof"), condition);
        let command = [flags, "--all-programs", "--", "sh", "-c", script, builder.folder.path().to_str().unwrap()];
        let said = paths(&desk, command.into_iter().chain(programs.iter().map(|path| path.to_str().unwrap())));
        assert_eq!((said.status, &*said.stdout), (Some(0), "done\n"), "{}", said.stderr);
        assert!(said.stderr.contains("\nswapcontext: "), "{}", said.stderr);
    }
}

#[test]
fn debian_programs_give_the_same_output() {
    require(&["lua5.4", "sqlite3", "python3.11", "perl", "zstd", "xz-utils", "gdb"]);
    let desk = desk();
    let [lua, python] = ["lua", "py"].map(|kind| repository(&format!("benches/workloads/mixed.{kind}")));
    let (lua, python) = (lua.to_str().unwrap(), python.to_str().unwrap());
    let sql = "create table t as select value % 97 a, hex(value) b from generate_series(1, 20000); \
               create index i on t(b); select a, count(*), max(b) from t group by a";
    let perl =
        r#"my %n; $n{$_ * $_ % 1009}++ for 1..50000; eval { die "x\n" }; print $@, grep /^(\d)\1/, sort keys %n"#;
    let cargo = format!("{} tree --offline --manifest-path {}", env!("CARGO"), repository("Cargo.toml").display());
    let cases: [(&str, &[&str]); 8] = [
        ("lua5.4", &["lua5.4", lua, "0.1"]),
        ("libsqlite3.so.0", &["/usr/bin/sqlite3", ":memory:", sql]),
        ("python3.11", &["/usr/bin/python3.11", python]),
        ("perl", &["perl", "-e", perl]),
        (
            "zstd",
            &["sh", "-c", "/usr/bin/zstd -T2 -12 </usr/bin/perl | tee packed | /usr/bin/zstd -d | cksum; cksum packed"],
        ),
        (
            "liblzma*",
            &["sh", "-c", "/usr/bin/xz -1 -T2 </usr/bin/perl | tee packed | /usr/bin/xz -d | cksum; cksum packed"],
        ),
        // gdb reports each error by a C++ exception.
        ("gdb", &["gdb", "-nx", "-batch", "-ex", "print 1/0", "-ex", "disassemble Perl_sv_clear", "/usr/bin/perl"]),
        ("cargo", &["sh", "-c", &cargo]),
    ];
    for (module, command) in cases {
        let said = paths(&desk, [&["--module", module, "--"], command].concat());
        let alone = std::process::Command::new(command[0]).args(&command[1..]).current_dir(desk.folder.path()).output();
        assert_eq!((said.status, said.stdout.as_bytes()), (Some(0), &*alone.unwrap().stdout), "{}", said.stderr);
        let line = said.stderr.lines().find(|line| line.contains("functions instrumented")).unwrap().replace(',', "");
        let [instrumented, all, ran] =
            line.split(' ').filter_map(|word| word.parse::<f64>().ok()).collect::<Vec<_>>()[..]
        else {
            panic!("{line}")
        };
        assert!(instrumented >= 0.98 * all && ran > 30.0, "{line}");
    }
}

#[test]
fn an_unwinder_that_is_linked_in_works_as_a_clone() {
    let desk = desk();
    let program = desk.folder.compile(crate::LEAVES, &["-static-libgcc", "-static-libstdc++"]);
    assert_eq!(function(&profile(&desk, &[], &[program.to_str().unwrap()]), "__cxa_throw")["entries"], 14);
}

#[test]
fn a_coroutine_that_changes_threads_runs_as_it_does_alone() {
    let desk = desk();
    let program = desk.folder.compile("tests/programs/paths/migrates.c", &[]);
    assert_eq!(function(&profile(&desk, &[], &[program.to_str().unwrap()]), "resume")["entries"], 1000);
}

#[test]
fn a_rust_backtrace_names_the_callers() {
    let desk = desk();
    let source = desk.folder.path().join("trace.rs");
    let text = "#[inline(never)] fn inner() { println!(\"{}\", std::backtrace::Backtrace::force_capture()) }
        #[inline(never)] fn outer() { inner(); println!() } fn main() { outer(); println!() }";
    std::fs::write(&source, text).unwrap();
    desk.folder.compile(source.to_str().unwrap(), &[]);
    let said = paths(&desk, ["./trace"]);
    let names: Vec<&str> = said.stdout.lines().filter_map(|line| Some(line.split_once(": trace::")?.1)).collect();
    assert_eq!(names, ["inner", "outer", "main"], "{said:?}");
}

#[test]
fn without_address_space_the_program_runs_unprofiled() {
    let desk = desk();
    desk.folder.compile(crate::SHAPES, &[]);
    let script = r#"ulimit -v 4000000; ./shapes; "$WHYPROF" paths -o last.whyprof -- ./shapes"#;
    let said = Said::from(desk.shell(script).env("XDG_CACHE_HOME", desk.folder.path()).output().unwrap());
    let lines: Vec<&str> = said.stdout.lines().collect();
    assert!(lines.len() == 2 && lines[0] == lines[1], "{said:?}");
    assert!(said.stderr.contains("ulimit -v"), "{}", said.stderr);
}
