#include "references.h"

#include <ctype.h>
#include <string.h>

enum { REFERENCE_LIMIT = 1024, NESTING_LIMIT = 4 };

#define BEFORE_FIELD ":/@=;,&\"' \t\n"
#define AFTER_FIELD ":/@?;,&\"' \t\r\n"

typedef struct {
    const char *end; /* NULL if it is no reference */
    pg_slice fallback;
} reference;

static const char *name_end(const char *at, const char *end, const char *signs)
{
    while (at < end && (isalnum((unsigned char)*at) || pg_is_one_of(*at, signs)))
        at++;
    return at;
}

static reference read_braces(const char *at, const char *end)
{
    const char *sign = name_end(at + 2, end, "_.-"), *close = sign;
    if (sign == at + 2 || sign == end || !pg_is_one_of(*sign, ":?}"))
        return (reference){0};
    for (size_t open = 1; close < end; close++) {
        open += *close == '{' && close[-1] == '$';
        if (*close == '}' && --open == 0)
            break;
    }
    if (close == end)
        return (reference){0};
    if (*sign != ':' || pg_is_one_of(sign[1], "?+"))
        return (reference){.end = close + 1};
    const char *text = sign + 1 + pg_is_one_of(sign[1], "-=");
    return (reference){close + 1, {text, (size_t)(close - text)}};
}

/* Removes and returns the next string of Ruby code. */
static pg_slice cut_string(pg_slice *code)
{
    while (code->size && !pg_is_one_of(*code->data, "\"'"))
        code->data++, code->size--;
    if (!code->size)
        return (pg_slice){0};
    char quote = *code->data++;
    code->size--;
    return pg_slice_cut(code, quote);
}

/* A lookup in ENV with just two strings names a variable and its default. */
static pg_slice ruby_default(pg_slice code)
{
    bool looks_up = pg_slice_contains(code, "ENV[|ENV.fetch");
    cut_string(&code);
    pg_slice text = cut_string(&code);
    return looks_up && !cut_string(&code).data && !pg_slice_contains(text, "\\|#{") ? text
                                                                                    : (pg_slice){0};
}

static reference read_tag(const char *at, const char *end, const char *closer)
{
    const char *close = memmem(at + 2, (size_t)(end - at - 2), closer, 2);
    if (!close)
        return (reference){0};
    return (reference){close + 2, ruby_default((pg_slice){at, (size_t)(close - at)})};
}

/* $ECRET may be a password, so without brackets the name must look like a variable's. */
static reference read_bare(const char *at, const char *end)
{
    const char *stop = at + 1;
    while (stop < end && (isupper((unsigned char)*stop) || pg_is_one_of(*stop, "0123456789_")))
        stop++;
    pg_slice name = {at + 1, (size_t)(stop - at - 1)};
    bool named =
        pg_slice_contains(name, "_PASS|_PW|_SECRET|_USER|_HOST|_PORT|_DB|_DATABASE|_NAME") ||
        pg_slice_is(name, "PGPASSWORD|PGUSER|PGHOST|PGPORT|PGDATABASE");
    return (reference){.end = named ? stop : NULL};
}

static reference read_any(const char *at, const char *end)
{
    if (end - at < 4)
        return (reference){0};
    if (memcmp(at, "${", 2) == 0)
        return read_braces(at, end);
    if (memcmp(at, "<%=", 3) == 0)
        return read_tag(at, end, "%>");
    if (memcmp(at, "{{", 2) == 0 && pg_is_one_of(at[2], " ."))
        return read_tag(at, end, "}}");
    if (memcmp(at, "$(", 2) == 0) {
        const char *close = name_end(at + 2, end, "_");
        return (reference){.end = close < end && *close == ')' ? close + 1 : NULL};
    }
    return *at == '$' ? read_bare(at, end) : (reference){0};
}

static reference reference_at(pg_slice text, const char *at)
{
    const char *end = text.data + text.size;
    if ((*at != '$' && *at != '<' && *at != '{') ||
        (at > text.data && !pg_is_one_of(at[-1], BEFORE_FIELD)))
        return (reference){0};
    reference found = read_any(at, end - at > REFERENCE_LIMIT ? at + REFERENCE_LIMIT : end);
    return found.end && (found.end == end || pg_is_one_of(*found.end, AFTER_FIELD))
               ? found
               : (reference){0};
}

static pg_slice value_at(const ct_variables *list, size_t index)
{
    const ct_secret *value = ct_variables_at(list, index)->value;
    return (pg_slice){ct_secret_expose(value), ct_secret_size(value)};
}

static bool has_reference(pg_slice text)
{
    for (size_t at = 0; at < text.size; at++)
        if (reference_at(text, text.data + at).end)
            return true;
    return false;
}

/* No reference is shorter than PG_REFERENCE, so `offsets` needs the size of the written value. */
static void expand(const char *value, pg_slice text, unsigned depth, ct_text *out,
                   uint32_t *offsets)
{
    for (const char *at = text.data; at < text.data + text.size;) {
        reference found = depth < NESTING_LIMIT ? reference_at(text, at) : (reference){0};
        if (found.end && found.end - at < (ptrdiff_t)strlen(PG_REFERENCE))
            found = (reference){0};
        if (found.fallback.size) {
            expand(value, found.fallback, depth + 1, out, offsets);
        } else {
            size_t size = found.end ? strlen(PG_REFERENCE) : 1;
            for (size_t i = 0; i < size; i++)
                offsets[out->size + i] = (uint32_t)(at - value);
            ct_text_add(out, found.end ? PG_REFERENCE : at, size);
        }
        at = found.end ? found.end : at + 1;
    }
}

pg_resolved pg_resolve(const ct_variables *written)
{
    size_t count = ct_variables_count(written), first = 0;
    while (first < count && !has_reference(value_at(written, first)))
        first++;
    if (first == count)
        return (pg_resolved){written, written, NULL};
    ct_variables *read = ct_variables_new();
    uint32_t **offsets = ct_alloc(count, sizeof *offsets);
    for (size_t at = 0; at < count; at++) {
        const ct_variable *variable = ct_variables_at(written, at);
        pg_slice value = value_at(written, at);
        CT_SCOPED_TEXT expanded = {0};
        if (at >= first && has_reference(value)) {
            offsets[at] = ct_alloc(value.size, sizeof **offsets);
            expand(value.data, value, 0, &expanded, offsets[at]);
            value = (pg_slice){expanded.data, expanded.size};
        }
        ct_variables_add(read, variable->name, value.data, value.size)->flags = variable->flags;
    }
    return (pg_resolved){written, read, offsets};
}

void pg_resolved_drop(pg_resolved *values)
{
    if (!values->offsets)
        return;
    for (size_t at = 0; at < ct_variables_count(values->written); at++)
        ct_free(values->offsets[at]);
    ct_free(values->offsets);
    ct_variables *read = (ct_variables *)values->read;
    ct_variables_drop(&read);
}

ct_place pg_written_place(const pg_resolved *values, ct_place place)
{
    const uint32_t *offsets = values->offsets ? values->offsets[place.variable->index] : NULL;
    place.variable = ct_variables_at(values->written, place.variable->index);
    if (!offsets || !place.size)
        return place;
    size_t size = offsets[place.offset + place.size - 1] + 1 - offsets[place.offset];
    if (size != place.size)
        place.field = CT_FIELD_EXTRA;
    place.offset = offsets[place.offset];
    place.size = size;
    return place;
}

bool pg_is_reference(pg_slice text)
{
    return text.size > 3 && memcmp(text.data, "${", 2) == 0 &&
           memchr(text.data, '}', text.size) == text.data + text.size - 1;
}
