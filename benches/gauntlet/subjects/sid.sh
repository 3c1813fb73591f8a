# shellcheck shell=bash
# The awkward programs with the newest glibc and gcc.
# install: debootstrap
# unit: libc.so.6 getppid 20000-40000
# call: cxx_throw getppid 1000
# frame: __libc_start_main
# work: aw_* main
prepare() { bootstrap sid; }

run() { inside sid 'cd /built; awkward'; }
