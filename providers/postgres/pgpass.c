/* Lines of a .pgpass file inside a value, as a Kubernetes operator puts them into a secret. */
#include "connstring.h"

#include <string.h>

enum { HOST, PORT, DATABASE, USER, PASSWORD, FIELDS };

/* Removes the first field from `line`, and returns it as it is written. */
static pg_slice cut_field(pg_slice *line)
{
    size_t size = 0;
    while (size < line->size && line->data[size] != ':')
        size += line->data[size] == '\\' && size + 1 < line->size ? 2 : 1;
    pg_slice field = {line->data, size};
    *line = size < line->size ? (pg_slice){line->data + size + 1, line->size - size - 1}
                              : (pg_slice){0};
    return field;
}

static void unescape(ct_text *out, pg_slice field)
{
    for (size_t at = 0; at < field.size; at++) {
        at += field.data[at] == '\\' && at + 1 < field.size;
        ct_text_putc(out, field.data[at]);
    }
}

static void read_line(pg_slice line, pg_reading_sink *sink, void *context)
{
    pg_slice fields[FIELDS];
    for (size_t at = 0; at < FIELDS; at++)
        fields[at] = cut_field(&line);
    bool any_port = pg_slice_is(fields[PORT], "*");
    if (!fields[PASSWORD].size || !fields[HOST].size || *fields[HOST].data == '#' ||
        !(any_port || pg_port_parse(fields[PORT])))
        return;
    pg_reading reading = {0};
    CT_SCOPED_TEXT host = {0};
    unescape(&host, fields[HOST]);
    if (!any_port && !pg_slice_is(fields[HOST], "*"))
        reading.addresses = pg_addresses_parse(pg_slice_of_text(&host), fields[PORT]);
    if (!pg_slice_is(fields[DATABASE], "*"))
        unescape(&reading.database, fields[DATABASE]);
    if (!pg_slice_is(fields[USER], "*"))
        unescape(&reading.user.value, fields[USER]);
    unescape(&reading.password.value, fields[PASSWORD]);
    pg_field_add_span(&reading.password, fields[PASSWORD], CT_PLAIN);
    sink(context, &reading, 1);
    pg_reading_drop(&reading);
}

void pg_scan_pgpass(pg_slice text, pg_reading_sink *sink, void *context)
{
    if (text.size > PG_STRING_LIMIT || !text.size || !memchr(text.data, ':', text.size))
        return;
    while (text.data)
        read_line(pg_slice_trim(pg_slice_cut(&text, '\n')), sink, context);
}
