/* Connection strings as people type them, which is more than libpq accepts. libpq's own parser
 * also misreads a raw "@" or "/" in a password, and quotes the password in its errors. */
#ifndef KIT_LOGIN_STRING_H
#define KIT_LOGIN_STRING_H

#include "address.h"
#include "dialect.h"

#include <credturn/variables.h>

/* A user name or a password: what it says, and each stretch of the text that says it. */
typedef struct {
    ct_text value;
    struct {
        kit_span bytes;
        ct_encoding encoding;
    } spans[2];
    size_t span_count;
} kit_field;

/* One way to read a connection string. Any field may be empty. */
typedef struct kit_reading {
    kit_field user, password;
    ct_text database;
    json_t *addresses; /* array; NULL if the host cannot be read */
    bool tentative;    /* other databases use this syntax too */
} kit_reading;

void kit_field_add_span(kit_field *field, kit_span bytes, ct_encoding encoding);
void kit_reading_drop(kit_reading *reading);

typedef enum { KIT_DECODE, KIT_DECODE_FORM /* "+" is a space too */, KIT_VERBATIM } kit_decoding;

/* Adds `raw` with its percent escapes decoded. As in most drivers, a "%" that starts none stays. */
void kit_decode(ct_text *out, kit_span raw, kit_decoding how);
bool kit_same_text(const ct_text *a, const ct_text *b);

/* Reads the lists of host, hostaddr and port into addresses, or NULL if they are malformed. The
 * operator may know a server by its name or by its number, so both count. */
json_t *kit_addresses_of(kit_span hosts, kit_span numbers, kit_span ports, int default_port);

/* Each finds the strings anywhere in `text`, in time linear in its size. */
void kit_scan_urls(const kit_dialect *dialect, kit_span text, kit_reading_sink *sink,
                   void *context);
void kit_scan_pairs(const kit_dialect *dialect, kit_span text, kit_reading_sink *sink,
                    void *context);

enum { KIT_STRING_LIMIT = 8192 }; /* of one connection string */

#endif
