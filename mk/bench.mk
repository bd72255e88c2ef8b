# make bench   credturn beside its peers; `make bench BENCH='roles scan' ROUNDS=5` chooses
# BASELINE names the commit to compare with. With none, or no history, those parts are left out.
BASELINE ?= 4b24a40
BASELINE_COMMIT = $(shell git rev-parse -q --verify '$(BASELINE)^{commit}' 2>/dev/null)
BASELINE_BINARY = $(if $(filter baseline%,$(or $(BENCH),baseline)),$(BASELINE_COMMIT:%=$(BUILD)/baseline/%/build/credturn))

.PHONY: bench
bench:
	@scripts/setup bench
	@$(MAKE) $(IN_PARALLEL) -s all $(BUILD)/tests/bench/floor $(BASELINE_BINARY)
	@CREDTURN_BUILD=$(abspath $(BUILD)) CREDTURN_BASELINE=$(abspath $(BASELINE_BINARY)) \
		exec scripts/python -m bench.run $(if $(ROUNDS),--rounds $(ROUNDS)) $(BENCH)

$(BUILD)/baseline/%/build/credturn:
	@mkdir -p $(BUILD)/baseline/$*
	@git archive $* | tar -x -C $(BUILD)/baseline/$*
	@$(MAKE) -C $(BUILD)/baseline/$* BUILD=build CFLAGS='$(CFLAGS)' build/credturn

helpers: $(BUILD)/tests/bench/floor

$(BUILD)/tests/bench/floor: $(BUILD)/tests/bench/floor.o
	@$(CC) $(CFLAGS) -pie $(LDFLAGS) -o $@ $^ $(shell $(PKG_CONFIG) --libs libpq libcrypto)
