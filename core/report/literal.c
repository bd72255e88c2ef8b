/* One reader for JSON and for what Python and Node print, which differ only in their quoting.
 * jansson cannot be used: a report that is cut off must still yield what it holds. */
#include "core/report/reader.h"

#include <ctype.h>

typedef struct {
    ct_report_reader *reader;
    ct_span rest;
    ct_text scratch;
    const char *dialect;
    bool broken;
} parser;

static json_t *parse_value(parser *state, int depth);

static char peek(parser *state)
{
    state->rest = span_trim_start(state->rest);
    return span_at(state->rest, 0);
}

static bool take(parser *state, const char *token)
{
    return peek(state) == token[0] && span_take(&state->rest, token);
}

static bool at_string(parser *state)
{
    size_t prefix = peek(state) == 'b';
    return byte_among(span_at(state->rest, prefix), "\"'`");
}

/* Drops what a runner appends where it cuts its output. */
static void drop_cut_marker(ct_text *text)
{
    static const char *const markers[] = {"...", "\xe2\x80\xa6", "[truncated", "(truncated"};
    for (size_t i = 0; i < CT_COUNT(markers); i++) {
        const char *marker = span_find(span_of_text(text), markers[i]);
        if (marker)
            text->size = span_trim_end(span_between(text->data, marker)).size;
    }
}

/* Takes one quoted string. None of the three dialects puts a line end inside a string, so one means
 * that it was cut. */
static void take_quoted(parser *state)
{
    ct_escapes escapes = span_take(&state->rest, "b") ? CT_ESCAPES_BYTES : CT_ESCAPES_CHARACTERS;
    char quote = state->rest.data[0];
    if (quote != '"' && strcmp(state->dialect, "json") == 0)
        state->dialect = "python";
    state->rest = span_after(state->rest, 1);
    do {
        size_t size = 0;
        for (char byte; size < state->rest.size && (byte = state->rest.data[size]) != quote &&
                        byte != '\\' && byte != '\n';)
            size++;
        ct_text_add(&state->scratch, state->rest.data, size);
        state->rest = span_after(state->rest, size);
        if (span_take(&state->rest, (char[]){quote, '\0'}))
            return;
    } while (span_take(&state->rest, "\\") && span_at(state->rest, 0) != '\n' &&
             ct_escape_decode(&state->rest, escapes, &state->scratch));
    state->broken = true;
    drop_cut_marker(&state->scratch);
}

static json_t *scratch_string(parser *state, bool cut)
{
    json_t *string = json_stringn_nocheck(ct_text_string(&state->scratch), state->scratch.size);
    if (cut)
        state->reader->cut_string = string;
    return string;
}

/* Parses a string with all its pieces. pprint sets the pieces of a long string side by side, and
 * Node joins them with a plus. */
static json_t *parse_string(parser *state, bool in_object)
{
    state->scratch.size = 0;
    do
        take_quoted(state);
    while (!state->broken && (take(state, "+") || in_object) && at_string(state));
    if (!state->broken && take(state, "... ")) { /* Node: "... 120 more characters" */
        state->rest = span_after(state->rest, span_count_until(state->rest, ",}\n"));
        ct_text_puts(&state->scratch, "...");
    }
    bool may_go_on = !peek(state) && strcmp(state->dialect, "json") != 0;
    return scratch_string(state, state->broken || may_go_on);
}

static ct_span take_bare_word(parser *state)
{
    size_t size = 0;
    for (char byte;
         isalnum((unsigned char)(byte = span_at(state->rest, size))) || byte_among(byte, "_$+-./");)
        size++;
    ct_span word = {state->rest.data, size};
    state->rest = span_after(state->rest, size);
    state->broken |= !size;
    return word;
}

static json_t *parse_word(parser *state)
{
    ct_span word = take_bare_word(state);
    if (!word.size || span_is(word, "null") || span_is(word, "None") || span_is(word, "undefined"))
        return json_null();
    state->scratch.size = 0;
    text_add_span(&state->scratch, word);
    return scratch_string(state, !peek(state));
}

/* Sets a member. A repeated key gets a suffix after a NUL. */
void ct_literal_set(json_t *object, ct_span key, json_t *value)
{
    CT_SCOPED_TEXT unique = {0};
    if (json_object_getn(object, key.data, key.size)) {
        text_add_span(&unique, key);
        ct_text_putc(&unique, '\0');
        ct_text_printf(&unique, "%zu", json_object_size(object));
        key = span_of_text(&unique);
    }
    json_object_setn_new_nocheck(object, key.data, key.size, value);
}

static void parse_member(parser *state, json_t *object, int depth)
{
    CT_SCOPED_TEXT key = {0};
    state->scratch.size = 0;
    if (at_string(state)) {
        take_quoted(state);
        text_add_span(&key, span_of_text(&state->scratch));
    } else {
        text_add_span(&key, take_bare_word(state));
        state->dialect = "node";
    }
    if (state->broken || !(take(state, ":") || take(state, "=>"))) {
        state->broken = true;
        return;
    }
    ct_literal_set(object, span_of_text(&key),
                   at_string(state) ? parse_string(state, true) : parse_value(state, depth));
}

/* Adds an array's next element. Bare words in brackets are a log's tags, or Node's [Getter], and
 * not data. */
static void parse_element(parser *state, json_t *array, int depth)
{
    if (at_string(state) || byte_among(peek(state), "{[("))
        json_array_append_new(array, parse_value(state, depth));
    else
        take_bare_word(state);
}

static json_t *parse_container(parser *state, int depth)
{
    char open = state->rest.data[0];
    const char *close = open == '{' ? "}" : open == '[' ? "]" : ")";
    json_t *container = open == '{' ? json_object() : json_array();
    state->rest = span_after(state->rest, 1);
    if (depth > CT_REPORT_NESTING_LIMIT)
        ct_reader_refuse(state->reader, "nesting deeper", CT_REPORT_NESTING_LIMIT, "levels");
    while (!state->broken && !take(state, close)) {
        if (!ct_reader_count(state->reader))
            state->broken = true;
        else if (open == '{')
            parse_member(state, container, depth);
        else
            parse_element(state, container, depth);
        if (!state->broken && !take(state, ",") && peek(state) != close[0])
            state->broken = true;
    }
    if (state->broken && !state->reader->cut_container)
        state->reader->cut_container = container;
    return container;
}

static json_t *parse_value(parser *state, int depth)
{
    if (at_string(state))
        return parse_string(state, false);
    return byte_among(peek(state), "{[(") ? parse_container(state, depth + 1) : parse_word(state);
}

ct_literal ct_literal_parse(ct_report_reader *reader, ct_span *rest)
{
    parser state = {.reader = reader, .rest = *rest, .dialect = "json"};
    reader->cut_string = reader->cut_container = NULL;
    json_t *value = parse_value(&state, 0);
    ct_text_drop(&state.scratch);
    *rest = state.rest;
    return (ct_literal){value, state.dialect, state.broken};
}
