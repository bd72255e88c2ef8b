/* The `vault-kv` store: one secret in a key/value engine of either version. */
#include "client.h"

#include <credturn/document.h>
#include <credturn/plugin.h>

#include <string.h>

struct ct_store {
    json_t *settings;
    char *mount, *path; /* with no slash at either end */
    ct_secret *token;
    char *api_path; /* of the secret's data; NULL until the engine's version is known */
    bool versioned; /* KV 2 */
};

typedef struct {
    ct_document *fields;
    double version; /* KV 2 only */
} content;

static const ct_setting settings[] = {
    {"address", CT_SETTING_URL, true, "The server, as https://vault.internal:8200.", NULL},
    {"mount", CT_SETTING_TEXT, false, "Where the KV engine is mounted; default secret.", NULL},
    {"path", CT_SETTING_TEXT, true, "The secret's path under the mount, without data/.", NULL},
    {"token", CT_SETTING_SECRET, false, "The token; default {env: VAULT_TOKEN}.", NULL},
    {"namespace", CT_SETTING_TEXT, false, "The Vault namespace; default VAULT_NAMESPACE.", NULL},
    {"ca_file", CT_SETTING_PATH, false,
     "The server's CA, in place of the system's roots; default VAULT_CACERT.", NULL},
    {0},
};

/* A copy without the outer slashes, or NULL if a URL or a header would not keep its meaning. */
static char *tidy_path(const char *path)
{
    path += strspn(path, "/");
    size_t size = strlen(path);
    while (size > 0 && path[size - 1] == '/')
        size--;
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)path[i] < ' ')
            return NULL;
    CT_SCOPED char *fenced = ct_format("/%.*s/", (int)size, path);
    if (strstr(fenced, "//") || strstr(fenced, "/./") || strstr(fenced, "/../"))
        return NULL;
    return ct_strndup(path, size);
}

static void close_store(ct_store *store)
{
    if (!store)
        return;
    json_decref(store->settings);
    ct_free(store->mount);
    ct_free(store->path);
    ct_free(store->api_path);
    ct_secret_drop(&store->token);
    ct_free(store);
}

/* Takes a setting that is not given from the variable that Vault's own client reads. */
static void default_to(json_t *given, const char *name, const char *variable)
{
    const char *value = ct_getenv(variable);
    if (!json_object_get(given, name) && value && value[strspn(value, "/")])
        json_object_set_new(given, name, json_string_nocheck(value));
}

static ct_status open_store(const json_t *given, ct_store **opened, ct_store_info *info,
                            ct_error *error)
{
    static const char *const paths[] = {"mount", "path", "namespace"};
    json_auto_t *whole = json_deep_copy(given);
    default_to(whole, "namespace", "VAULT_NAMESPACE");
    default_to(whole, "ca_file", "VAULT_CACERT");
    for (size_t i = 0; i < CT_COUNT(paths); i++) {
        const char *value = ct_json_string(whole, paths[i]);
        CT_SCOPED char *tidy = value ? tidy_path(value) : NULL;
        if (value && !tidy) {
            ct_fail(error, CT_INVALID, "`%s` of a vault-kv store is not a Vault path",
                    json_object_get(given, paths[i]) ? paths[i] : "VAULT_NAMESPACE");
            return ct_hint(error, "write names with one slash between them, as team/agent");
        }
    }

    const char *mount = ct_json_string(given, "mount");
    const char *namespace = ct_json_string(given, "namespace");
    ct_store *store = ct_alloc(1, sizeof *store);
    store->settings = json_incref(whole);
    store->mount = tidy_path(mount ? mount : "secret");
    store->path = tidy_path(ct_json_string(given, "path"));
    /* The journal knows the store by its name, so the environment has no part in that. */
    CT_SCOPED char *scope = namespace ? tidy_path(namespace) : NULL;
    info->name = ct_format("vault-kv:%s/%s%s%s/%s", ct_json_string(given, "address"),
                           scope ? scope : "", scope ? "/" : "", store->mount, store->path);
    *opened = store;
    return CT_OK;
}

static ct_status call(ct_store *store, vault_call request, ct_http_reply *reply, ct_error *error)
{
    return vault_send(store->settings, &store->token, request, reply, error);
}

/* Whether Vault's answer names the configured mount. Vault reports a mount without the namespace
 * that `mount` may start with. */
static bool is_our_mount(const ct_store *store, const char *reported)
{
    CT_SCOPED char *ours = ct_format("/%s/", store->mount);
    CT_SCOPED char *theirs = ct_format("/%s", reported);
    return strlen(ours) >= strlen(theirs) &&
           strcmp(ours + strlen(ours) - strlen(theirs), theirs) == 0;
}

static ct_status adopt_engine(ct_store *store, const json_t *engine, ct_error *error)
{
    const char *type = ct_json_string(engine, "type"), *mount = ct_json_string(engine, "path");
    if (!type || !mount || (strcmp(type, "kv") != 0 && strcmp(type, "generic") != 0)) {
        ct_fail(error, CT_FAILED, "no KV engine is mounted at %s", store->mount);
        return ct_hint(error, "check `address` and `mount` against `vault secrets list`");
    }
    if (!is_our_mount(store, mount)) {
        ct_fail(error, CT_FAILED, "the engine is mounted at %s, not at %s", mount, store->mount);
        return ct_hint(error, "set `mount` to that, and `path` to the rest without data/");
    }
    const char *version = ct_json_string(json_object_get(engine, "options"), "version");
    store->versioned = version && strcmp(version, "2") == 0;
    store->api_path =
        ct_format("%s/%s%s", store->mount, store->versioned ? "data/" : "", store->path);
    return CT_OK;
}

/* Asks for the engine's version. The version is never guessed: KV 1 would take a KV 2 request body
 * for the secret itself. This endpoint, which Vault's own client uses, needs no right beyond one on
 * the secret. */
static ct_status find_engine(ct_store *store, ct_error *error)
{
    CT_SCOPED char *path = ct_format("sys/internal/ui/mounts/%s/%s", store->mount, store->path);
    CT_SCOPED_REPLY reply = {0};
    if (call(store, (vault_call){.path = path}, &reply, error) != CT_OK)
        return error->status;
    if (reply.status != 200)
        return vault_refusal(&reply, false, error);
    json_t *answer = vault_parse(&reply);
    ct_status status = adopt_engine(store, json_object_get(answer, "data"), error);
    json_decref(answer);
    return status;
}

static double version_in(const ct_http_reply *reply)
{
    json_t *answer = vault_parse(reply);
    const json_t *metadata = json_object_get(json_object_get(answer, "data"), "metadata");
    double version = json_number_value(json_object_get(metadata, "version"));
    json_decref(answer);
    return version;
}

static ct_status explain_absence(const ct_store *store, const ct_http_reply *reply, ct_error *error)
{
    if (version_in(reply) > 0) {
        ct_fail(error, CT_FAILED, "the latest version of the secret is deleted");
        return ct_hint(error, "restore it with `vault kv undelete`, or take this store out of "
                              "the configuration");
    }
    ct_fail(error, CT_FAILED, "Vault has no secret at %s", store->api_path);
    return ct_hint(error, "check `path`: write it as for `vault kv get -mount=%s`", store->mount);
}

static ct_status fetch(ct_store *store, ct_variables *variables, content *found, ct_error *error)
{
    static const char *const in_kv1[] = {"data", NULL}, *const in_kv2[] = {"data", "data", NULL};
    if (!store->api_path && find_engine(store, error) != CT_OK)
        return error->status;

    CT_SCOPED_REPLY reply = {0};
    if (call(store, (vault_call){.path = store->api_path}, &reply, error) != CT_OK)
        return error->status;
    if (reply.status == 404)
        return explain_absence(store, &reply, error);
    if (reply.status != 200)
        return vault_refusal(&reply, false, error);

    if (ct_document_read(ct_text_string(&reply.body), reply.body.size,
                         store->versioned ? in_kv2 : in_kv1, variables, &found->fields,
                         error) != CT_OK) {
        error->status = CT_FAILED;
        return ct_wrap(error, "cannot use Vault's reply");
    }
    found->version = version_in(&reply);
    if (store->versioned && found->version < 1)
        return ct_fail(error, CT_FAILED, "Vault's reply does not give the secret's version");
    return CT_OK;
}

static ct_status read_store(ct_store *store, ct_snapshot *snapshot, ct_error *error)
{
    snapshot->own = ct_alloc(1, sizeof(content));
    return fetch(store, snapshot->variables, snapshot->own, error);
}

static void release(void *own)
{
    content *found = own;
    if (found)
        ct_document_drop(&found->fields);
    ct_free(found);
}

/* Whether Vault says that the token cannot write. A token without the default policy may not ask
 * what it can do; the write then tells. */
static bool is_known_read_only(ct_store *store)
{
    json_t *question = json_pack("{s[s]}", "paths", store->api_path);
    CT_SCOPED_TEXT body = {0};
    ct_text_add_json(&body, question);
    json_decref(question);

    CT_SCOPED_REPLY reply = {0};
    vault_call request = {.path = "sys/capabilities-self", .body = &body};
    if (call(store, request, &reply, &(ct_error){0}) != CT_OK || reply.status != 200)
        return false;

    json_t *answer = vault_parse(&reply);
    const json_t *capabilities = json_object_get(answer, "capabilities"), *capability;
    bool reads = false, writes = false;
    size_t i;
    json_array_foreach (capabilities, i, capability) {
        const char *name = json_is_string(capability) ? json_string_value(capability) : "";
        reads |= strcmp(name, "read") == 0;
        writes |= strcmp(name, "update") == 0;
    }
    json_decref(answer);
    /* We have just read it, so an answer without `read` is about something else: a root token,
     * or a path that a namespace has changed. */
    return reads && !writes;
}

static ct_status prepare(ct_store *store, const ct_snapshot *snapshot, ct_edit *edits, size_t count,
                         ct_error *error)
{
    if (is_known_read_only(store)) {
        ct_fail(error, CT_FAILED, "the Vault token may read the secret but not write it");
        return ct_hint(error,
                       "add to its policy: path \"%s\" { capabilities = [\"read\", \"update\"] }",
                       store->api_path);
    }
    const content *seen = snapshot->own;
    ct_document_prepare(seen->fields, edits, count);
    return CT_OK;
}

static ct_status conflict(ct_error *error)
{
    return ct_fail(error, CT_CONFLICT, "someone else changed the secret meanwhile");
}

/* Checks that nobody wrote since the read. KV 1 has no check-and-set. A second look narrows the
 * race to one round trip. */
static ct_status check_unchanged(ct_store *store, const content *seen, ct_error *error)
{
    CT_SCOPED_VARIABLES unused = ct_variables_new();
    content current = {0};
    ct_status status = fetch(store, unused, &current, error);
    if (status == CT_OK && !ct_document_equal(current.fields, seen->fields))
        status = conflict(error);
    ct_document_drop(&current.fields);
    return status;
}

static ct_status write_store(ct_store *store, const ct_snapshot *snapshot, const ct_edit *edits,
                             size_t count, const char *token, ct_error *error)
{
    (void)token;
    const content *seen = snapshot->own;
    CT_SCOPED_TEXT body = {0};
    if (store->versioned)
        ct_text_printf(&body, "{\"options\":{\"cas\":%.0f},\"data\":", seen->version);
    else if (check_unchanged(store, seen, error) != CT_OK)
        return error->status;
    if (ct_document_rewrite(seen->fields, edits, count, &body, error) != CT_OK)
        return error->status;
    if (store->versioned)
        ct_text_putc(&body, '}');

    CT_SCOPED_REPLY reply = {0};
    vault_call request = {.path = store->api_path, .body = &body, .changes = true};
    if (call(store, request, &reply, error) != CT_OK)
        return error->status;
    if (reply.status == 200 || reply.status == 204)
        return CT_OK;
    if (reply.status == 400 && strstr(ct_text_string(&reply.body), "check-and-set"))
        return conflict(error);
    return vault_refusal(&reply, true, error);
}

static const ct_store_type vault_store = {
    .version = CT_VERSION,
    .name = "vault-kv",
    .settings = settings,
    .admin_variables = (const char *const[]){"VAULT_TOKEN", NULL},
    .open = open_store,
    .close = close_store,
    .read = read_store,
    .release = release,
    .prepare = prepare,
    .write = write_store,
};

static const ct_store_type *const stores[] = {&vault_store, NULL};

CT_PLUGIN(vault) = {CT_VERSION, NULL, stores};
