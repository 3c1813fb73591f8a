# shellcheck shell=bash
# The awkward programs with glibc 2.41.
# install: debootstrap
# unit: libc.so.6 getppid 20000-40000
# call: cxx_throw getppid 1000
# frame: __libc_start_main
# work: aw_* main
prepare() { bootstrap trixie; }

run() { inside trixie 'cd /built; awkward'; }
