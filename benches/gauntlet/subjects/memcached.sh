# shellcheck shell=bash
# Worker threads on libevent, after a change of user.
# install: libmemcached-tools
# unpack: memcached
# unit: libevent-2.1.so.7 event_base_new_with_config 4
# call: memcached sendmsg 20000-50000
# frame: event_base_loop
# work: event_*
run() {
  serve memcached -u nobody -t 2 -l 127.0.0.1 -p "$PORT"
  memcaslap -s "127.0.0.1:$PORT" -T 1 -c 8 -x 40000 -v 1 | grep -E '^(get_misses|verify_)'
  seq 10000 >value
  memccp "--servers=127.0.0.1:$PORT" value
  memccat "--servers=127.0.0.1:$PORT" value | cksum
  kill "$(ps -o pid= --ppid "${server:?}" | tr -d ' ')"
  served
}
