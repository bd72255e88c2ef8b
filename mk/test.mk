# make test             set up, build, and run all but the exhaustive tests
# make test-long        the exhaustive tests, the crash matrix among them
# make test-sanitized   the tests marked `sanitized`, under ASan and UBSan
# make coverage         the same tests as `make test`, held to a share of lines and branches
# PYTEST_FLAGS='-k rotate -x' narrows any of them.
CORES := $(shell nproc 2>/dev/null || echo 2)
# For a make within make: in parallel, unless the caller has chosen how many jobs.
IN_PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(CORES))
# Tests spend much of their time waiting for servers, so there is one more than there are cores.
WORKERS ?= $(shell echo $$(($(CORES) < 8 ? $(CORES) + 1 : 8)))
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

# $(call pytest,build folder,markers)
pytest = CREDTURN_BUILD=$(abspath $1) scripts/python -m pytest -q -n $(WORKERS) --dist loadgroup \
	-m '$2' --junitxml=$1/junit.xml $(PYTEST_FLAGS)

.PHONY: test test-long test-sanitized coverage test-programs sanitized-programs helpers

# A file in mk/ that builds something for the tests adds it as a prerequisite of `helpers`.
helpers:
test-programs: all unit helpers

test:
	@scripts/setup test
	@$(MAKE) $(IN_PARALLEL) test-programs
	$(call pytest,$(BUILD),not exhaustive)

test-long:
	@scripts/setup test
	@$(MAKE) $(IN_PARALLEL) test-programs
	$(call pytest,$(BUILD),exhaustive)

sanitized-programs:
	@$(MAKE) $(IN_PARALLEL) BUILD=$(BUILD)/asan CFLAGS='-O1 -g $(SANITIZERS)' FORTIFY= test-programs

test-sanitized:
	@scripts/setup test
	@$(MAKE) --no-print-directory sanitized-programs
	$(call pytest,$(BUILD)/asan,sanitized and not exhaustive)

coverage:
	@scripts/setup lint
	@$(MAKE) $(IN_PARALLEL) BUILD=$(BUILD)/coverage CC=gcc FORTIFY= \
		CFLAGS='-O0 -g --coverage -fprofile-update=atomic' test-programs
	@find $(BUILD)/coverage -name '*.gcda' -delete
	$(call pytest,$(BUILD)/coverage,not exhaustive)
	gcovr --root . --filter cmd/ --filter core/ --filter providers/ -j $(CORES) --print-summary \
		--txt $(BUILD)/coverage/coverage.txt --html-details $(BUILD)/coverage/coverage.html \
		--fail-under-line 90 --fail-under-branch 80 $(BUILD)/coverage
