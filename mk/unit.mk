# Each tests/unit/test_*.c is one cmocka program. `make unit` builds them; pytest runs them.
UNIT_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c) tests/unit/send_signed.c)

.PHONY: unit
unit: $(UNIT_PROGRAMS)

$(UNIT_PROGRAMS): %: %.o $(BUILD)/libcredturn.a
	@$(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBS) $(shell $(PKG_CONFIG) --libs cmocka)

-include $(UNIT_PROGRAMS:=.d)
