/* The store for one secret in AWS Secrets Manager.
 *
 * PutSecretValue alone would overwrite someone else's edit. So a write adds a version under a
 * label of ours, then moves AWSCURRENT to it from the version that was read; AWS refuses that
 * move if the label has gone elsewhere meanwhile. */
#include "store.h"
#include "tables.h"

#include <credturn/document.h>
#include <string.h>

#define STAGING_LABEL "credturn-pending"

enum { VALUE_LIMIT = 65536 };

typedef struct {
    ct_text content;
    char *version;
    bool is_binary;
    ct_document *document; /* NULL for a plain secret */
} secret_value;

static const ct_setting settings[] = {
    {"secret", CT_SETTING_TEXT, true, "The secret's name or ARN.", NULL},
    AWS_CLIENT_SETTINGS,
    {0},
};

static ct_status open_secret(const json_t *given, ct_store **store, ct_store_info *info,
                             ct_error *error)
{
    return aws_store_open(given, aws_secrets_manager.name, aws_field(given, "secret"), store, info,
                          error);
}

static void release(void *own)
{
    secret_value *value = own;
    if (!value)
        return;
    ct_text_drop(&value->content);
    ct_free(value->version);
    ct_document_drop(&value->document);
    ct_free(value);
}

static ct_status call(ct_store *store, const char *action, json_t *parameters, aws_reply *reply,
                      ct_error *error)
{
    json_object_set_new(parameters, "SecretId", json_string(store->subject));
    ct_status status =
        aws_call(store->client, AWS_SECRETS_MANAGER, action, parameters, reply, error);
    if (aws_reply_is(reply, "ResourceNotFoundException"))
        ct_hint(error, "check that the secret %s exists in %s and has a value", store->subject,
                aws_client_site(store->client, error)->region);
    return status;
}

static ct_status read_secret(ct_store *store, ct_snapshot *snapshot, ct_error *error)
{
    AWS_SCOPED_REPLY reply = {0};
    if (call(store, "GetSecretValue", json_object(), &reply, error))
        return error->status;
    secret_value *value = snapshot->own = ct_alloc(1, sizeof *value);
    value->version = ct_strdup(aws_field(reply.result, "VersionId"));
    const char *text = ct_json_string(reply.result, "SecretString");
    const char *binary = ct_json_string(reply.result, "SecretBinary");
    value->is_binary = !text;
    if (text)
        ct_text_puts(&value->content, text);
    if (!*value->version ||
        (!text && !(binary && ct_text_decode_base64(&value->content, binary, strlen(binary)))))
        return ct_fail(error, CT_TRANSIENT,
                       "secretsmanager:GetSecretValue: the reply has no value");

    const char *content = ct_text_string(&value->content);
    ct_error not_json = {0};
    if (ct_document_read(content, value->content.size, NULL, snapshot->variables, &value->document,
                         &not_json))
        ct_variables_add(snapshot->variables, aws_last_segment(aws_field(reply.result, "Name")),
                         content, value->content.size);
    return CT_OK;
}

static ct_status add_edited(const secret_value *value, const ct_edit *edits, size_t count,
                            ct_text *edited, ct_error *error)
{
    if (value->document)
        return ct_document_rewrite(value->document, edits, count, edited, error);
    CT_SCOPED_VARIABLES changed = ct_edits_apply(edits, count);
    const ct_secret *whole = ct_variables_at(changed, 0)->value;
    ct_text_add(edited, ct_secret_expose(whole), ct_secret_size(whole));
    return CT_OK;
}

/* Reading the description is optional, since it only finds a fault sooner. */
static ct_status check_owner(ct_store *store, ct_error *error)
{
    AWS_SCOPED_REPLY reply = {0};
    if (call(store, "DescribeSecret", json_object(), &reply, error))
        return aws_reply_is_denial(&reply) ? aws_forgive(error) : error->status;
    const char *owner = aws_field(reply.result, "OwningService");
    if (!*owner)
        return CT_OK;
    ct_fail(error, CT_FAILED, "the secret is managed by %s, which alone may change it", owner);
    return ct_hint(error, "run: aws secretsmanager rotate-secret --secret-id %s", store->subject);
}

static ct_status prepare(ct_store *store, const ct_snapshot *snapshot, ct_edit *edits, size_t count,
                         ct_error *error)
{
    const secret_value *value = snapshot->own;
    size_t size = value->content.size;
    for (const ct_edit *edit = edits; edit < edits + count; edit++)
        size = size + ct_secret_size(edit->replacement) - edit->size;
    if (value->document)
        ct_document_prepare(value->document, edits, count);
    if (size > VALUE_LIMIT)
        return ct_fail(error, CT_FAILED, "the new values would take the secret past 64 KiB");
    return check_owner(store, error);
}

static ct_status stage(ct_store *store, const secret_value *value, const ct_text *edited,
                       const char *token, ct_error *error)
{
    CT_SCOPED_TEXT encoded = {0};
    if (value->is_binary)
        ct_text_add_base64(&encoded, edited->data, edited->size);
    json_t *parameters = json_pack("{s:s, s:s, s:[s]}", "ClientRequestToken", token,
                                   value->is_binary ? "SecretBinary" : "SecretString",
                                   ct_text_string(value->is_binary ? &encoded : edited),
                                   "VersionStages", STAGING_LABEL);
    if (!parameters)
        return ct_fail(error, CT_FAILED, "the new value is not UTF-8 text");
    AWS_SCOPED_REPLY reply = {0};
    return call(store, "PutSecretValue", parameters, &reply, error);
}

static ct_status check_current(ct_store *store, const secret_value *value, ct_error *error)
{
    AWS_SCOPED_REPLY reply = {0};
    if (call(store, "GetSecretValue", json_object(), &reply, error))
        return error->status;
    if (strcmp(aws_field(reply.result, "VersionId"), value->version) != 0)
        return ct_fail(error, CT_CONFLICT, "someone else changed the secret");
    return CT_OK;
}

static ct_status promote(ct_store *store, const secret_value *value, const char *token,
                         ct_error *error)
{
    AWS_SCOPED_REPLY reply = {0};
    json_t *move = json_pack("{s:s, s:s, s:s}", "VersionStage", "AWSCURRENT", "MoveToVersionId",
                             token, "RemoveFromVersionId", value->version);
    if (call(store, "UpdateSecretVersionStage", move, &reply, error) != CT_FAILED)
        return error->status;
    ct_error second_look = {0};
    if (check_current(store, value, &second_look))
        *error = second_look;
    return error->status;
}

static ct_status write_secret(ct_store *store, const ct_snapshot *snapshot, const ct_edit *edits,
                              size_t count, const char *token, ct_error *error)
{
    const secret_value *value = snapshot->own;
    if (count == 0)
        return CT_OK;
    CT_SCOPED_TEXT edited = {0};
    if (add_edited(value, edits, count, &edited, error) ||
        stage(store, value, &edited, token, error))
        return error->status;
    ct_status status = promote(store, value, token, error);

    /* A label that stays is harmless, and the next write takes it along. */
    AWS_SCOPED_REPLY reply = {0};
    ct_error ignored = {0};
    if (status != CT_IN_DOUBT)
        call(store, "UpdateSecretVersionStage",
             json_pack("{s:s, s:s}", "VersionStage", STAGING_LABEL, "RemoveFromVersionId", token),
             &reply, &ignored);
    return status;
}

const ct_store_type aws_secrets_manager = {
    .version = CT_VERSION,
    .name = "aws-secrets-manager",
    .settings = settings,
    .admin_variables = aws_admin_variables,
    .open = open_secret,
    .close = aws_store_close,
    .read = read_secret,
    .release = release,
    .prepare = prepare,
    .write = write_secret,
};
