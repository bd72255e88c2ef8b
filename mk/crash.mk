# make test-crash   every point of the crash matrix, and the other long fault tests
.PHONY: test-crash
helpers: $(BUILD)/tests/crash/faults.so

# Without CFLAGS: it replaces malloc, so neither a sanitizer nor coverage may be built into it.
$(BUILD)/tests/crash/faults.so: $(wildcard tests/crash/*.[ch])
	@mkdir -p $(@D)
	@echo "  CC $@"
	@$(CC) -std=c11 -D_GNU_SOURCE -U_FORTIFY_SOURCE -O1 -g $(WARNINGS) -pthread -shared -fPIC \
		-o $@ $(filter %.c,$^) -ldl

test-crash:
	@scripts/setup test
	@$(MAKE) $(IN_PARALLEL) all helpers
	$(call pytest,$(BUILD),exhaustive) $(wildcard tests/e2e/test_crash*.py)
