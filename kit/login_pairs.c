/* Connection strings of key=value pairs. Each driver has its own syntax:
 *
 *   libpq    spaces between the pairs; 'quotes' and backslashes in a value
 *   PDO      the same, after each semicolon has become a space
 *   ADO.NET  semicolons between the pairs; 'quotes' or "quotes" around a value
 *   ODBC     semicolons too; {braces} around a value, or else a password is percent-encoded */
#include "login_string.h"

#include <ctype.h>
#include <string.h>

enum { HOST, HOSTADDR, PORT, DATABASE, USER, PASSWORD, PART_COUNT, KEY_LIMIT = 32 };

#define PDO_DRIVERS "pgsql|mysql|mariadb|sqlite|sqlsrv|dblib|oci|oracle|firebird"

static const char *const keys[PART_COUNT] = {
    [HOST] = "host|server|servername|data source",
    [HOSTADDR] = "hostaddr",
    [PORT] = "port",
    [DATABASE] = "dbname|database|db",
    [USER] = "user|username|user id|userid|user name|uid",
    [PASSWORD] = "password|pwd|psw",
};

typedef struct {
    const kit_dialect *dialect;
    struct {
        kit_span raw; /* inside any quotes */
        ct_text value;
    } parts[PART_COUNT];
    size_t known;
    bool ours, foreign; /* a key or a driver that only this database has, or that it has not */
    bool odbc, says_host, says_username;
} pairs;

static void pairs_drop(pairs *read)
{
    for (size_t part = 0; part < PART_COUNT; part++)
        ct_text_drop(&read->parts[part].value);
    *read = (pairs){0};
}

static size_t part_of(kit_span key)
{
    size_t part = 0;
    while (part < PART_COUNT && !kit_span_is(key, keys[part]))
        part++;
    return part;
}

/* Records one pair, and takes over `value`. */
static void keep_pair(pairs *read, kit_span key, kit_span raw, ct_text *value)
{
    bool names_ours =
        kit_span_is(key, "driver") && kit_span_contains(raw, read->dialect->odbc_drivers);
    read->ours |= names_ours || kit_span_is(key, read->dialect->own_keys);
    read->foreign |= !names_ours && kit_span_is(key, "driver|initial catalog");
    read->odbc |= names_ours;
    read->says_host |= kit_span_is(key, "host");
    read->says_username |= kit_span_is(key, "username");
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

static void read_spaced(pairs *read, kit_span string, bool pdo)
{
    for (const char *at = string.data, *end = at + string.size;;) {
        kit_span key = {at = skip_gap(at, end, pdo), 0};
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
        keep_pair(read, key, (kit_span){start, (size_t)(at - start)}, &value);
        at += quoted && at < end;
    }
}

/* Reads a value in quotes or braces, where the closing mark is doubled to stand for itself. */
static kit_span read_enclosed(kit_span *rest, ct_text *value)
{
    const char *closer = rest->data[0] == '{' ? "}" : rest->data;
    const char *start = rest->data + 1, *at = start, *end = rest->data + rest->size;
    for (; at < end; at++) {
        if (*at == *closer && (at + 1 == end || at[1] != *closer))
            break;
        at += *at == *closer;
        ct_text_putc(value, *at);
    }
    *rest = (kit_span){at, (size_t)(end - at)};
    kit_span_cut(rest, ';');
    return (kit_span){start, (size_t)(at - start)};
}

/* Reads a value with nothing around it, which ends with its line too. */
static kit_span read_bare(kit_span *rest, ct_text *value, kit_decoding how)
{
    kit_span raw = {rest->data, 0};
    while (raw.size < rest->size && !kit_is_one_of(raw.data[raw.size], ";\n"))
        raw.size++;
    *rest = (kit_span){raw.data + raw.size, rest->size - raw.size};
    raw = kit_span_trim(raw);
    kit_decode(value, raw, how);
    return raw;
}

static void read_delimited(pairs *read, kit_span rest, bool odbc)
{
    for (;;) {
        kit_span key = kit_span_cut(&rest, '=');
        if (!rest.data)
            return;
        const char *stray = memrchr(key.data, ';', key.size);
        if (stray)
            key = (kit_span){stray + 1, key.size - (size_t)(stray + 1 - key.data)};
        key = kit_span_trim(key);
        rest = kit_span_trim(rest);
        ct_text value = {0};
        bool encoded = odbc && part_of(key) == PASSWORD;
        kit_span raw = rest.size && kit_is_one_of(rest.data[0], odbc ? "{" : "\"'")
                           ? read_enclosed(&rest, &value)
                           : read_bare(&rest, &value, encoded ? KIT_DECODE_FORM : KIT_VERBATIM);
        keep_pair(read, key, raw, &value);
    }
}

static kit_span value_of(const pairs *read, size_t part)
{
    return kit_span_of_text(&read->parts[part].value);
}

static void take_field(kit_field *field, pairs *read, size_t part)
{
    field->value = read->parts[part].value;
    read->parts[part].value = (ct_text){0};
    kit_field_add_span(field, read->parts[part].raw, CT_PLAIN);
}

/* Moves the pairs into a reading. False, with nothing to drop, if they are no login of ours. */
static bool take_reading(kit_reading *reading, pairs *read)
{
    bool tentative = !read->ours && !(read->dialect->owns_host_and_username && read->says_host &&
                                      read->says_username);
    json_auto_t *addresses = kit_addresses_of(value_of(read, HOST), value_of(read, HOSTADDR),
                                              value_of(read, PORT), read->dialect->port);
    if (read->known < 2 || read->foreign ||
        (tentative && !(value_of(read, HOST).size && addresses)))
        return false;
    *reading = (kit_reading){.tentative = tentative,
                             .addresses = json_incref(addresses),
                             .database = read->parts[DATABASE].value};
    read->parts[DATABASE].value = (ct_text){0};
    take_field(&reading->user, read, USER);
    take_field(&reading->password, read, PASSWORD);
    return true;
}

/* Gives both readings to the sink. `other` may be NULL, and counts only with another password. */
static void report(pairs *likeliest, pairs *other, kit_reading_sink *sink, void *context)
{
    kit_reading readings[2] = {0};
    if (other && kit_same_text(&likeliest->parts[PASSWORD].value, &other->parts[PASSWORD].value))
        other = NULL;
    size_t count = take_reading(&readings[0], likeliest);
    count += other && take_reading(&readings[count], other);
    if (count)
        sink(context, readings, count);
    while (count--)
        kit_reading_drop(&readings[count]);
}

static bool is_braced(const pairs *read, size_t part)
{
    return read->parts[part].raw.size && read->parts[part].raw.data[0] == '{';
}

/* Reads a string in the syntax that makes sense of the most keys. A program or a DSN may add
 * ODBC's driver, so braces around a name mean ODBC too, and around a password they can. */
static void read_string(const kit_dialect *dialect, kit_span string, bool pdo,
                        kit_reading_sink *sink, void *context)
{
    pairs spaced = {.dialect = dialect, .ours = pdo}, ado = {.dialect = dialect},
          odbc = {.dialect = dialect};
    read_spaced(&spaced, string, pdo);
    read_delimited(&ado, string, false);
    ado.odbc |= is_braced(&ado, HOST) || is_braced(&ado, DATABASE) || is_braced(&ado, USER);
    if (ado.odbc || is_braced(&ado, PASSWORD))
        read_delimited(&odbc, string, true);
    kit_span rest = string;
    bool semicolons = memchr(string.data, ';', kit_span_cut(&rest, '\n').size);
    if (pdo || !semicolons || spaced.known > ado.known)
        report(&spaced, NULL, sink, context);
    else
        report(ado.odbc ? &odbc : &ado, ado.odbc ? &ado : &odbc, sink, context);
    pairs_drop(&spaced);
    pairs_drop(&ado);
    pairs_drop(&odbc);
}

/* Finding the strings in a text */

/* The key that starts at `at`, or an empty span. */
static kit_span key_at(const char *at, const char *end)
{
    size_t room = (size_t)(end - at) < KEY_LIMIT ? (size_t)(end - at) : KEY_LIMIT;
    const char *equals = room && isalpha((unsigned char)*at) ? memchr(at, '=', room) : NULL;
    return equals ? kit_span_trim((kit_span){at, (size_t)(equals - at)}) : (kit_span){0};
}

static bool may_start_key(const char *text, const char *at)
{
    return at == text || kit_is_one_of(at[-1], " \t\n\"';:=");
}

static bool starts_string(const char *at, const char *end)
{
    kit_span key = key_at(at, end);
    return key.size && (part_of(key) != PART_COUNT || kit_span_is(key, "driver|initial catalog"));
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

/* Whether a quote opens a string of its own, as in PORT=80 DSN="host=h user=u". */
static bool opens_string(const char *at, const char *end)
{
    if (!kit_is_one_of(*at, "\"'") || !starts_string(at + 1, end))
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

/* Whether a string goes on in `line`: after a semicolon, or with a key in libpq's lower case. */
static bool goes_on(kit_span before, kit_span line)
{
    kit_span key = line.size ? key_at(line.data, line.data + line.size) : line;
    if (!key.size || before.data[before.size - 1] == ';')
        return key.size;
    for (size_t at = 0; at < key.size; at++)
        if (!islower((unsigned char)key.data[at]) && key.data[at] != '_')
            return false;
    return true;
}

/* Finds its end. With a line to itself, a string takes in the next until one repeats a part. */
static const char *end_of_string(const char *text, const char *start, const char *end, char quote)
{
    if (end - start > KIT_STRING_LIMIT)
        end = start + KIT_STRING_LIMIT;
    const char *at = end_of_line(start, end, quote), *margin = start;
    while (margin > text && kit_is_one_of(margin[-1], " \t"))
        margin--;
    if (at == end || (margin > text && margin[-1] != '\n' && margin[-1] != quote))
        return at;
    for (unsigned named = parts_named(start, at); at < end && *at == '\n';) {
        const char *next = end_of_line(at + 1, end, quote);
        unsigned more = parts_named(at + 1, next);
        if ((named & more) || !goes_on(kit_span_trim((kit_span){start, (size_t)(at - start)}),
                                       kit_span_trim((kit_span){at, (size_t)(next - at)})))
            break;
        named |= more;
        at = next;
    }
    return at;
}

/* The "pgsql" of PDO's pgsql:host=..., or an empty span. */
static kit_span driver_before(const char *text, const char *start)
{
    if (start == text || start[-1] != ':')
        return (kit_span){0};
    const char *driver = start - 1;
    while (driver > text && start - driver < KEY_LIMIT && isalnum((unsigned char)driver[-1]))
        driver--;
    return (kit_span){driver, (size_t)(start - 1 - driver)};
}

void kit_scan_pairs(const kit_dialect *dialect, kit_span text, kit_reading_sink *sink,
                    void *context)
{
    if (!text.size || !memchr(text.data, '=', text.size))
        return;
    const char *end = text.data + text.size;
    char quote = 0; /* the one that the string stands in, as in psql "host=..." */
    for (const char *at = text.data; at < end; at++) {
        if (may_start_key(text.data, at) && starts_string(at, end)) {
            const char *start = at;
            kit_span driver = driver_before(text.data, start);
            at = end_of_string(text.data, start, end, quote);
            bool pdo = kit_span_is(driver, dialect->pdo_drivers);
            if (pdo || !kit_span_is(driver, PDO_DRIVERS))
                read_string(dialect, (kit_span){start, (size_t)(at - start)}, pdo, sink, context);
            if (at == end)
                return;
        }
        if (*at == quote || *at == '\n')
            quote = 0;
        else if (!quote && (*at == '"' || *at == '\''))
            quote = *at;
    }
}
