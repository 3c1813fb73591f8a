# shellcheck shell=bash
# V8: generated code, WebAssembly's trap handler, a worker, libuv's pool and a child process.
# install: nodejs
# unit: node uv_spawn 3
# call: node pthread_create 5-50
# frame: v8::internal::Scavenger
# work: uv_* v8::internal::Heap::* v8::internal::Runtime_*
# modules: *node* libc.so.6 libstdc++*
run() { node "$PROGRAMS/busy.js"; }
