/* The store for a path of parameters in AWS Systems Manager.
 *
 * PutParameter has no condition. A write looks at the versions just before it, and afterwards
 * the version that it got shows whether another write slipped in between. That one's value is
 * then put back from the history, and the host merges again. */
#include "store.h"
#include "tables.h"

#include <string.h>

enum { STANDARD_LIMIT = 4096, ADVANCED_LIMIT = 8192, NAMES_IN_A_FILTER = 50 };

static const ct_setting settings[] = {
    {"path", CT_SETTING_TEXT, true,
     "The path below which all parameters are read, as /prod/agent/.", NULL},
    AWS_CLIENT_SETTINGS,
    {0},
};

static ct_status open_path(const json_t *given, ct_store **store, ct_store_info *info,
                           ct_error *error)
{
    const char *path = kit_text(given, "path");
    if (*path != '/') {
        ct_fail(error, CT_INVALID, "the path of parameters must start with a slash");
        return ct_hint(error, "write it like /prod/agent/");
    }
    CT_SCOPED char *folder = ct_format("%s%s", path, *aws_last_segment(path) ? "/" : "");
    info->piecemeal = true;
    return aws_store_open(given, aws_ssm.name, folder, store, info, error);
}

static void release(void *own)
{
    json_decref(own);
}

static json_int_t version_of(const json_t *parameter)
{
    return kit_integer(parameter, "Version");
}

/* NAME:VERSION, as GetParameter takes it (ct_free). */
static char *selector_of(const json_t *parameter, json_int_t version)
{
    return ct_format("%s:%" JSON_INTEGER_FORMAT, kit_text(parameter, "Name"), version);
}

static bool wait_if_any_is_stale(const ct_store *store, const json_t *parameters)
{
    size_t at;
    const json_t *parameter;
    json_array_foreach (parameters, at, parameter) {
        CT_SCOPED char *selector = selector_of(parameter, version_of(parameter));
        if (aws_store_wait_if_stale(store, selector))
            return true;
    }
    return false;
}

/* Reads the parameters under the path. The snapshot keeps the parameters in the order of its
 * variables. */
static ct_status read_path(ct_store *store, ct_snapshot *snapshot, ct_error *error)
{
    size_t size = strlen(store->subject);
    AWS_SCOPED_REPLY reply = {0};
    do {
        json_t *request = json_pack("{s:s%, s:b, s:b}", "Path", store->subject, size - (size > 1),
                                    "Recursive", true, "WithDecryption", true);
        if (aws_list(store->client, AWS_SSM, "GetParametersByPath", request, "Parameters", &reply,
                     error))
            return error->status;
    } while (wait_if_any_is_stale(store, reply.result));
    if (json_array_size(reply.result) == 0) {
        ct_fail(error, CT_FAILED, "there is no parameter below %s in %s", store->subject,
                aws_client_site(store->client, error)->region);
        return ct_hint(error, "check the store's path and region");
    }
    snapshot->own = json_incref(reply.result);
    size_t at;
    const json_t *parameter;
    json_array_foreach (reply.result, at, parameter) {
        const char *name = kit_text(parameter, "Name"), *value = kit_text(parameter, "Value");
        CT_SCOPED char *selector = selector_of(parameter, version_of(parameter));
        aws_store_note_current(store, name, selector);
        ct_variables_add(snapshot->variables,
                         kit_starts_with(name, store->subject) ? name + size : name, value,
                         strlen(value));
    }
    return CT_OK;
}

static const json_t *parameter_of(const ct_snapshot *snapshot, const ct_edit *edit)
{
    return json_array_get(snapshot->own, edit->variable->index);
}

/* How many edits, from the first, are of one variable. */
static size_t run_length(const ct_edit *edits, size_t count)
{
    size_t length = 1;
    while (length < count && edits[length].variable == edits->variable)
        length++;
    return length;
}

static const char *name_of(const ct_snapshot *snapshot, const ct_edit *edit)
{
    return kit_text(parameter_of(snapshot, edit), "Name");
}

/* Adds the description of each edited parameter to an object, by name. Only the description has
 * the KMS key, and it may lag behind the value. */
static ct_status describe(ct_store *store, const ct_snapshot *snapshot, const ct_edit *edits,
                          size_t count, json_t *descriptions, ct_error *error)
{
    for (size_t at = 0; at < count;) {
        json_t *names = json_array();
        for (; at < count && json_array_size(names) < NAMES_IN_A_FILTER;
             at += run_length(edits + at, count - at))
            json_array_append_new(names, json_string(name_of(snapshot, edits + at)));
        json_t *request =
            json_pack("{s:[{s:s, s:s, s:o}], s:i}", "ParameterFilters", "Key", "Name", "Option",
                      "Equals", "Values", names, "MaxResults", NAMES_IN_A_FILTER);
        AWS_SCOPED_REPLY reply = {0};
        if (aws_list(store->client, AWS_SSM, "DescribeParameters", request, "Parameters", &reply,
                     error))
            return error->status;
        size_t index;
        json_t *description;
        json_array_foreach (reply.result, index, description)
            json_object_set(descriptions, kit_text(description, "Name"), description);
    }
    for (size_t at = 0; at < count; at++)
        if (!json_object_get(descriptions, name_of(snapshot, edits + at)))
            return ct_fail(error, CT_CONFLICT, "the parameter %s is gone",
                           name_of(snapshot, edits + at));
    return CT_OK;
}

static ct_status prepare(ct_store *store, const ct_snapshot *snapshot, ct_edit *edits, size_t count,
                         ct_error *error)
{
    json_auto_t *descriptions = json_object();
    if (describe(store, snapshot, edits, count, descriptions, error))
        return error->status;
    for (size_t at = 0, length; at < count; at += length) {
        length = run_length(edits + at, count - at);
        const json_t *description = json_object_get(descriptions, name_of(snapshot, edits + at));
        CT_SCOPED_VARIABLES changed = ct_edits_apply(edits + at, length);
        bool is_advanced = strcmp(kit_text(description, "Tier"), "Advanced") == 0;
        if (ct_secret_size(ct_variables_at(changed, 0)->value) >
            (is_advanced ? ADVANCED_LIMIT : STANDARD_LIMIT))
            edits[at].refusal = "the new value would be too long for the parameter's tier";
    }
    return CT_OK;
}

/* Writes a parameter. A parameter keeps its policies unless others are sent. */
static ct_status put(ct_store *store, const json_t *description, const char *value,
                     json_int_t *version, ct_error *error)
{
    static const char *const kept[] = {"Name", "Type",           "KeyId",   "Description",
                                       "Tier", "AllowedPattern", "DataType"};
    json_t *request = json_pack("{s:s, s:b}", "Value", value, "Overwrite", true);
    if (!request)
        return ct_fail(error, CT_FAILED, "the new value is not UTF-8 text");
    for (size_t at = 0; at < CT_COUNT(kept); at++)
        if (*kit_text(description, kept[at]))
            json_object_set(request, kept[at], json_object_get(description, kept[at]));
    AWS_SCOPED_REPLY reply = {0};
    if (aws_call(store->client, AWS_SSM, "PutParameter", request, &reply, error))
        return error->status;
    *version = version_of(reply.result);
    if (!*version)
        return ct_fail(error, CT_IN_DOUBT, "ssm:PutParameter: no version came back");
    CT_SCOPED char *replaced = selector_of(description, *version - 1);
    aws_store_note_replaced(store, replaced);
    return CT_OK;
}

/* Reads a parameter. `selector` is a name, or NAME:VERSION. */
static ct_status get(ct_store *store, const char *selector, aws_reply *reply, ct_error *error)
{
    return aws_call(store->client, AWS_SSM, "GetParameter",
                    json_pack("{s:s, s:b}", "Name", selector, "WithDecryption", true), reply,
                    error);
}

static ct_status restore_overwritten(ct_store *store, const json_t *description, json_int_t version,
                                     ct_error *error)
{
    const char *name = kit_text(description, "Name");
    CT_SCOPED char *selector = selector_of(description, version);
    AWS_SCOPED_REPLY reply = {0};
    json_int_t restored;
    if (!get(store, selector, &reply, error) &&
        !put(store, description, kit_text(json_object_get(reply.result, "Parameter"), "Value"),
             &restored, error))
        return ct_fail(error, CT_CONFLICT, "someone else changed %s", name);
    error->status = CT_FAILED;
    ct_wrap(error, "someone else's edit of %s was overwritten and cannot be put back", name);
    return ct_hint(error, "their value is in the history, as %s", selector);
}

static ct_status write_parameter(ct_store *store, const json_t *read, const json_t *descriptions,
                                 const char *value, ct_error *error)
{
    const char *name = kit_text(read, "Name");
    const json_t *description = json_object_get(descriptions, name);
    AWS_SCOPED_REPLY now = {0};
    if (get(store, name, &now, error))
        return error->status;
    if (version_of(json_object_get(now.result, "Parameter")) != version_of(read))
        return ct_fail(error, CT_CONFLICT, "someone else changed %s", name);
    json_int_t version = 0;
    if (put(store, description, value, &version, error))
        return error->status;
    if (version > version_of(read) + 1)
        return restore_overwritten(store, description, version - 1, error);
    return CT_OK;
}

static ct_status write_path(ct_store *store, const ct_snapshot *snapshot, const ct_edit *edits,
                            size_t count, const char *token, ct_error *error)
{
    (void)token;
    /* All first, so that no refusal of this falls between the halves of a key pair. */
    json_auto_t *descriptions = json_object();
    if (describe(store, snapshot, edits, count, descriptions, error))
        return error->status;
    for (size_t at = 0, length; at < count; at += length) {
        length = run_length(edits + at, count - at);
        CT_SCOPED_VARIABLES changed = ct_edits_apply(edits + at, length);
        if (write_parameter(store, parameter_of(snapshot, edits + at), descriptions,
                            ct_secret_expose(ct_variables_at(changed, 0)->value), error))
            return error->status;
    }
    return CT_OK;
}

const ct_store_type aws_ssm = {
    .version = CT_VERSION,
    .name = "aws-ssm",
    .settings = settings,
    .admin_variables = aws_admin_variables,
    .open = open_path,
    .close = aws_store_close,
    .read = read_path,
    .release = release,
    .prepare = prepare,
    .write = write_path,
};
