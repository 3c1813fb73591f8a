# shellcheck shell=bash
# Go: static, position-independent without libc, and with cgo. Only the C code can be measured.
# install: golang-go gcc zlib1g-dev
# flags: --all-programs
# unit: libz.so.1 adler32 20000
# call: mktemp mkdir 1
# frame: adler32
# note: holds Go code
prepare() {
  export GOCACHE=$KEPT/go GOFLAGS=-buildvcs=false
  CGO_ENABLED=0 go build -o static "$PROGRAMS"/{busy,sum_pure}.go
  CGO_ENABLED=0 go build -buildmode=pie -o pie "$PROGRAMS"/{busy,sum_pure}.go
  CGO_ENABLED=1 go build -o cgo "$PROGRAMS"/{busy,sum_cgo}.go
}

run() { for program in static pie cgo; do "$PREPARED/$program"; done; }
