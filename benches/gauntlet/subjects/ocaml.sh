# shellcheck shell=bash
# A precise collector, which finds each frame's pointers by its return address. Only the C library can be measured.
# install: ocaml-nox
# flags: --all-programs
# unit: libc.so.6 getppid 1000000-1000010
# call: mktemp mkdir 1
# frame: caml_start_program
# note: looks up return addresses
prepare() {
  cat >busy.ml <<'END'
module Numbers = Set.Make (Int)
let () =
  for _ = 1 to 1000000 do ignore (Unix.getppid ()) done;
  List.init 500000 (fun n -> n * 7919 mod 100003) |> Numbers.of_list |> Numbers.cardinal |> print_int
END
  ocamlopt -I +unix unix.cmxa busy.ml -o busy
}

run() { "$PREPARED/busy"; }
