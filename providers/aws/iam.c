#include "iam.h"

#include "policy.h"

#include <string.h>
#include <strings.h>

enum { LAG_IN_SETTLES = 120 };

json_t *aws_entity_parameters(aws_entity entity)
{
    return json_pack("{s+:s}", entity.kind, "Name", entity.name);
}

static ct_status check_identity(const aws_reply *reply, ct_error *error)
{
    if (kit_starts_with(kit_text(reply->result, "Arn"), "arn:") &&
        *kit_text(reply->result, "Account"))
        return CT_OK;
    return ct_fail(error, CT_TRANSIENT, "sts:GetCallerIdentity: the reply names nobody");
}

static json_t *ask_who_admin_is(void *client, ct_error *error)
{
    AWS_SCOPED_REPLY reply = {0};
    if (aws_call(client, AWS_STS, "GetCallerIdentity", NULL, &reply, error) ||
        check_identity(&reply, error))
        return NULL;
    return json_incref(reply.result);
}

const json_t *aws_admin(ct_service *service, ct_error *error)
{
    return kit_cache_once(service->known, "admin", ask_who_admin_is, service->client, error);
}

ct_status aws_retry_later(const ct_service *service, ct_error *error)
{
    error->status = CT_TRANSIENT;
    if (error->delay_ms < service->settle_ms / 2)
        error->delay_ms = service->settle_ms / 2;
    return CT_TRANSIENT;
}

/* Retries where IAM may not know the user yet. An unknown user has no path, so a right that is
 * limited to one gives a denial. */
ct_status aws_retry_if_unknown(const ct_service *service, const aws_reply *reply, ct_error *error)
{
    if (aws_reply_is(reply, "NoSuchEntity"))
        return error->status = AWS_LAGS;
    return aws_reply_is_denial(reply) ? aws_retry_later(service, error) : error->status;
}

ct_status aws_keys_list(ct_service *service, const char *user, aws_reply *reply, ct_error *error)
{
    return aws_list(service->client, AWS_IAM, "ListAccessKeys",
                    aws_entity_parameters(aws_user(user)), "AccessKeyMetadata", reply, error);
}

const json_t *aws_keys_find(const json_t *keys, const char *id)
{
    size_t at;
    const json_t *key;
    json_array_foreach (keys, at, key)
        if (id && strcmp(kit_text(key, "AccessKeyId"), id) == 0)
            return key;
    return NULL;
}

bool aws_key_is_active(const json_t *key)
{
    return strcmp(kit_text(key, "Status"), "Active") == 0;
}

ct_status aws_key_last_use(ct_service *service, const char *id, aws_reply *reply, ct_error *error)
{
    return aws_call(service->client, AWS_IAM, "GetAccessKeyLastUsed",
                    json_pack("{s:s}", "AccessKeyId", id), reply, error);
}

int64_t aws_record_lag_s(const ct_service *service)
{
    return service->settle_ms * LAG_IN_SETTLES / 1000;
}

bool aws_key_is_own_login(ct_service *service, const char *id)
{
    CT_SCOPED char *source_id = aws_client_source_id(service->client);
    return source_id && strcmp(source_id, id) == 0;
}

static bool is_gone(ct_service *service, const char *user)
{
    AWS_SCOPED_REPLY reply = {0};
    ct_error ignored = {0};
    aws_keys_list(service, user, &reply, &ignored);
    return aws_reply_is(&reply, "NoSuchEntity");
}

ct_status aws_key_delete(ct_service *service, const char *user, const char *id, aws_reply *reply,
                         ct_error *error)
{
    ct_status status =
        aws_call(service->client, AWS_IAM, "DeleteAccessKey",
                 json_pack("{s:s, s:s}", "UserName", user, "AccessKeyId", id), reply, error);
    if (aws_reply_is(reply, "NoSuchEntity") ||
        (aws_reply_is_denial(reply) && is_gone(service, user)))
        return kit_forgive(error);
    return status;
}

static ct_status call_inline(ct_service *service, const char *verb, aws_entity owner,
                             const char *name, const char *document, aws_reply *reply,
                             ct_error *error)
{
    CT_SCOPED char *action = ct_format("%s%sPolicy", verb, owner.kind);
    json_t *parameters = json_pack("{s+:s, s:s, s:s*}", owner.kind, "Name", owner.name,
                                   "PolicyName", name, "PolicyDocument", document);
    ct_status status = aws_call(service->client, AWS_IAM, action, parameters, reply, error);
    return !document && aws_reply_is(reply, "NoSuchEntity") ? kit_forgive(error) : status;
}

ct_status aws_inline_get(ct_service *service, aws_entity owner, const char *name, aws_reply *reply,
                         ct_error *error)
{
    if (call_inline(service, "Get", owner, name, NULL, reply, error) || !reply->result)
        return error->status;
    json_t *document = aws_policy_parse(kit_text(reply->result, "PolicyDocument"));
    json_decref(reply->result);
    reply->result = document;
    return document ? CT_OK : ct_fail(error, CT_TRANSIENT, "the policy %s cannot be read", name);
}

ct_status aws_inline_set(ct_service *service, aws_entity owner, const char *name,
                         const json_t *document, aws_reply *reply, ct_error *error)
{
    if (!json_is_object(document))
        return call_inline(service, "Delete", owner, name, NULL, reply, error);
    CT_SCOPED_TEXT text = {0};
    ct_text_add_json(&text, document);
    return call_inline(service, "Put", owner, name, text.data, reply, error);
}

aws_verdict aws_probe(ct_service *service, const ct_login *login, const ct_secret *token,
                      aws_reply *reply, ct_error *error)
{
    static const struct {
        const char *code;
        aws_verdict verdict;
    } refusals[] = {{"InvalidClientTokenId", AWS_UNKNOWN_KEY},
                    {"SignatureDoesNotMatch", AWS_WRONG_SECRET},
                    {"ExpiredToken", AWS_EXPIRED}};

    /* Any secret shows whether AWS still knows an id. */
    AWS_SCOPED_KEY key = {{ct_strdup(login->id),
                           login->secret ? ct_secret_copy(login->secret) : ct_secret_random(40)},
                          ct_secret_copy(token),
                          0};
    const aws_site *site = aws_client_site(service->client, error);
    if (!site)
        return AWS_NO_ANSWER;
    if (!aws_send(site, &key, AWS_STS, "GetCallerIdentity", NULL, reply, error))
        return check_identity(reply, error) ? AWS_NO_ANSWER : AWS_ACCEPTED;
    for (size_t at = 0; at < CT_COUNT(refusals); at++) {
        if (aws_reply_is(reply, refusals[at].code)) {
            kit_forgive(error);
            return refusals[at].verdict;
        }
    }
    return AWS_NO_ANSWER;
}

bool aws_tag_is_reserved(const json_t *tag)
{
    return strncasecmp(kit_text(tag, "Key"), "aws:", 4) == 0;
}

/* Numbers a tag. A tag's number is its place in the order of keys, so that equal users give equal
 * parameters. */
static size_t number_of(const json_t *tags, const json_t *tag)
{
    size_t at, number = 1;
    const json_t *other;
    json_array_foreach (tags, at, other)
        number +=
            !aws_tag_is_reserved(other) && strcmp(kit_text(other, "Key"), kit_text(tag, "Key")) < 0;
    return number;
}

json_t *aws_successor_parameters(const char *name, const json_t *user)
{
    const json_t *boundary = json_object_get(user, "PermissionsBoundary");
    json_t *parameters =
        json_pack("{s:s, s:s*, s:s*}", "UserName", name, "Path", ct_json_string(user, "Path"),
                  "PermissionsBoundary", ct_json_string(boundary, "PermissionsBoundaryArn"));
    /* Policies may allow or deny by a user's tags. */
    size_t at;
    const json_t *tags = json_object_get(user, "Tags"), *tag;
    json_array_foreach (tags, at, tag) {
        if (aws_tag_is_reserved(tag))
            continue;
        CT_SCOPED char *key = ct_format("Tags.member.%zu.Key", number_of(tags, tag));
        CT_SCOPED char *value = ct_format("Tags.member.%zu.Value", number_of(tags, tag));
        json_object_set_new(parameters, key, json_string(kit_text(tag, "Key")));
        json_object_set_new(parameters, value, json_string(kit_text(tag, "Value")));
    }
    return parameters;
}
