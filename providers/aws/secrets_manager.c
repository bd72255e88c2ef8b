/* The store for one secret in AWS Secrets Manager.
 *
 * PutSecretValue has no condition. A write looks at the current version just before it, and
 * afterwards AWSPREVIOUS shows whether another write slipped in between. That one's value is then
 * put back, and the host merges again. (Staging a version and moving AWSCURRENT to it would be
 * atomic on AWS, but moto goes on serving the old value after such a move.) */
#include "store.h"
#include "tables.h"

#include <credturn/document.h>
#include <openssl/sha.h>
#include <string.h>

enum { VALUE_LIMIT = 65536, VERSION_DIGEST_BYTES = 12 };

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
    return aws_store_open(given, aws_secrets_manager.name, kit_text(given, "secret"), store, info,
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

static ct_status get_current(ct_store *store, aws_reply *reply, ct_error *error)
{
    do {
        if (call(store, "GetSecretValue", json_object(), reply, error))
            return error->status;
    } while (aws_store_wait_if_stale(store, kit_text(reply->result, "VersionId")));
    aws_store_note_current(store, store->subject, kit_text(reply->result, "VersionId"));
    return CT_OK;
}

static ct_status read_secret(ct_store *store, ct_snapshot *snapshot, ct_error *error)
{
    AWS_SCOPED_REPLY reply = {0};
    if (get_current(store, &reply, error))
        return error->status;
    secret_value *value = snapshot->own = ct_alloc(1, sizeof *value);
    value->version = ct_strdup(kit_text(reply.result, "VersionId"));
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
        ct_variables_add(snapshot->variables, aws_last_segment(kit_text(reply.result, "Name")),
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

static ct_status check_writable(ct_store *store, ct_error *error)
{
    AWS_SCOPED_REPLY reply = {0};
    if (call(store, "DescribeSecret", json_object(), &reply, error))
        return aws_reply_is_denial(&reply) ? kit_forgive(error) : error->status;
    const char *owner = kit_text(reply.result, "OwningService");
    if (*owner) {
        ct_fail(error, CT_FAILED, "the secret is managed by %s, which alone may change it", owner);
        return ct_hint(error, "run: aws secretsmanager rotate-secret --secret-id %s",
                       store->subject);
    }
    const char *primary = kit_text(reply.result, "PrimaryRegion");
    if (*primary && strcmp(primary, aws_client_site(store->client, error)->region) != 0) {
        ct_fail(error, CT_FAILED, "the secret is a replica, which cannot be written");
        return ct_hint(error, "configure the store with the secret in %s instead", primary);
    }
    return CT_OK;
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
    return check_writable(store, error);
}

/* The id for a write that follows from the version `base` (ct_free). AWS ignores an id that it has
 * seen, so the same edit of a later version needs another; and versions' ids may begin alike. */
static char *version_after(const char *token, const char *separator, const char *base)
{
    unsigned char digest[SHA256_DIGEST_LENGTH] = {0};
    SHA256((const unsigned char *)base, strlen(base), digest);
    ct_text id = {0};
    ct_text_printf(&id, "%s%s", token, separator);
    ct_text_add_hex(&id, digest, VERSION_DIGEST_BYTES);
    return ct_text_take(&id);
}

/* Writes a new version. `field` is SecretString or SecretBinary. */
static ct_status put(ct_store *store, const char *field, const char *value, const char *version,
                     ct_error *error)
{
    json_t *parameters = json_pack("{s:s, s:s}", "ClientRequestToken", version, field, value);
    if (!parameters)
        return ct_fail(error, CT_FAILED, "the new value is not UTF-8 text");
    AWS_SCOPED_REPLY reply = {0};
    return call(store, "PutSecretValue", parameters, &reply, error);
}

static ct_status check_current(ct_store *store, const secret_value *value, ct_error *error)
{
    AWS_SCOPED_REPLY reply = {0};
    if (get_current(store, &reply, error))
        return error->status;
    if (strcmp(kit_text(reply.result, "VersionId"), value->version) != 0)
        return ct_fail(error, CT_CONFLICT, "someone else changed the secret");
    return CT_OK;
}

static const char *version_with(const json_t *description, const char *wanted)
{
    const char *version;
    json_t *labels;
    json_object_foreach (json_object_get(description, "VersionIdsToStages"), version, labels) {
        size_t at;
        const json_t *label;
        json_array_foreach (labels, at, label)
            if (json_is_string(label) && strcmp(json_string_value(label), wanted) == 0)
                return version;
    }
    return "";
}

/* The version that `written` replaced, if that is not the one that was read (ct_free); or NULL.
 * A description that does not show `written` as current is stale or overtaken, and tells nothing.
 */
static char *find_overwritten(ct_store *store, const secret_value *value, const char *written)
{
    AWS_SCOPED_REPLY reply = {0};
    ct_error ignored = {0};
    if (call(store, "DescribeSecret", json_object(), &reply, &ignored) ||
        strcmp(version_with(reply.result, "AWSCURRENT"), written) != 0)
        return NULL;
    const char *previous = version_with(reply.result, "AWSPREVIOUS");
    return *previous && strcmp(previous, value->version) != 0 ? ct_strdup(previous) : NULL;
}

static ct_status restore_overwritten(ct_store *store, const char *overwritten, const char *written,
                                     const char *token, ct_error *error)
{
    AWS_SCOPED_REPLY reply = {0};
    CT_SCOPED char *version = version_after(token, "-undo-", overwritten);
    if (!call(store, "GetSecretValue", json_pack("{s:s}", "VersionId", overwritten), &reply,
              error)) {
        const char *field =
            json_object_get(reply.result, "SecretString") ? "SecretString" : "SecretBinary";
        if (!put(store, field, kit_text(reply.result, field), version, error)) {
            aws_store_note_replaced(store, overwritten);
            aws_store_note_replaced(store, written);
            return ct_fail(error, CT_CONFLICT, "someone else changed the secret");
        }
    }
    error->status = CT_FAILED;
    ct_wrap(error, "someone else's edit was overwritten and cannot be put back");
    return ct_hint(error, "their value is the secret's version %s", overwritten);
}

static ct_status write_secret(ct_store *store, const ct_snapshot *snapshot, const ct_edit *edits,
                              size_t count, const char *token, ct_error *error)
{
    const secret_value *value = snapshot->own;
    if (count == 0)
        return CT_OK;
    CT_SCOPED_TEXT edited = {0};
    CT_SCOPED_TEXT encoded = {0};
    if (add_edited(value, edits, count, &edited, error) || check_current(store, value, error))
        return error->status;
    if (value->is_binary)
        ct_text_add_base64(&encoded, edited.data, edited.size);

    CT_SCOPED char *version = version_after(token, "-", value->version);
    ct_status status = put(store, value->is_binary ? "SecretBinary" : "SecretString",
                           ct_text_string(value->is_binary ? &encoded : &edited), version, error);
    if (status != CT_OK && status != CT_IN_DOUBT)
        return status;
    if (status == CT_OK)
        aws_store_note_replaced(store, value->version);
    CT_SCOPED char *overwritten = find_overwritten(store, value, version);
    return overwritten ? restore_overwritten(store, overwritten, version, token, error) : status;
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
