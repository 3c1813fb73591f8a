//! Reads what real compilers and linkers write, and checks it against binutils.

mod damage;
mod debug_files;
mod elf;
mod frames;
mod inspect;
mod privilege;
mod search;
mod support;
mod unwind;
