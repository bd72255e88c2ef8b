/* Connection strings as people type them, which is more than libpq accepts. libpq's own parser
 * also misreads a raw "@" or "/" in a password, and quotes the password in its errors. */
#ifndef POSTGRES_CONNSTRING_H
#define POSTGRES_CONNSTRING_H

#include "address.h"

#include <credturn/variables.h>

/* A user name or a password: what it says, and each stretch of the text that says it. */
typedef struct {
    ct_text value;
    struct {
        pg_slice bytes;
        ct_encoding encoding;
    } spans[2];
    size_t span_count;
} pg_field;

/* One way to read a connection string. Any field may be empty. */
typedef struct {
    pg_field user, password;
    ct_text database;
    json_t *addresses; /* array; NULL if the host cannot be read */
    bool tentative;    /* other databases use this syntax too */
} pg_reading;

void pg_field_add_span(pg_field *field, pg_slice bytes, ct_encoding encoding);
void pg_reading_drop(pg_reading *reading);

typedef enum { PG_DECODE, PG_DECODE_FORM /* "+" is a space too */, PG_VERBATIM } pg_decoding;

/* As most drivers do, this keeps a "%" that starts no escape. */
void pg_decode(ct_text *out, pg_slice raw, pg_decoding how);
pg_slice pg_slice_of_text(const ct_text *text);
bool pg_same_text(const ct_text *a, const ct_text *b);

/* The addresses in the lists of host, hostaddr and port, or NULL if they are malformed. The
 * operator may know a server by its name or by its number, so both count. */
json_t *pg_addresses_of(pg_slice hosts, pg_slice numbers, pg_slice ports);

/* Takes the readings of one string, the likeliest first. They last only for the call. */
typedef void pg_reading_sink(void *context, const pg_reading *readings, size_t count);

/* Each finds the strings anywhere in `text`, in time linear in its size. */
void pg_scan_urls(pg_slice text, pg_reading_sink *sink, void *context);  /* JDBC's too */
void pg_scan_pairs(pg_slice text, pg_reading_sink *sink, void *context); /* libpq, ADO.NET, PDO */
/* A line with no addresses is for any server, and a user has no spans. */
void pg_scan_pgpass(pg_slice text, pg_reading_sink *sink, void *context);

enum { PG_STRING_LIMIT = 8192 }; /* of one connection string */

#endif
