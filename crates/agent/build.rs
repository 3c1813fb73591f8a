//! Tells `whyprof-record`, which compiles the agent's shared object itself, where this crate's source is.

fn main() {
    println!("cargo::metadata=source={}/src", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rustc-check-cfg=cfg(preload)");
    println!("cargo::rerun-if-changed=build.rs");
}
