/* Connection strings of key=value pairs. Each driver has its own syntax:
 *
 *   libpq    spaces between the pairs; 'quotes' and backslashes in a value
 *   PDO      the same, after each semicolon has become a space
 *   ADO.NET  semicolons between the pairs; 'quotes' or "quotes" around a value
 *   ODBC     semicolons too; {braces} around a value, or else a password is percent-encoded */
#include "connstring.h"

#include <ctype.h>
#include <string.h>

enum { HOST, HOSTADDR, PORT, DATABASE, USER, PASSWORD, PART_COUNT, KEY_LIMIT = 32 };

#define OTHER_DRIVERS "mysql|mariadb|sqlite|sqlsrv|dblib|oci|oracle|firebird"

static const char *const keys[PART_COUNT] = {
    [HOST] = "host|server|servername|data source",
    [HOSTADDR] = "hostaddr",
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
    bool odbc, npgsql_host, npgsql_user;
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
    read->odbc |= names_postgres;
    read->npgsql_host |= pg_slice_is(key, "host");
    read->npgsql_user |= pg_slice_is(key, "username");
    size_t part = part_of(key);
    if (part == PART_COUNT) {
        ct_text_drop(value);
        return;
    }
    ct_text_drop(&read->parts[part].value);
    read->parts[part].raw = raw;
    read->parts[part].value = *value;
    read->known++;
}

static bool is_gap(char byte, bool pdo)
{
    return isspace((unsigned char)byte) || (pdo && byte == ';');
}

static const char *skip_gap(const char *at, const char *end, bool pdo)
{
    while (at < end && is_gap(*at, pdo))
        at++;
    return at;
}

static bool is_key_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_';
}

static void read_spaced(pairs *read, pg_slice string, bool pdo)
{
    for (const char *at = string.data, *end = at + string.size;;) {
        pg_slice key = {at = skip_gap(at, end, pdo), 0};
        while (at < end && is_key_byte(*at))
            at++, key.size++;
        at = skip_gap(at, end, pdo);
        if (!key.size || at == end || *at != '=')
            return;
        at = skip_gap(at + 1, end, pdo);
        bool quoted = at < end && *at == '\'';
        const char *start = at += quoted;
        ct_text value = {0};
        for (; at < end && (quoted ? *at != '\'' : !is_gap(*at, pdo)); at++) {
            if (*at == '\\' && ++at == end)
                break;
            ct_text_add(&value, pdo && *at == ';' ? " " : at, 1);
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

/* A value with nothing around it ends with its line too. */
static pg_slice read_bare(pg_slice *rest, ct_text *value, pg_decoding how)
{
    pg_slice raw = {rest->data, 0};
    while (raw.size < rest->size && !pg_is_one_of(raw.data[raw.size], ";\n"))
        raw.size++;
    *rest = (pg_slice){raw.data + raw.size, rest->size - raw.size};
    raw = pg_slice_trim(raw);
    pg_decode(value, raw, how);
    return raw;
}

static void read_delimited(pairs *read, pg_slice rest, bool odbc)
{
    for (;;) {
        pg_slice key = pg_slice_cut(&rest, '=');
        if (!rest.data)
            return;
        const char *stray = memrchr(key.data, ';', key.size);
        if (stray)
            key = (pg_slice){stray + 1, key.size - (size_t)(stray + 1 - key.data)};
        key = pg_slice_trim(key);
        rest = pg_slice_trim(rest);
        ct_text value = {0};
        bool encoded = odbc && part_of(key) == PASSWORD;
        pg_slice raw = rest.size && pg_is_one_of(rest.data[0], odbc ? "{" : "\"'")
                           ? read_enclosed(&rest, &value)
                           : read_bare(&rest, &value, encoded ? PG_DECODE_FORM : PG_VERBATIM);
        keep_pair(read, key, raw, &value);
    }
}

static pg_slice value_of(const pairs *read, size_t part)
{
    return pg_slice_of_text(&read->parts[part].value);
}

static void take_field(pg_field *field, pairs *read, size_t part)
{
    field->value = read->parts[part].value;
    read->parts[part].value = (ct_text){0};
    pg_field_add_span(field, read->parts[part].raw, CT_PLAIN);
}

/* False, with nothing to drop, if these pairs are no login at a PostgreSQL server. */
static bool take_reading(pg_reading *reading, pairs *read)
{
    bool tentative = !read->ours && !(read->npgsql_host && read->npgsql_user);
    json_auto_t *addresses =
        pg_addresses_of(value_of(read, HOST), value_of(read, HOSTADDR), value_of(read, PORT));
    if (read->known < 2 || read->foreign ||
        (tentative && !(value_of(read, HOST).size && addresses)))
        return false;
    *reading = (pg_reading){.tentative = tentative,
                            .addresses = json_incref(addresses),
                            .database = read->parts[DATABASE].value};
    read->parts[DATABASE].value = (ct_text){0};
    take_field(&reading->user, read, USER);
    take_field(&reading->password, read, PASSWORD);
    return true;
}

/* `other` may be NULL, and counts only if it has another password. */
static void report(pairs *likeliest, pairs *other, pg_reading_sink *sink, void *context)
{
    pg_reading readings[2] = {0};
    if (other && pg_same_text(&likeliest->parts[PASSWORD].value, &other->parts[PASSWORD].value))
        other = NULL;
    size_t count = take_reading(&readings[0], likeliest);
    count += other && take_reading(&readings[count], other);
    if (count)
        sink(context, readings, count);
    while (count--)
        pg_reading_drop(&readings[count]);
}

static bool is_braced(const pairs *read, size_t part)
{
    return read->parts[part].raw.size && read->parts[part].raw.data[0] == '{';
}

/* The syntax that makes sense of more keys is the one that was meant. A program or a DSN may add
 * ODBC's driver, so braces around a name mean ODBC too, and around a password they can. */
static void read_string(pg_slice string, bool pdo, pg_reading_sink *sink, void *context)
{
    pairs spaced = {.ours = pdo}, ado = {0}, odbc = {0};
    read_spaced(&spaced, string, pdo);
    read_delimited(&ado, string, false);
    ado.odbc |= is_braced(&ado, HOST) || is_braced(&ado, DATABASE) || is_braced(&ado, USER);
    if (ado.odbc || is_braced(&ado, PASSWORD))
        read_delimited(&odbc, string, true);
    pg_slice rest = string;
    bool semicolons = memchr(string.data, ';', pg_slice_cut(&rest, '\n').size);
    if (pdo || !semicolons || spaced.known > ado.known)
        report(&spaced, NULL, sink, context);
    else
        report(ado.odbc ? &odbc : &ado, ado.odbc ? &ado : &odbc, sink, context);
    pairs_drop(&spaced);
    pairs_drop(&ado);
    pairs_drop(&odbc);
}

/* Finding the strings in a text */

/* The key that starts at `at`, or an empty slice. */
static pg_slice key_at(const char *at, const char *end)
{
    size_t room = (size_t)(end - at) < KEY_LIMIT ? (size_t)(end - at) : KEY_LIMIT;
    const char *equals = room && isalpha((unsigned char)*at) ? memchr(at, '=', room) : NULL;
    return equals ? pg_slice_trim((pg_slice){at, (size_t)(equals - at)}) : (pg_slice){0};
}

static bool may_start_key(const char *text, const char *at)
{
    return at == text || pg_is_one_of(at[-1], " \t\n\"';:=");
}

static bool starts_string(const char *at, const char *end)
{
    pg_slice key = key_at(at, end);
    return key.size && (part_of(key) != PART_COUNT || pg_slice_is(key, "driver|initial catalog"));
}

/* One bit for each part that a stretch of text names. */
static unsigned parts_named(const char *start, const char *end)
{
    unsigned named = 0;
    for (const char *at = start; at < end; at++)
        if (may_start_key(start, at))
            named |= 1U << part_of(key_at(at, end));
    return named & ~(1U << PART_COUNT);
}

/* As the quote in PORT=80 DSN="host=h user=u" does. */
static bool opens_string(const char *at, const char *end)
{
    if (!pg_is_one_of(*at, "\"'") || !starts_string(at + 1, end))
        return false;
    const char *closer = memchr(at + 1, *at, (size_t)(end - at - 1));
    unsigned named = closer ? parts_named(at + 1, closer) : 0;
    return (named & (named - 1)) != 0;
}

static const char *end_of_line(const char *at, const char *end, char quote)
{
    while (at < end && *at && *at != quote && *at != '\n' && (quote || !opens_string(at, end)))
        at++;
    return at;
}

/* A string goes on after a semicolon, or with a key in libpq's lower case. */
static bool goes_on(pg_slice before, pg_slice line)
{
    pg_slice key = line.size ? key_at(line.data, line.data + line.size) : line;
    if (!key.size || before.data[before.size - 1] == ';')
        return key.size;
    for (size_t at = 0; at < key.size; at++)
        if (!islower((unsigned char)key.data[at]) && key.data[at] != '_')
            return false;
    return true;
}

/* A string that has its line to itself takes in the next ones, until one repeats a part. */
static const char *end_of_string(const char *text, const char *start, const char *end, char quote)
{
    if (end - start > PG_STRING_LIMIT)
        end = start + PG_STRING_LIMIT;
    const char *at = end_of_line(start, end, quote), *margin = start;
    while (margin > text && pg_is_one_of(margin[-1], " \t"))
        margin--;
    if (at == end || (margin > text && margin[-1] != '\n' && margin[-1] != quote))
        return at;
    for (unsigned named = parts_named(start, at); at < end && *at == '\n';) {
        const char *next = end_of_line(at + 1, end, quote);
        unsigned more = parts_named(at + 1, next);
        if ((named & more) || !goes_on(pg_slice_trim((pg_slice){start, (size_t)(at - start)}),
                                       pg_slice_trim((pg_slice){at, (size_t)(next - at)})))
            break;
        named |= more;
        at = next;
    }
    return at;
}

/* The "pgsql" of PDO's pgsql:host=..., or an empty slice. */
static pg_slice driver_before(const char *text, const char *start)
{
    if (start == text || start[-1] != ':')
        return (pg_slice){0};
    const char *driver = start - 1;
    while (driver > text && start - driver < KEY_LIMIT && isalnum((unsigned char)driver[-1]))
        driver--;
    return (pg_slice){driver, (size_t)(start - 1 - driver)};
}

void pg_scan_pairs(pg_slice text, pg_reading_sink *sink, void *context)
{
    if (!text.size || !memchr(text.data, '=', text.size))
        return;
    const char *end = text.data + text.size;
    char quote = 0; /* the one that the string stands in, as in psql "host=..." */
    for (const char *at = text.data; at < end; at++) {
        if (may_start_key(text.data, at) && starts_string(at, end)) {
            const char *start = at;
            pg_slice driver = driver_before(text.data, start);
            at = end_of_string(text.data, start, end, quote);
            if (!pg_slice_is(driver, OTHER_DRIVERS))
                read_string((pg_slice){start, (size_t)(at - start)}, pg_slice_is(driver, "pgsql"),
                            sink, context);
            if (at == end)
                return;
        }
        if (*at == quote || *at == '\n')
            quote = 0;
        else if (!quote && (*at == '"' || *at == '\''))
            quote = *at;
    }
}
