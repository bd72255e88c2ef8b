#include "login_string.h"

#include <string.h>

void kit_field_add_span(kit_field *field, kit_span bytes, ct_encoding encoding)
{
    if (!bytes.size || field->span_count == CT_COUNT(field->spans))
        return;
    field->spans[field->span_count].bytes = bytes;
    field->spans[field->span_count++].encoding = encoding;
}

void kit_reading_drop(kit_reading *reading)
{
    ct_text_drop(&reading->user.value);
    ct_text_drop(&reading->password.value);
    ct_text_drop(&reading->database);
    json_decref(reading->addresses);
    *reading = (kit_reading){0};
}

void kit_decode(ct_text *out, kit_span raw, kit_decoding how)
{
    for (size_t at = 0; at < raw.size; at++) {
        const char *next = raw.data + at;
        if (how != KIT_VERBATIM && *next == '%' && at + 3 <= raw.size &&
            memcmp(next, "%00", 3) != 0 && ct_text_decode_percent(out, next, 3))
            at += 2;
        else
            ct_text_add(out, how == KIT_DECODE_FORM && *next == '+' ? " " : next, 1);
    }
}

bool kit_same_text(const ct_text *a, const ct_text *b)
{
    return a->size == b->size && memcmp(ct_text_string(a), ct_text_string(b), a->size) == 0;
}

json_t *kit_addresses_of(kit_span hosts, kit_span numbers, kit_span ports, int default_port)
{
    json_t *named =
        hosts.size || !numbers.size ? kit_addresses_parse(hosts, ports, default_port) : NULL;
    json_auto_t *numbered = numbers.size ? kit_addresses_parse(numbers, ports, default_port) : NULL;
    if (!named)
        return json_incref(numbered);
    if (numbered)
        json_array_extend(named, numbered);
    return named;
}
