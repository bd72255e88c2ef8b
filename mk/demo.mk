# make demo   a leak, its audit, the rotation and the fix, on services that it starts and removes
.PHONY: demo
demo:
	@scripts/setup demo
	@$(MAKE) $(IN_PARALLEL) -s all
	@CREDTURN_BUILD=$(abspath $(BUILD)) exec scripts/python -m demo.story
