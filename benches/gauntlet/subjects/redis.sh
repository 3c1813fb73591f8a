# shellcheck shell=bash
# jemalloc, Lua, and a snapshot from a forked child. The program is a link to redis-check-rdb.
# unpack: redis-server redis-tools
# unit: redis-server incrCommand 30000
# call: redis-server fork 1
# frame: aeMain
# work: *Command dict* sds*
ask() { redis-cli -h 127.0.0.1 -p "$PORT" "$@"; }

run() {
  serve redis-server --bind 127.0.0.1 --port "$PORT" --save '' --enable-debug-command local
  redis-benchmark -h 127.0.0.1 -p "$PORT" -c 8 -P 2 -n 30000 -t incr,lpush,sadd -q >&2
  ask eval 'local n = 0; for i = 1, 1e6 do n = n + i % 7 end; return {n, pcall(error, "x")}' 0
  ask bgsave
  until ask info persistence | grep rdb_bgsave_in_progress:0; do sleep 0.1; done
  ask debug reload nosave
  ask debug digest
  ask shutdown
  served
}
