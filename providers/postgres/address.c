#include "address.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum { HOST_LIMIT = 255, ADDRESS_LIMIT = 32 };

bool pg_is_one_of(char byte, const char *bytes)
{
    return byte && strchr(bytes, byte);
}

pg_slice pg_slice_of(const char *text)
{
    return (pg_slice){text, text ? strlen(text) : 0};
}

bool pg_slice_is(pg_slice slice, const char *words)
{
    for (pg_slice rest = pg_slice_of(words); slice.data && rest.data;) {
        pg_slice word = pg_slice_cut(&rest, '|');
        if (word.size == slice.size && strncasecmp(word.data, slice.data, word.size) == 0)
            return true;
    }
    return false;
}

bool pg_slice_contains(pg_slice slice, const char *words)
{
    for (pg_slice rest = pg_slice_of(words); slice.data && rest.data;) {
        pg_slice word = pg_slice_cut(&rest, '|');
        for (size_t at = 0; at + word.size <= slice.size; at++)
            if (strncasecmp(word.data, slice.data + at, word.size) == 0)
                return true;
    }
    return false;
}

pg_slice pg_slice_trim(pg_slice slice)
{
    while (slice.size && isspace((unsigned char)slice.data[0]))
        slice.data++, slice.size--;
    while (slice.size && isspace((unsigned char)slice.data[slice.size - 1]))
        slice.size--;
    return slice;
}

pg_slice pg_slice_cut(pg_slice *rest, char separator)
{
    pg_slice piece = *rest;
    const char *end = piece.size ? memchr(piece.data, separator, piece.size) : NULL;
    if (!end) {
        *rest = (pg_slice){0};
        return piece;
    }
    piece.size = (size_t)(end - piece.data);
    *rest = (pg_slice){end + 1, rest->size - piece.size - 1};
    return piece;
}

int pg_port_parse(pg_slice text)
{
    int port = 0;
    if (text.size > 5)
        return 0;
    for (size_t at = 0; at < text.size; at++) {
        if (!isdigit((unsigned char)text.data[at]))
            return 0;
        port = port * 10 + (text.data[at] - '0');
    }
    return port <= 65535 ? port : 0;
}

static bool is_made_of(pg_slice text, int (*in_class)(int), const char *others)
{
    for (size_t at = 0; at < text.size; at++) {
        unsigned char byte = (unsigned char)text.data[at];
        if (!byte || (!in_class(byte) && !strchr(others, byte)))
            return false;
    }
    return true;
}

static bool is_ipv6(pg_slice text)
{
    const char *first = memchr(text.data, ':', text.size);
    return first && first != memrchr(text.data, ':', text.size) && is_made_of(text, isxdigit, ":.");
}

bool pg_address_split(pg_slice text, pg_slice *host, int *port)
{
    if (text.size > HOST_LIMIT)
        return false;
    if (!text.size || text.data[0] == '/' || is_ipv6(text)) {
        *host = text;
        return true;
    }
    pg_slice rest = text;
    if (text.data[0] == '[') {
        pg_slice_cut(&rest, '[');
        *host = pg_slice_cut(&rest, ']');
        if (!rest.data || !is_made_of(*host, isalnum, ":.%") || pg_slice_cut(&rest, ':').size)
            return false;
    } else {
        *host = pg_slice_cut(&rest, ':');
        if (!is_made_of(*host, isalnum, "._-"))
            return false;
    }
    if (rest.size)
        *port = pg_port_parse(rest);
    return *port != 0;
}

char *pg_address_format(pg_slice host, int port)
{
    if (host.size && host.data[host.size - 1] == '.')
        host.size--;
    if (!host.size || host.data[0] == '/' || pg_slice_is(host, "127.0.0.1|::1"))
        host = pg_slice_of("localhost");
    bool bracketed = memchr(host.data, ':', host.size) != NULL;
    char *address = ct_format(bracketed ? "[%.*s]:%d" : "%.*s:%d", (int)host.size, host.data, port);
    for (char *at = address; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return address;
}

bool pg_address_is_local(const char *address)
{
    return strncmp(address, "localhost:", strlen("localhost:")) == 0;
}

json_t *pg_addresses_parse(pg_slice hosts, pg_slice ports)
{
    json_auto_t *addresses = json_array();
    int listed_port = PG_DEFAULT_PORT;
    do {
        /* As in libpq, a single port serves every host. */
        if (ports.data) {
            pg_slice next = pg_slice_trim(pg_slice_cut(&ports, ','));
            listed_port = next.size ? pg_port_parse(next) : PG_DEFAULT_PORT;
        }
        pg_slice host;
        int port = listed_port;
        if (!port || json_array_size(addresses) == ADDRESS_LIMIT ||
            !pg_address_split(pg_slice_trim(pg_slice_cut(&hosts, ',')), &host, &port))
            return NULL;
        CT_SCOPED char *address = pg_address_format(host, port);
        json_array_append_new(addresses, ct_json_text(address));
    } while (hosts.data);
    return json_incref(addresses);
}
