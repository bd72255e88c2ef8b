#include "chain.h"

#include <string.h>

static ct_secret *guarded_secret(const char *text)
{
    if (!text || !*text)
        return NULL;
    ct_secret *secret = ct_secret_new(text, strlen(text));
    ct_secret_guard(secret);
    return secret;
}

ct_status aws_key_make(const char *id, const char *secret, const char *token, aws_key *key,
                       ct_error *error)
{
    if (!id || !*id || !secret || !*secret)
        return ct_fail(error, CT_FAILED, "the %s is missing",
                       id && *id ? "secret access key" : "access key id");
    aws_key_drop(key);
    *key = (aws_key){{ct_strdup(id), guarded_secret(secret)}, guarded_secret(token), 0};
    return CT_OK;
}

ct_status aws_key_from_json(const json_t *object, aws_key *key, ct_error *error)
{
    const char *token_name = json_object_get(object, "Token") ? "Token" : "SessionToken";
    if (aws_key_make(ct_json_string(object, "AccessKeyId"),
                     ct_json_string(object, "SecretAccessKey"), ct_json_string(object, token_name),
                     key, error))
        return error->status;
    if (!ct_time_parse(kit_text(object, "Expiration"), &key->expires_at))
        key->expires_at = 0;
    return CT_OK;
}
