/* What the two stores share. */
#ifndef AWS_STORE_H
#define AWS_STORE_H

#include "client.h"

#include <credturn/store.h>

struct ct_store {
    aws_client *client;
    char *subject; /* the secret's name or ARN, or the parameters' path */
    ct_store *next_open;
};

/* An ARN as `subject` gives the region too. */
ct_status aws_store_open(const json_t *settings, const char *type, const char *subject,
                         ct_store **store, ct_store_info *info, ct_error *error);
void aws_store_close(ct_store *store);
/* Whether an open store has signed in with this key, or through it. */
bool aws_store_uses_key(const char *id);

#endif
