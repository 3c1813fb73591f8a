//! Reads what real compilers and linkers write, and checks it against binutils.

mod elf;
mod inspect;
mod support;
mod unwind;
