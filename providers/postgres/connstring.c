#include "connstring.h"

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
