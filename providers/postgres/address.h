/* Server addresses in a normal form, "host:port", so that two spellings compare equal.
 *
 * Host names are in lower case. Every way of naming this machine (localhost, 127.0.0.1, ::1, a
 * socket folder, no host at all) is "localhost". */
#ifndef POSTGRES_ADDRESS_H
#define POSTGRES_ADDRESS_H

#include <credturn/base.h>

enum { PG_DEFAULT_PORT = 5432 };

/* Bytes inside someone else's text. `data` is NULL for a part that is absent. */
typedef struct {
    const char *data;
    size_t size;
} pg_slice;

bool pg_is_one_of(char byte, const char *bytes); /* false for NUL */
pg_slice pg_slice_of(const char *text);
/* Both ignore case. `words` is a list such as "host|server". */
bool pg_slice_is(pg_slice slice, const char *words);
bool pg_slice_contains(pg_slice slice, const char *words);
pg_slice pg_slice_trim(pg_slice slice);
/* Removes and returns what precedes the first `separator`. The last piece leaves `rest` absent. */
pg_slice pg_slice_cut(pg_slice *rest, char separator);

/* 1 to 65535, or 0 for anything else. */
int pg_port_parse(pg_slice text);

/* Splits "host", "host:port", "[::1]:port" or "::1". `port` changes only if the text has one. */
bool pg_address_split(pg_slice text, pg_slice *host, int *port);
char *pg_address_format(pg_slice host, int port); /* caller frees */
bool pg_address_is_local(const char *address);

/* An array of the addresses in two comma-separated lists, or NULL if they are malformed. */
json_t *pg_addresses_parse(pg_slice hosts, pg_slice ports);

#endif
