//! Compiles the agent into the shared object that this crate embeds.
//!
//! It calls rustc itself, because the object needs settings that Cargo only has for a whole build: no unwinding,
//! no libc, and none of the user's flags, which could enable registers that the agent's hooks do not save.

use std::env::var;
use std::process::Command;

fn compile(name: &str, source: &str, flags: &[&str]) {
    println!("cargo::rerun-if-changed={source}");
    let mut rustc = Command::new(var("RUSTC").unwrap());
    rustc.current_dir(var("OUT_DIR").unwrap()).arg(format!("{source}/lib.rs")).arg(format!("--crate-name={name}"));
    rustc.args([
        "--edition=2024",
        "--target",
        &var("TARGET").unwrap(),
        &format!("--remap-path-prefix={source}={name}"),
    ]);
    rustc.args(["-Copt-level=3", "-Cpanic=abort", "-Cforce-unwind-tables", "-Ccodegen-units=1"]).args(flags);
    rustc.args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    assert!(rustc.status().unwrap().success(), "cannot compile the {name} crate for the agent");
}

fn main() {
    compile("layout", &var("DEP_WHYPROF_LAYOUT_SOURCE").unwrap(), &["--crate-type=rlib"]);
    let flags = [
        "--crate-type=cdylib",
        "--cfg=preload",
        "--extern=layout=liblayout.rlib",
        "-Clto",
        "-Cstrip=symbols",
        "-Clink-args=-nostdlib -Wl,-z,initfirst,-z,nodelete,-Bsymbolic",
    ];
    compile("agent", &var("DEP_WHYPROF_AGENT_SOURCE").unwrap(), &flags);
}
