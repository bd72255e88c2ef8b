#include "address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

enum { HOST_LIMIT = 255, ADDRESS_LIMIT = 32 };

int kit_port_parse(kit_span text)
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

static bool is_alphanumeric(kit_span text, const char *others)
{
    for (size_t at = 0; at < text.size; at++) {
        unsigned char byte = (unsigned char)text.data[at];
        if (!byte || (!isalnum(byte) && !strchr(others, byte)))
            return false;
    }
    return true;
}

static bool is_ipv6(kit_span text)
{
    CT_SCOPED char *copy = ct_strndup(text.data, text.size);
    struct in6_addr number;
    return strlen(copy) == text.size && inet_pton(AF_INET6, copy, &number) == 1;
}

bool kit_address_split(kit_span text, kit_span *host, int *port)
{
    if (text.size > HOST_LIMIT)
        return false;
    if (!text.size || text.data[0] == '/' || is_ipv6(text)) {
        *host = text;
        return true;
    }
    kit_span rest = text;
    if (text.data[0] == '[') {
        kit_span_cut(&rest, '[');
        *host = kit_span_cut(&rest, ']');
        if (!rest.data || !is_alphanumeric(*host, ":.%") || kit_span_cut(&rest, ':').size)
            return false;
    } else {
        *host = kit_span_cut(&rest, ':');
        if (!is_alphanumeric(*host, "._-"))
            return false;
    }
    if (rest.size)
        *port = kit_port_parse(rest);
    return *port != 0;
}

bool kit_address_split_listed(kit_span text, kit_span *host, int *port)
{
    const char *colon =
        text.size && text.data[0] == '/' ? memrchr(text.data, ':', text.size) : NULL;
    size_t size = colon ? (size_t)(colon - text.data) : 0;
    int number = colon ? kit_port_parse((kit_span){colon + 1, text.size - size - 1}) : 0;
    if (number) {
        *port = number;
        text.size = size;
    }
    return kit_address_split(text, host, port);
}

/* Formats a socket folder. Some drivers want the socket's own path, and /var/run is /run. */
static char *format_folder(kit_span folder, int port)
{
    CT_SCOPED char *path = ct_strndup(folder.data, folder.size);
    char *end = strstr(path, "/.s.");
    if (!end)
        end = path + strlen(path);
    while (end > path + 1 && end[-1] == '/')
        end--;
    end[end == path] = '\0';
    return ct_format("%s:%d", path + (kit_starts_with(path, "/var/run/") ? strlen("/var") : 0),
                     port);
}

char *kit_address_format(kit_span host, int port)
{
    if (host.size && host.data[0] == '/')
        return format_folder(host, port);
    if (host.size && host.data[host.size - 1] == '.')
        host.size--;
    if (!host.size || kit_span_is(host, "127.0.0.1|::1"))
        host = kit_span_of("localhost");
    bool bracketed = memchr(host.data, ':', host.size) != NULL;
    char *address = ct_format(bracketed ? "[%.*s]:%d" : "%.*s:%d", (int)host.size, host.data, port);
    for (char *at = address; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return address;
}

bool kit_address_is_local(const char *address)
{
    return *address == '/' || kit_starts_with(address, "localhost:");
}

json_t *kit_addresses_parse(kit_span hosts, kit_span ports, int default_port)
{
    json_auto_t *addresses = json_array();
    int listed_port = default_port;
    do {
        /* As in libpq, a single port serves every host. */
        if (ports.data) {
            kit_span next = kit_span_trim(kit_span_cut(&ports, ','));
            listed_port = next.size ? kit_port_parse(next) : default_port;
        }
        kit_span host;
        int port = listed_port;
        if (!port || json_array_size(addresses) == ADDRESS_LIMIT ||
            !kit_address_split(kit_span_trim(kit_span_cut(&hosts, ',')), &host, &port))
            return NULL;
        CT_SCOPED char *address = kit_address_format(host, port);
        json_array_append_new(addresses, ct_json_text(address));
    } while (hosts.data);
    return json_incref(addresses);
}
