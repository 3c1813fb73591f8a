# shellcheck shell=bash
# The toolchain that builds whyprof: cargo, rustc with its own allocator, a build script and the linker.
# flags: --all-programs
# unit: cargo cargo::main 1
# call: cargo posix_spawnp 3-20
# frame: rustc_interface
# work: cargo::compiler::*
# modules: cargo rustc rust-lld libc.so.6 libgcc_s.so.1
run() {
  mkdir src
  printf '[package]\nname = "machine"\nedition = "2024"\n' >Cargo.toml
  cp "$REPOSITORY/tests/programs/awkward/rust_plain.rs" src/main.rs
  echo 'fn main() { println!("cargo::rustc-cfg=built"); }' >build.rs
  PATH=${CARGO%/*}:$PATH "$CARGO" run --quiet --offline --release --target-dir target
}
