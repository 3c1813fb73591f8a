# What the exports gain on Lua and SQLite, beside the compiler's own instrumentation.
#
#   make -C benches/optimise [PROGRAM=lua|sqlite] [COMPILER=clang-22|gcc]
#
# With the goal `overhead`, what recording costs beside clang's and BOLT's instrumentation.

PROGRAM = lua
COMPILER = clang-22
RUNS = 10
ROOT := $(abspath ../..)
WHYPROF = $(ROOT)/target/release/whyprof
VENDOR = $(ROOT)/target/optimise/vendor
OUT = $(ROOT)/target/optimise/$(PROGRAM)-$(COMPILER)
LLVM = /usr/lib/llvm-22/bin

SOURCES.lua = $(VENDOR)/lua-src/lua-5.4.*/*.c $(ROOT)/benches/workloads/run_lua.c -I $(VENDOR)/lua-src/lua-5.4.*/
SOURCES.sqlite = $(VENDOR)/libsqlite3-sys/sqlite3/sqlite3.c $(ROOT)/benches/workloads/run_sql.c -I $(VENDOR)/libsqlite3-sys/sqlite3
INPUT.lua = $(ROOT)/benches/workloads/mixed.lua
INPUT.sqlite = $(ROOT)/benches/workloads/index.sql
INPUT = $(INPUT.$(PROGRAM))

# One output name for every build, since gcc names its counts after it.
BUILD = $(COMPILER) -O2 -g $(SOURCES.$(PROGRAM)) -lm -Wl,--emit-relocs -o $(OUT)/program $1 && mv $(OUT)/program $@
FORMAT.clang-22 = llvm-sample
FORMAT.gcc = gcc-afdo
PRINTED_FLAGS = $$(sed -En 's/^  (clang|gcc) -O2 -g (.*) \.\.\.$$/\2/p' $<.said)
MERGE.clang-22 = $(LLVM)/llvm-profdata merge $(OUT)/counts/*.profraw -o $(OUT)/counts/default.profdata
SIDES = $(addprefix $(OUT)/,plain profile-use exported bolted)

.DELETE_ON_ERROR:
.NOTPARALLEL:
compare: $(SIDES)
	$(WHYPROF) compare --runs $(RUNS) -o $(OUT)/compared.whyprof $(foreach side,$^,'$(side) $(INPUT)')

PATHS = $(WHYPROF) paths -o /dev/null
overhead: $(addprefix $(OUT)/,plain paths.whyprof instrumented bolt-instrumented sampled)
	$(WHYPROF) compare --runs $(RUNS) -o $(OUT)/overhead.whyprof '$< $(INPUT)' \
		$(addprefix --name=,alone untuned tuned timed profile-generate bolt sampled-instrumentation) \
		$(foreach flag,--no-tune --tune=$(OUT)/paths.whyprof --sample,'$(PATHS) $(flag) -- $< $(INPUT)') \
		$(foreach side,$(wordlist 3,5,$^),'$(side) $(INPUT)')

$(VENDOR):
	mkdir -p $(@D)/src && touch $(@D)/src/lib.rs
	printf '[package]\nname="sources"\n[workspace]\n[dependencies]\nlua-src="547"\nlibsqlite3-sys="0.30"\n' >$(@D)/Cargo.toml
	cd $(@D) && cargo vendor --quiet --respect-source-config

$(OUT)/plain: | $(VENDOR)
	mkdir -p $(OUT) && $(call BUILD)

$(OUT)/instrumented: $(OUT)/plain
	$(call BUILD,-fprofile-generate=$(OUT)/counts)
	$@ $(INPUT) >/dev/null

$(OUT)/sampled: $(OUT)/plain
	$(call BUILD,-fprofile-generate=$(OUT)/sampled-counts -mllvm -sampled-instrumentation)

$(OUT)/bolt-instrumented: $(OUT)/plain
	$(LLVM)/llvm-bolt $< -instrument -instrumentation-file=$@.fdata -o $@ >$@.log

$(OUT)/profile-use: $(OUT)/instrumented
	$(MERGE.$(COMPILER))
	$(call BUILD,-fprofile-use=$(OUT)/counts)

$(OUT)/paths.whyprof: $(OUT)/plain
	$(WHYPROF) paths -o $@ -- $< $(INPUT) >/dev/null

$(OUT)/paths.%: $(OUT)/paths.whyprof
	$(WHYPROF) export $< --to $* -o $@ 2>$@.said

$(OUT)/exported: $(OUT)/paths.$(FORMAT.$(COMPILER))
	$(call BUILD,$(PRINTED_FLAGS))

$(OUT)/bolted: $(OUT)/paths.bolt
	$(LLVM)/perf2bolt $(OUT)/plain --pa -p $< -o $<.fdata >$@.log
	$(LLVM)/llvm-bolt $(OUT)/plain -o $@ -data $<.fdata -reorder-blocks=ext-tsp -reorder-functions=cdsort \
		-split-functions -split-all-cold -dyno-stats >>$@.log
