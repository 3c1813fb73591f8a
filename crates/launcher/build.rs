//! Compiles `src/sys` into a static executable. Cargo cannot build one target of a package without libc and unwinding.

use std::env::var;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=src/sys");
    println!("cargo::rustc-check-cfg=cfg(launcher)");
    let mut rustc = Command::new(var("RUSTC").unwrap());
    rustc.args(["src/sys/mod.rs", "--crate-name=launcher", "--cfg=launcher", "--edition=2024"]);
    rustc.args(["--target", &var("TARGET").unwrap(), "--out-dir", &var("OUT_DIR").unwrap()]);
    rustc.args(["-Copt-level=2", "-Cpanic=abort", "-Crelocation-model=static", "-Cstrip=symbols"]);
    rustc.arg("-Clink-args=-nostdlib -static").args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    assert!(rustc.status().unwrap().success(), "cannot compile the launcher");
}
