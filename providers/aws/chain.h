/* Finds credturn's own AWS credentials, in the order in which AWS's tools look. */
#ifndef AWS_CHAIN_H
#define AWS_CHAIN_H

#include "wire.h"

typedef struct {
    const json_t *settings, *profiles;
    const aws_site *site;
    /* Set by aws_chain_resolve: the key at the root of the chain, as it was found. It differs
     * from the result where a role is assumed with it, or this run has replaced it. */
    ct_login source;
} aws_chain;

ct_status aws_chain_resolve(aws_chain *chain, aws_key *key, ct_error *error);
/* The profile that the settings or the environment name, or NULL. */
const char *aws_chain_profile_name(const json_t *settings);
/* Offline: whether any link of the chain might give credentials. */
bool aws_chain_is_plausible(void);

/* Fills `key` from its parts, and guards them. `token` may be NULL. */
ct_status aws_key_make(const char *id, const char *secret, const char *token, aws_key *key,
                       ct_error *error);
/* Fills `key` from an object with AccessKeyId, SecretAccessKey, and perhaps a token and an
 * expiry, as STS, credential processes and the host's own services give it. */
ct_status aws_key_from_json(const json_t *object, aws_key *key, ct_error *error);

/* The roles that a container or an instance is given. */
bool aws_container_is_configured(void);
ct_status aws_container_key(aws_key *key, ct_error *error);
bool aws_instance_is_enabled(void);
ct_status aws_instance_key(aws_key *key, ct_error *error);

#endif
