//! Kinds of program that break what whyprof usually assumes. Each must run as it does alone.

use std::process::Command;
use testkit::{Condition, Desk, is_root, require, succeed};

const MODES: [&str; 6] = [
    "causal",
    "calls --period=1",
    "calls --outliers",
    "paths --module=*",
    "paths --sample --ticks=2",
    "work --counter=cpu_ns,allocations --function=*",
];

fn desk() -> Desk {
    Desk::new(env!("CARGO_BIN_EXE_whyprof"), Condition::AsIs)
}

fn desk_with(program: &str, flags: &[&str]) -> Desk {
    let desk = desk();
    desk.folder.compile(&format!("tests/programs/support/{program}.c"), &[&["-w"], flags].concat());
    desk
}

/// Runs `command`, which must print `OK`, and returns whyprof's words.
#[track_caller]
fn passes(desk: &Desk, mode: &str, command: &str) -> String {
    let said = desk.run(&format!("{mode} -- {command}"), &[]);
    assert_eq!((said.status, &*said.stdout), (Some(0), "OK\n"), "{mode} {command}: {}", said.stderr);
    said.stderr
}

#[test]
fn a_seccomp_sandbox_is_left_alone_only_if_it_might_kill() {
    let desk = desk_with("sandboxed", &["-fno-builtin"]);
    for mode in MODES {
        for (kind, is_left) in [("strict", true), ("allowing", true), ("prctl", true), ("denying", false)] {
            let said = passes(&desk, mode, &format!("./sandboxed {kind}"));
            assert_eq!(said.contains("sandboxed entered a seccomp sandbox"), is_left, "{mode} {kind}: {said}");
        }
    }
}

#[test]
fn counts_go_on_in_a_sandbox() {
    let desk = desk_with("sandboxed", &["-fno-builtin"]);
    passes(&desk, "work --function=work", "./sandboxed strict");
    let counts: Vec<_> = desk.json()["work"].as_array().unwrap().iter().map(|kind| kind["count"].clone()).collect();
    assert_eq!(counts, [2, 2]);
    passes(&desk, "paths --period=65537 --burst=10", "./sandboxed strict");
    assert!(desk.json()["paths"]["executions"].as_f64().unwrap() > 55e6);
}

#[test]
fn a_sandbox_may_follow_the_window() {
    let desk = desk_with("sandboxed", &["-fno-builtin"]);
    for mode in ["run", "paths", "paths --sample"] {
        passes(&desk, &format!("{mode} --duration=0.2"), "./sandboxed late");
    }
}

#[test]
fn counted_bursts_leave_the_floating_point_flags_alone() {
    passes(&desk_with("float_flags", &["-lm"]), "paths --period=100003 --burst=20", "./float_flags");
}

#[test]
fn a_refused_mlockall_keeps_what_was_locked() {
    passes(&desk_with("locked", &[]), "calls", "./locked refused");
}

#[test]
fn a_conservative_collector_is_known_by_its_code() {
    for spill in ["__builtin_unwind_init()", "setjmp(registers)", "getcontext(&context)"] {
        for linkage in ["-fplt", "-fno-plt"] {
            let desk = desk_with("collector", &[&format!("-DSPILL={spill}"), linkage]);
            assert!(passes(&desk, "calls", "./collector").contains("garbage collector"), "{spill}");
        }
    }
    let desk = desk_with("collector", &["-DSPILL=if (!setjmp(registers)) return 0"]);
    require(&["libssl3"]);
    // OpenSSL's assembly pushes registers that it never uses.
    assert!(!passes(&desk, "calls", "env LD_PRELOAD=libcrypto.so.3 ./collector").contains("garbage collector"));
}

#[test]
fn a_restartable_sequence_stays_where_the_kernel_guards_it() {
    let desk = desk_with("restartable", &[]);
    MODES.iter().for_each(|mode| _ = passes(&desk, mode, "./restartable"));
}

#[test]
fn code_that_is_written_to_is_left_alone() {
    for flag in ["-DWRITABLE", "-Wl,-z,notext"] {
        let desk = desk_with("written_code", &[flag]);
        for mode in ["calls", "paths"] {
            assert!(passes(&desk, mode, "./written_code").contains("is written to"));
        }
    }
}

#[test]
fn a_call_from_a_virtual_machines_code_keeps_its_return_address() {
    let desk = desk_with("machine", &[]);
    passes(&desk, "work --function=runtime", "./machine");
    assert_eq!(desk.json()["work"][0]["count"], 2);
}

#[test]
fn locking_all_memory_does_not_fill_what_paths_reserves() {
    passes(&desk_with("locked", &[]), "paths", "./locked");
}

#[test]
fn a_program_without_libc_runs_unprofiled() {
    let said = passes(&desk_with("no_libc", &["-nostdlib", "-pie"]), "calls", "./no_libc");
    assert!(said.contains("does not use glibc") && !said.contains("did not load"), "{said}");
}

#[test]
fn a_setuid_program_is_judged_by_the_user_who_starts_it() {
    require(&["mount"]);
    let change = if is_root() { "setpriv --reuid=nobody --regid=nogroup --clear-groups" } else { "env" };
    let said = desk().run(&format!("calls -- {change} /usr/bin/mount --version"), &[]);
    assert!(said.status == Some(0) && said.stderr.contains("it is setuid"), "{said:?}");
}

#[test]
fn a_module_goes_by_the_link_that_led_to_it() {
    let desk = desk_with("locked", &["-s"]);
    for (link, name) in [("server", "server"), ("lock", "locked")] {
        succeed(Command::new("ln").args(["-s", "locked", link]).current_dir(desk.folder.path()));
        for glob in [name, "locked"] {
            passes(&desk, &format!("paths --module={glob}"), &format!("./{link}"));
            let first = &desk.json()["paths"]["functions"][0];
            assert!(first["module"] == name && first["name"].as_str().unwrap().starts_with(name), "{first}");
        }
    }
}
