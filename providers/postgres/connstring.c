#include "connstring.h"

#include <string.h>

void pg_field_add_span(pg_field *field, pg_slice bytes, ct_encoding encoding)
{
    if (!bytes.size || field->span_count == CT_COUNT(field->spans))
        return;
    field->spans[field->span_count].bytes = bytes;
    field->spans[field->span_count++].encoding = encoding;
}

void pg_reading_drop(pg_reading *reading)
{
    ct_text_drop(&reading->user.value);
    ct_text_drop(&reading->password.value);
    ct_text_drop(&reading->database);
    json_decref(reading->addresses);
    *reading = (pg_reading){0};
}

void pg_decode(ct_text *out, pg_slice raw, pg_decoding how)
{
    for (size_t at = 0; at < raw.size; at++) {
        const char *next = raw.data + at;
        if (how != PG_VERBATIM && *next == '%' && at + 3 <= raw.size &&
            memcmp(next, "%00", 3) != 0 && ct_text_decode_percent(out, next, 3))
            at += 2;
        else
            ct_text_add(out, how == PG_DECODE_FORM && *next == '+' ? " " : next, 1);
    }
}

pg_slice pg_slice_of_text(const ct_text *text)
{
    return (pg_slice){text->data, text->size};
}

bool pg_same_text(const ct_text *a, const ct_text *b)
{
    return a->size == b->size && memcmp(ct_text_string(a), ct_text_string(b), a->size) == 0;
}

json_t *pg_addresses_of(pg_slice hosts, pg_slice numbers, pg_slice ports)
{
    json_t *named = hosts.size || !numbers.size ? pg_addresses_parse(hosts, ports) : NULL;
    json_auto_t *numbered = numbers.size ? pg_addresses_parse(numbers, ports) : NULL;
    if (!named)
        return json_incref(numbered);
    if (numbered)
        json_array_extend(named, numbered);
    return named;
}
