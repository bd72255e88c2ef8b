/* Server addresses in a normal form, "host:port", so that two spellings compare equal.
 *
 * Host names are in lower case. Every way of naming this machine (localhost, 127.0.0.1, ::1, no
 * host at all) is "localhost". A socket folder stands for itself, as in "/run/postgresql:5432". */
#ifndef KIT_ADDRESS_H
#define KIT_ADDRESS_H

#include "span.h"

/* Reads a port from 1 to 65535. Anything else gives 0. */
int kit_port_parse(kit_span text);

/* Splits "host", "host:port", "[::1]:port" or "::1". `port` changes only if the text has one. */
bool kit_address_split(kit_span text, kit_span *host, int *port);
/* The same, where a socket folder may be followed by a port too, as in a URL. */
bool kit_address_split_listed(kit_span text, kit_span *host, int *port);
char *kit_address_format(kit_span host, int port); /* caller frees */
bool kit_address_is_local(const char *address);

/* Reads two comma-separated lists into an array of addresses. NULL if they are malformed. */
json_t *kit_addresses_parse(kit_span hosts, kit_span ports, int default_port);

#endif
