#!/bin/bash
# stage.sh SUBJECT prepare|run: calls a function of a subject. `prepare` fills $PREPARED, which holds the unpacked
# packages. Each `run` has a new folder.
set -euo pipefail
export LC_ALL=C PREPARED=$PWD PROGRAMS=$REPOSITORY/benches/gauntlet/programs
export PATH=$PWD/usr/bin:$PWD/usr/sbin:/usr/bin:/usr/sbin:$PATH

prepare() { :; }

as_nobody() { setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"; }

# Starts a server that ends by itself at the latest after five minutes, and waits until it listens.
serve() {
  timeout --foreground --kill-after=5 300 "$@" >&2 &
  server=$!
  trap 'kill "$server"' EXIT
  until (: <>"/dev/tcp/127.0.0.1/$PORT") 2>/dev/null; do
    kill -0 "$server"
    sleep 0.1
  done
}

# Waits for the server to end, which must be with success.
served() {
  trap - EXIT
  wait "$server"
}

# Gets a path, with curl's ranges, from the server.
get() { curl --no-progress-meter --noproxy '*' --parallel --parallel-max 8 "http://127.0.0.1:$PORT/$1"; }

# Keeps the lines of CPython's test runner that give results. All of them go to standard error.
python_verdicts() { tee /dev/stderr | grep -E '^(OK|FAILED|FAIL:|ERROR:|Ran [0-9]+ test|Fatal)' | sed 's/ in [0-9.]*s$//'; }

# Runs the awkward programs in the present folder.
awkward() {
  for program in $(find . -maxdepth 1 -type f -executable ! -name '*.so' | sort); do
    echo "$program: $("$program")"
  done
}

# Builds the awkward programs with the compiler and glibc of a Debian release.
bootstrap() {
  if [ ! -e "$KEPT/$1/ready" ]; then
    rm -rf --one-file-system "${KEPT:?}/$1"
    debootstrap --variant=minbase --include=g++ "$1" "$KEPT/$1"
    touch "$KEPT/$1/ready"
  fi
  rm -rf --one-file-system "$KEPT/$1"/{programs,built}
  cp -r "$REPOSITORY/tests/programs" "$KEPT/$1"
  inside "$1" 'cd /programs; awkward/build /built awkward/*.{c,cc} causal/{own_signals,interrupted,small_sig*}.c causal/cancelled.cc'
}

# Runs a line of bash in that release. The mount of /proc ends with it.
inside() {
  unshare --mount-proc="$KEPT/$1/proc" chroot "$KEPT/$1" bash -c "set -e; $(declare -f awkward); $2"
}

# shellcheck source=/dev/null
. "$1"
if [ "$2" = run ]; then
  cd "$(mktemp --directory --tmpdir="$PWD")"
  chmod 777 .
fi
"$2"
