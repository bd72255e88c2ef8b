#include "login_references.h"

#include <ctype.h>
#include <string.h>

enum { REFERENCE_LIMIT = 1024, NESTING_LIMIT = 4 };

#define BEFORE_FIELD ":/@=;,&\"' \t\n"
#define AFTER_FIELD ":/@?;,&\"' \t\r\n"

typedef struct {
    const char *end; /* NULL if it is no reference */
    kit_span fallback;
} reference;

static const char *name_end(const char *at, const char *end, const char *signs)
{
    while (at < end && (isalnum((unsigned char)*at) || kit_is_one_of(*at, signs)))
        at++;
    return at;
}

static reference read_braces(const char *at, const char *end)
{
    const char *sign = name_end(at + 2, end, "_.-"), *close = sign;
    if (sign == at + 2 || sign == end || !kit_is_one_of(*sign, ":?}"))
        return (reference){0};
    for (size_t open = 1; close < end; close++) {
        open += *close == '{' && close[-1] == '$';
        if (*close == '}' && --open == 0)
            break;
    }
    if (close == end)
        return (reference){0};
    if (*sign != ':' || kit_is_one_of(sign[1], "?+"))
        return (reference){.end = close + 1};
    const char *text = sign + 1 + kit_is_one_of(sign[1], "-=");
    return (reference){close + 1, {text, (size_t)(close - text)}};
}

/* Removes and returns the next string of Ruby code. */
static kit_span cut_string(kit_span *code)
{
    while (code->size && !kit_is_one_of(*code->data, "\"'"))
        code->data++, code->size--;
    if (!code->size)
        return (kit_span){0};
    char quote = *code->data++;
    code->size--;
    return kit_span_cut(code, quote);
}

/* A lookup in ENV with just two strings names a variable and its default. */
static kit_span ruby_default(kit_span code)
{
    bool looks_up = kit_span_contains(code, "ENV[|ENV.fetch");
    cut_string(&code);
    kit_span text = cut_string(&code);
    return looks_up && !cut_string(&code).data && !kit_span_contains(text, "\\|#{") ? text
                                                                                    : (kit_span){0};
}

static reference read_tag(const char *at, const char *end, const char *closer)
{
    const char *close = memmem(at + 2, (size_t)(end - at - 2), closer, 2);
    if (!close)
        return (reference){0};
    return (reference){close + 2, ruby_default((kit_span){at, (size_t)(close - at)})};
}

/* $ECRET may be a password, so without brackets the name must look like a variable's. */
static reference read_bare(const char *at, const char *end)
{
    const char *stop = at + 1;
    while (stop < end && (isupper((unsigned char)*stop) || kit_is_one_of(*stop, "0123456789_")))
        stop++;
    kit_span name = {at + 1, (size_t)(stop - at - 1)};
    bool named =
        kit_span_contains(name, "_PASS|_PW|_SECRET|_USER|_HOST|_PORT|_DB|_DATABASE|_NAME") ||
        kit_span_is(name, "PGPASSWORD|PGUSER|PGHOST|PGPORT|PGDATABASE");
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
    if (memcmp(at, "{{", 2) == 0 && kit_is_one_of(at[2], " ."))
        return read_tag(at, end, "}}");
    if (memcmp(at, "$(", 2) == 0) {
        const char *close = name_end(at + 2, end, "_");
        return (reference){.end = close < end && *close == ')' ? close + 1 : NULL};
    }
    return *at == '$' ? read_bare(at, end) : (reference){0};
}

static reference reference_at(kit_span text, const char *at)
{
    const char *end = text.data + text.size;
    if ((*at != '$' && *at != '<' && *at != '{') ||
        (at > text.data && !kit_is_one_of(at[-1], BEFORE_FIELD)))
        return (reference){0};
    reference found = read_any(at, end - at > REFERENCE_LIMIT ? at + REFERENCE_LIMIT : end);
    return found.end && (found.end == end || kit_is_one_of(*found.end, AFTER_FIELD))
               ? found
               : (reference){0};
}

static kit_span value_at(const ct_variables *list, size_t index)
{
    const ct_secret *value = ct_variables_at(list, index)->value;
    return (kit_span){ct_secret_expose(value), ct_secret_size(value)};
}

static bool has_reference(kit_span text)
{
    for (size_t at = 0; at < text.size; at++)
        if (reference_at(text, text.data + at).end)
            return true;
    return false;
}

/* No reference is shorter than KIT_REFERENCE, so `offsets` needs the size of the written value. */
static void expand(const char *value, kit_span text, unsigned depth, ct_text *out,
                   uint32_t *offsets)
{
    for (const char *at = text.data; at < text.data + text.size;) {
        reference found = depth < NESTING_LIMIT ? reference_at(text, at) : (reference){0};
        if (found.end && found.end - at < (ptrdiff_t)strlen(KIT_REFERENCE))
            found = (reference){0};
        if (found.fallback.size) {
            expand(value, found.fallback, depth + 1, out, offsets);
        } else {
            size_t size = found.end ? strlen(KIT_REFERENCE) : 1;
            for (size_t i = 0; i < size; i++)
                offsets[out->size + i] = (uint32_t)(at - value);
            ct_text_add(out, found.end ? KIT_REFERENCE : at, size);
        }
        at = found.end ? found.end : at + 1;
    }
}

kit_resolved kit_resolve(const ct_variables *written)
{
    size_t count = ct_variables_count(written), first = 0;
    while (first < count && !has_reference(value_at(written, first)))
        first++;
    if (first == count)
        return (kit_resolved){written, written, NULL};
    ct_variables *read = ct_variables_new();
    uint32_t **offsets = ct_alloc(count, sizeof *offsets);
    for (size_t at = 0; at < count; at++) {
        const ct_variable *variable = ct_variables_at(written, at);
        kit_span value = value_at(written, at);
        CT_SCOPED_TEXT expanded = {0};
        if (at >= first && has_reference(value)) {
            offsets[at] = ct_alloc(value.size, sizeof **offsets);
            expand(value.data, value, 0, &expanded, offsets[at]);
            value = (kit_span){expanded.data, expanded.size};
        }
        ct_variables_add(read, variable->name, value.data, value.size)->flags = variable->flags;
    }
    return (kit_resolved){written, read, offsets};
}

void kit_resolved_drop(kit_resolved *values)
{
    if (!values->offsets)
        return;
    for (size_t at = 0; at < ct_variables_count(values->written); at++)
        ct_free(values->offsets[at]);
    ct_free(values->offsets);
    ct_variables *read = (ct_variables *)values->read;
    ct_variables_drop(&read);
}

ct_place kit_written_place(const kit_resolved *values, ct_place place)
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

bool kit_is_reference(kit_span text)
{
    return text.size > 3 && memcmp(text.data, "${", 2) == 0 &&
           memchr(text.data, '}', text.size) == text.data + text.size - 1;
}
