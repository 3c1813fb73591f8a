# shellcheck shell=bash
# A process for each client, shared memory, signals, and errors by longjmp.
# unpack: postgresql-15 postgresql-client-15
# unit: postgres heap_insert 1000
# call: pgbench PQsendQuery 7000-7100
# frame: PostgresMain
# work: Exec* heap_* LWLock*
export PATH=$PREPARED/usr/lib/postgresql/15/bin:$PATH PGHOST=127.0.0.1 PGPORT=$PORT PGUSER=nobody PGDATABASE=postgres

start() {
  serve setpriv --reuid=nobody --regid=nogroup --clear-groups \
    postgres -D data -h 127.0.0.1 -k '' -c fsync=off -c shared_buffers=32MB -c jit=off
  until pg_isready --quiet; do sleep 0.1; done
}

stop() {
  kill -INT "$(head -1 data/postmaster.pid)"
  served
}

prepare() {
  as_nobody initdb --no-sync --auth=trust --wal-segsize=1 data
  start
  pgbench --initialize
  stop
}

run() {
  cp -a "$PREPARED/data" .
  start
  pgbench --client=4 --jobs=2 --transactions=250 --random-seed=1 | grep -E 'processed|failed'
  psql -X -c 'select 1 / 0' -c 'set force_parallel_mode = on' -c 'select sum(abalance) from pgbench_accounts' 2>&1
  stop
  rm -r data
}
