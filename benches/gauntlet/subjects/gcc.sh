# shellcheck shell=bash
# The compiler, assembler and linker under make's job server.
# install: g++ make
# unit: cc1 c_parse_file 8
# call: make posix_spawn 8
# frame: toplev::main
# work: gimple_* c_parse* lra*
# modules: cc1 make *-as *-ld.bfd *-gcc-12 libc.so.6 libbfd*
run() {
  cp "$REPOSITORY"/tests/programs/truth/{truth.h,barrier.c,cold.c,disk.c,handoff.c,lock.c,paced.c,phases.c,uneven.c} .
  make -j3 CFLAGS='-O2 -pthread' barrier cold disk handoff lock paced phases uneven >&2
  cksum barrier cold disk handoff lock paced phases uneven
}
