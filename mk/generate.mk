# Manual pages, completions and the schema, made from the command and key tables.
# `make schema` renews the copy of the schema in configs/.
GENERATOR_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tools/*.c))
GENERATED := $(patsubst tools/templates/%.in,$(BUILD)/generated/%,$(wildcard tools/templates/*.in))

.PHONY: generated schema
generated: $(GENERATED)
helpers: generated

$(BUILD)/tools/generate: $(GENERATOR_OBJECTS) $(filter-out %/main.o,$(COMMAND_OBJECTS)) \
		$(LIBRARY_OBJECTS)
	@$(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/generated/%: tools/templates/%.in $(BUILD)/tools/generate
	@mkdir -p $(@D)
	@$(BUILD)/tools/generate $< >$@

$(BUILD)/cmd/main.o $(BUILD)/tools/generate.o: VERSION

schema: $(BUILD)/generated/credturn.schema.json
	cp $< configs/

-include $(GENERATOR_OBJECTS:.o=.d)
