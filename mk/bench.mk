# make bench   credturn beside its peers; `make bench ROWS='roles scan' ROUNDS=5` chooses
.PHONY: bench
bench:
	@scripts/setup bench
	@$(MAKE) $(IN_PARALLEL) -s all $(BUILD)/tests/bench/floor
	@CREDTURN_BUILD=$(abspath $(BUILD)) exec scripts/python -m bench.run \
		$(if $(ROUNDS),--rounds $(ROUNDS)) $(ROWS)

helpers: $(BUILD)/tests/bench/floor

$(BUILD)/tests/bench/floor: $(BUILD)/tests/bench/floor.o
	@$(CC) $(CFLAGS) -pie $(LDFLAGS) -o $@ $^ $(shell $(PKG_CONFIG) --libs libpq libcrypto)
