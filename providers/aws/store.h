/* What the two stores share. */
#ifndef AWS_STORE_H
#define AWS_STORE_H

#include "client.h"

#include <credturn/store.h>

struct ct_store {
    aws_client *client;
    char *subject;    /* the secret's name or ARN, or the parameters' path */
    json_t *replaced; /* versions known to be written over, each with since when */
    json_t *current;  /* the version last read of each secret or parameter */
    ct_store *next_open;
};

/* Opens a store. An ARN as `subject` gives the region too. */
ct_status aws_store_open(const json_t *settings, const char *type, const char *subject,
                         ct_store **store, ct_store_info *info, ct_error *error);
void aws_store_close(ct_store *store);
/* Records that a version was replaced. A read can still show a version that has been written over.
 * A rollback would then find nothing to take back, and the credential that the store does hold
 * would be withdrawn. */
void aws_store_note_replaced(ct_store *store, const char *version);
/* The same for the version read before this one, since a write's reply may have been lost. */
void aws_store_note_current(ct_store *store, const char *name, const char *version);
/* True, after a pause, if a read that showed `version` is stale and must be repeated. In the end it
 * is believed: someone may have brought that version back. */
bool aws_store_wait_if_stale(const ct_store *store, const char *version);
/* Whether an open store has signed in with this key, or through it. */
bool aws_store_uses_key(const char *id);

#endif
