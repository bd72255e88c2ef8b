/* Kubernetes objects as YAML, read into the same values as their JSON. */
#include "core/report/reader.h"

#include <yaml.h>

/* libyaml compares each with all before it. */
enum { DIRECTIVE_LIMIT = 1000 };

typedef struct {
    ct_report_reader *reader;
    yaml_parser_t parser;
    bool broken;
} stream;

static bool next_event(stream *state, yaml_event_t *event)
{
    state->broken = state->broken || !ct_reader_count(state->reader) ||
                    !yaml_parser_parse(&state->parser, event);
    return !state->broken;
}

static json_t *next_value(stream *state, int depth);

static void read_document(ct_report_reader *reader, json_t *document)
{
    ct_read_document(reader, document, "kubernetes");
    ct_read_other_fields(reader, document, "kubernetes");
}

static json_t *read_collection(stream *state, bool mapping, int depth)
{
    json_t *collection = mapping ? json_object() : json_array();
    if (depth > CT_REPORT_NESTING_LIMIT)
        ct_reader_refuse(state->reader, "nesting deeper", CT_REPORT_NESTING_LIMIT, "levels");
    for (json_t *item; (item = next_value(state, depth));) {
        if (!mapping) {
            json_array_append_new(collection, item);
            continue;
        }
        /* A loop over `kubectl get` puts nothing between its objects. */
        ct_span key = span_of_json(item);
        if (depth == 1 && json_object_getn(collection, key.data, key.size)) {
            read_document(state->reader, collection);
            json_decref(collection);
            collection = json_object();
        }
        json_t *value = next_value(state, depth);
        ct_literal_set(collection, key, value ? value : json_null());
        json_decref(item);
    }
    return collection;
}

/* Reads the next value. NULL at the end of a collection or of the text. An alias is not followed,
 * so it cannot multiply the input; it reads as a value that is not given. */
static json_t *next_value(stream *state, int depth)
{
    yaml_event_t event;
    yaml_event_type_t type;
    json_t *value = NULL;
    do {
        if (!next_event(state, &event))
            return NULL;
        type = event.type;
        if (type == YAML_SCALAR_EVENT) {
            char *text = (char *)event.data.scalar.value;
            value = json_stringn_nocheck(text, event.data.scalar.length);
            explicit_bzero(text, event.data.scalar.length);
        }
        yaml_event_delete(&event);
    } while (type == YAML_STREAM_START_EVENT || type == YAML_DOCUMENT_START_EVENT ||
             type == YAML_DOCUMENT_END_EVENT);
    if (type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT)
        return read_collection(state, type == YAML_MAPPING_START_EVENT, depth + 1);
    return type == YAML_ALIAS_EVENT ? json_null() : value;
}

/* Returns the Kubernetes manifest in the text, without anything above its first key. */
static ct_span find_manifest(ct_span text)
{
    ct_span rest = text;
    ct_assignment assignment;
    const char *start = NULL;
    if (!span_find(text, "apiVersion: "))
        return span_of("");
    for (ct_span line; span_next_line(&rest, &line);) {
        if (!start &&
            (span_starts(line, "kind: ") || span_is(line, "metadata:") || span_is(line, "data:")))
            start = line.data;
        if (span_starts(line, "apiVersion: "))
            return span_between(start ? start : line.data, span_end(text));
        /* A manifest inside a variable's value is that variable's. */
        if (!start && ct_assignment_parse(line, &assignment))
            break;
    }
    return span_of("");
}

static bool has_many_directives(ct_span text)
{
    size_t count = 0;
    for (const char *at; count <= DIRECTIVE_LIMIT && (at = span_find(text, "%TAG")); count++)
        text = span_between(at + 1, span_end(text));
    return count > DIRECTIVE_LIMIT;
}

void ct_read_yaml(ct_report_reader *reader)
{
    ct_span manifest = find_manifest(span_of_text(reader->text));
    if (!manifest.size || !ct_reader_wants(reader, "kubernetes"))
        return;
    if (has_many_directives(manifest)) {
        ct_reader_refuse(reader, "more", DIRECTIVE_LIMIT, "%TAG directives");
        return;
    }
    stream state = {.reader = reader};
    if (!yaml_parser_initialize(&state.parser))
        ct_out_of_memory();
    yaml_parser_set_input_string(&state.parser, (const unsigned char *)manifest.data,
                                 manifest.size);
    ct_reader_found(reader, "kubernetes", true);
    reader->cut_string = reader->cut_container = NULL;
    for (json_t *document; (document = next_value(&state, 0)); json_decref(document))
        read_document(reader, document);
    if (state.broken)
        ct_reader_incomplete(reader, "its YAML breaks off part of the way through");
    explicit_bzero(state.parser.buffer.start,
                   (size_t)(state.parser.buffer.end - state.parser.buffer.start));
    explicit_bzero(state.parser.raw_buffer.start,
                   (size_t)(state.parser.raw_buffer.end - state.parser.raw_buffer.start));
    yaml_parser_delete(&state.parser);
    ct_reader_erase(reader, manifest);
}
