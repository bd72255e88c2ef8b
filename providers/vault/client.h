/* Requests to Vault's HTTP API under one token and namespace. */
#ifndef PROVIDERS_VAULT_CLIENT_H
#define PROVIDERS_VAULT_CLIENT_H

#include <kit.h>

typedef struct {
    const char *path;    /* under /v1/, not yet percent-encoded */
    const ct_text *body; /* makes it a POST */
    bool changes;
} vault_call;

/* Sends one call. `settings` is the store's. The token is resolved on first use and kept in
 * `*token`, and again after a 403, since an Agent replaces it. CT_OK means that a reply came,
 * whatever its status. */
ct_status vault_send(const json_t *settings, ct_secret **token, vault_call call,
                     ct_http_reply *reply, ct_error *error);

/* The error for a reply that the caller does not accept. It never quotes the body. */
ct_status vault_refusal(const ct_http_reply *reply, bool changes, ct_error *error);

/* The reply's JSON, or NULL. Every number is read as a real, so that none is too large. */
json_t *vault_parse(const ct_http_reply *reply);

#endif
