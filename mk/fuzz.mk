# make fuzz         each tests/fuzz/fuzz_NAME.c for FUZZ_SECONDS, under ASan and UBSan
# make fuzz-short   a fixed number of runs from a fixed seed, for CI
# FUZZERS='config dotenv' picks some. A failing input is left in build/fuzz/.
FUZZERS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 600
FUZZ_RUNS ?= 5000
FUZZ_PROGRAMS := $(FUZZERS:%=$(BUILD)/tests/fuzz/fuzz_%)
FUZZ_BUILD = $(IN_PARALLEL) -k BUILD=$(BUILD)/fuzz CC=clang FORTIFY= \
	CFLAGS='-O1 -g1 -fsanitize=fuzzer-no-link $(SANITIZERS)'

.PHONY: fuzz fuzz-short

fuzz:
	@scripts/setup lint
	@$(MAKE) $(FUZZ_BUILD) CORPUS=corpus FUZZ_FLAGS=-max_total_time=$(FUZZ_SECONDS) \
		$(FUZZERS:%=run-fuzzer-%)

fuzz-short:
	@scripts/setup lint
	@rm -rf $(BUILD)/fuzz/short
	@$(MAKE) $(FUZZ_BUILD) CORPUS=short FUZZ_FLAGS='-seed=1 -runs=$(FUZZ_RUNS) -max_total_time=20' \
		$(FUZZERS:%=run-fuzzer-%)

run-fuzzer-%: $(BUILD)/tests/fuzz/fuzz_%
	@mkdir -p $(BUILD)/$(CORPUS)/$*
	@$< $(FUZZ_FLAGS) -timeout=20 -artifact_prefix=$(BUILD)/$*- $(BUILD)/$(CORPUS)/$* \
		$(wildcard tests/fuzz/seeds/$*) >$(BUILD)/$*.log 2>&1 || { tail -n 60 $(BUILD)/$*.log; exit 1; }
	@echo "  FUZZ $*: $$(grep '^Done' $(BUILD)/$*.log)"

$(FUZZ_PROGRAMS:=.o): HOST_CPPFLAGS += -include tests/fuzz/harness.h

$(FUZZ_PROGRAMS): %: %.o $(BUILD)/libcredturn.a
	@$(CC) $(CFLAGS) -fsanitize=fuzzer $(ALL_LDFLAGS) -o $@ $^ $(LIBS)

-include $(FUZZ_PROGRAMS:=.d)
