# shellcheck shell=bash
# A server on tokio's work-stealing runtime.
# install: curl
# unit: server server::answer 4000
# call: server send 4000
# frame: server::answer
# work: tokio::* mio::*
prepare() {
  "$CARGO" build --release --manifest-path "$REPOSITORY/Cargo.toml" --package runtimes --example server
  cp "$KEPT/../../release/examples/server" .
}

run() {
  serve "$PREPARED/server" "$PORT" 4000
  get '[1-4000]' | sort | cksum
  served
}
