/* Connection strings of key=value pairs: libpq's, with spaces between them, and those of ADO.NET,
 * ODBC and PDO, with semicolons. */
#include "connstring.h"

#include <ctype.h>
#include <string.h>

enum { HOST, PORT, DATABASE, USER, PASSWORD, PART_COUNT, KEY_LIMIT = 32 };

static const char *const keys[PART_COUNT] = {
    [HOST] = "host|hostaddr|server|servername|data source",
    [PORT] = "port",
    [DATABASE] = "dbname|database|db",
    [USER] = "user|username|user id|userid|user name|uid",
    [PASSWORD] = "password|pwd|psw",
};

typedef struct {
    struct {
        pg_slice raw; /* inside any quotes */
        ct_text value;
    } parts[PART_COUNT];
    size_t known;
    bool ours, foreign; /* a key or a driver that only PostgreSQL has, or that it has not */
    bool npgsql_host, npgsql_user;
} pairs;

static void pairs_drop(pairs *read)
{
    for (size_t part = 0; part < PART_COUNT; part++)
        ct_text_drop(&read->parts[part].value);
    *read = (pairs){0};
}

static size_t part_of(pg_slice key)
{
    size_t part = 0;
    while (part < PART_COUNT && !pg_slice_is(key, keys[part]))
        part++;
    return part;
}

/* Takes over `value`. */
static void keep_pair(pairs *read, pg_slice key, pg_slice raw, ct_text *value)
{
    bool names_postgres = pg_slice_is(key, "driver") && pg_slice_contains(raw, "postgres|psql");
    read->ours |= names_postgres || pg_slice_is(key, "dbname|hostaddr|search path");
    read->foreign |= !names_postgres && pg_slice_is(key, "driver|initial catalog");
    read->npgsql_host |= pg_slice_is(key, "host");
    read->npgsql_user |= pg_slice_is(key, "username");
    size_t part = part_of(key);
    if (part == PART_COUNT || (pg_slice_is(key, "hostaddr") && read->parts[HOST].raw.size)) {
        ct_text_drop(value);
        return;
    }
    ct_text_drop(&read->parts[part].value);
    read->parts[part].raw = raw;
    read->parts[part].value = *value;
    read->known++;
}

static const char *skip_spaces(const char *at, const char *end)
{
    while (at < end && isspace((unsigned char)*at))
        at++;
    return at;
}

static bool is_key_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_';
}

static void read_spaced(pairs *read, const char *at, const char *end)
{
    for (;;) {
        pg_slice key = {at = skip_spaces(at, end), 0};
        while (at < end && is_key_byte(*at))
            at++, key.size++;
        at = skip_spaces(at, end);
        if (!key.size || at == end || *at != '=')
            return;
        at = skip_spaces(at + 1, end);
        bool quoted = at < end && *at == '\'';
        const char *start = at += quoted;
        ct_text value = {0};
        for (; at < end && (quoted ? *at != '\'' : !isspace((unsigned char)*at)); at++) {
            at += *at == '\\' && at + 1 < end;
            ct_text_putc(&value, *at);
        }
        keep_pair(read, key, (pg_slice){start, (size_t)(at - start)}, &value);
        at += quoted && at < end;
    }
}

/* Inside quotes or braces, the closing mark is doubled to stand for itself. */
static pg_slice read_enclosed(pg_slice *rest, ct_text *value)
{
    const char *closer = rest->data[0] == '{' ? "}" : rest->data;
    const char *start = rest->data + 1, *at = start, *end = rest->data + rest->size;
    for (; at < end; at++) {
        if (*at == *closer && (at + 1 == end || at[1] != *closer))
            break;
        at += *at == *closer;
        ct_text_putc(value, *at);
    }
    *rest = (pg_slice){at, (size_t)(end - at)};
    pg_slice_cut(rest, ';');
    return (pg_slice){start, (size_t)(at - start)};
}

static void read_delimited(pairs *read, pg_slice rest)
{
    while (rest.size) {
        pg_slice key = pg_slice_cut(&rest, '=');
        const char *stray = memrchr(key.data, ';', key.size);
        if (stray)
            key = (pg_slice){stray + 1, key.size - (size_t)(stray + 1 - key.data)};
        rest = pg_slice_trim(rest);
        ct_text value = {0};
        pg_slice raw;
        if (rest.size && pg_is_one_of(rest.data[0], "\"'{")) {
            raw = read_enclosed(&rest, &value);
        } else {
            raw = pg_slice_trim(pg_slice_cut(&rest, ';'));
            if (raw.size)
                ct_text_add(&value, raw.data, raw.size);
        }
        keep_pair(read, pg_slice_trim(key), raw, &value);
    }
}

static pg_slice value_of(const pairs *read, size_t part)
{
    return (pg_slice){read->parts[part].value.data, read->parts[part].value.size};
}

static void take_field(pg_field *field, pairs *read, size_t part)
{
    field->value = read->parts[part].value;
    read->parts[part].value = (ct_text){0};
    pg_field_add_span(field, read->parts[part].raw, CT_PLAIN);
}

static void report(pairs *read, pg_reading_sink *sink, void *context)
{
    pg_reading reading = {
        .tentative = !read->ours && !(read->npgsql_host && read->npgsql_user),
        .addresses = pg_addresses_parse(value_of(read, HOST), value_of(read, PORT)),
    };
    if (read->known >= 2 && !read->foreign &&
        (!reading.tentative || (value_of(read, HOST).size && reading.addresses))) {
        take_field(&reading.user, read, USER);
        take_field(&reading.password, read, PASSWORD);
        reading.database = read->parts[DATABASE].value;
        read->parts[DATABASE].value = (ct_text){0};
        sink(context, &reading, 1);
    }
    pg_reading_drop(&reading);
}

/* The syntax that makes sense of more keys is the one that was meant. */
static void read_string(pg_slice string, pg_reading_sink *sink, void *context)
{
    pairs spaced = {0}, delimited = {0};
    read_spaced(&spaced, string.data, string.data + string.size);
    read_delimited(&delimited, string);
    report(spaced.known > delimited.known ? &spaced : &delimited, sink, context);
    pairs_drop(&spaced);
    pairs_drop(&delimited);
}

static bool starts_string(const char *at, const char *end)
{
    size_t room = (size_t)(end - at) < KEY_LIMIT ? (size_t)(end - at) : KEY_LIMIT;
    const char *equals = isalpha((unsigned char)*at) ? memchr(at, '=', room) : NULL;
    if (!equals)
        return false;
    pg_slice key = pg_slice_trim((pg_slice){at, (size_t)(equals - at)});
    return part_of(key) != PART_COUNT || pg_slice_is(key, "driver|initial catalog");
}

/* As in PDO's mysql:host=... */
static bool follows_other_driver(const char *text, const char *start)
{
    if (start == text || start[-1] != ':')
        return false;
    const char *driver = start - 1;
    while (driver > text && start - driver < KEY_LIMIT && isalnum((unsigned char)driver[-1]))
        driver--;
    pg_slice name = {driver, (size_t)(start - 1 - driver)};
    return pg_slice_is(name, "mysql|mariadb|sqlite|sqlsrv|dblib|oci|oracle|firebird");
}

void pg_scan_pairs(pg_slice text, pg_reading_sink *sink, void *context)
{
    if (!text.size || !memchr(text.data, '=', text.size))
        return;
    const char *end = text.data + text.size;
    char quote = 0; /* the one that the string stands in, as in psql "host=..." */
    for (const char *at = text.data; at < end; at++) {
        if ((at == text.data || pg_is_one_of(at[-1], " \t\n\"';:")) && starts_string(at, end)) {
            const char *start = at;
            while (at < end && *at && *at != quote && *at != '\n' && at - start < PG_STRING_LIMIT)
                at++;
            if (!follows_other_driver(text.data, start))
                read_string((pg_slice){start, (size_t)(at - start)}, sink, context);
            if (at == end)
                return;
        }
        if (*at == quote || *at == '\n')
            quote = 0;
        else if (!quote && (*at == '"' || *at == '\''))
            quote = *at;
    }
}
