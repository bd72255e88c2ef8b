#include "recognise.h"

#include <string.h>

enum { HOST, PORT, DATABASE, USER, PASSWORD, FIELDS };

/* Removes the first field from `line`, and returns it as it is written. */
static kit_span cut_field(kit_span *line)
{
    size_t size = 0;
    while (size < line->size && line->data[size] != ':')
        size += line->data[size] == '\\' && size + 1 < line->size ? 2 : 1;
    kit_span field = {line->data, size};
    *line = size < line->size ? (kit_span){line->data + size + 1, line->size - size - 1}
                              : (kit_span){0};
    return field;
}

static void unescape(ct_text *out, kit_span field)
{
    for (size_t at = 0; at < field.size; at++) {
        at += field.data[at] == '\\' && at + 1 < field.size;
        ct_text_putc(out, field.data[at]);
    }
}

static void read_line(kit_span line, kit_reading_sink *sink, void *context)
{
    kit_span fields[FIELDS];
    for (size_t at = 0; at < FIELDS; at++)
        fields[at] = cut_field(&line);
    bool any_port = kit_span_is(fields[PORT], "*");
    if (!fields[PASSWORD].size || !fields[HOST].size || *fields[HOST].data == '#' ||
        !(any_port || kit_port_parse(fields[PORT])))
        return;
    kit_reading reading = {0};
    CT_SCOPED_TEXT host = {0};
    unescape(&host, fields[HOST]);
    if (!any_port && !kit_span_is(fields[HOST], "*"))
        reading.addresses =
            kit_addresses_parse(kit_span_of_text(&host), fields[PORT], PG_DEFAULT_PORT);
    if (!kit_span_is(fields[DATABASE], "*"))
        unescape(&reading.database, fields[DATABASE]);
    if (!kit_span_is(fields[USER], "*"))
        unescape(&reading.user.value, fields[USER]);
    unescape(&reading.password.value, fields[PASSWORD]);
    kit_field_add_span(&reading.password, fields[PASSWORD], CT_PLAIN);
    sink(context, &reading, 1);
    kit_reading_drop(&reading);
}

/* Reads lines of a .pgpass file inside a value, as a Kubernetes operator puts them into a secret.
 */
static void scan_pgpass(kit_span text, kit_reading_sink *sink, void *context)
{
    if (text.size > KIT_STRING_LIMIT || !text.size || !memchr(text.data, ':', text.size))
        return;
    while (text.data)
        read_line(kit_span_trim(kit_span_cut(&text, '\n')), sink, context);
}

static const kit_dialect dialect = {
    .port = PG_DEFAULT_PORT,
    .database_defaults_to_user = true,
    .schemes = "postgres|postgresql|postgis|pgsql|psql|pg|asyncpg|psycopg|timescale|timescaledb",
    .shared_schemes = "ecto",
    .own_keys = "dbname|hostaddr|search path",
    .odbc_drivers = "postgres|psql",
    .pdo_drivers = "pgsql",
    .owns_host_and_username = true,
    .name_words = "pg|postgres|postgresql|pgsql|psql|postgis|pgvector|timescale|timescaledb",
    .joined_words = "postgresql|postgres|pg",
    .client_prefixes = "pg|postgres",
    .driver_words = "postg|psycopg|pgsql",
    .password_file = "pgpass",
    .scan_password_file = scan_pgpass,
};

void pg_recognise(const ct_variables *seen, ct_findings *found)
{
    kit_recognise_logins(&dialect, seen, found);
}
