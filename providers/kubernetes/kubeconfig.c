/* Finds a context's cluster and user in kubeconfig files, by kubectl's rules. */
#include "access.h"

#include <credturn/yaml.h>

#include <string.h>

/* A named context, cluster or user. Its relative paths start at its own file's folder. */
typedef struct {
    const json_t *fields;
    const char *folder;
} entry;

/* Tools write an empty string for a field that they do not use. */
static const char *text_of(const json_t *object, const char *key)
{
    const char *text = ct_json_string(object, key);
    return text && *text ? text : NULL;
}

/* Appends {"folder": ..., "content": ...}. */
static ct_status load_file(const char *path, json_t *files, ct_error *error)
{
    json_t *content = NULL;
    if (ct_yaml_read_file(path, &content, error) != CT_OK)
        return ct_wrap(error, "the kubeconfig");

    const char *slash = strrchr(path, '/');
    json_t *folder = slash ? json_stringn_nocheck(path, (size_t)(slash - path)) : json_string(".");
    json_array_append_new(files, json_pack("{so so}", "folder", folder, "content", content));
    return CT_OK;
}

/* Finds an entry by its name. `kind` is "context", "cluster" or "user". */
static ct_status find_entry(const json_t *files, const char *kind, const char *name, entry *found,
                            ct_error *error)
{
    CT_SCOPED char *plural = ct_format("%ss", kind);
    size_t i, j;
    const json_t *file, *item;
    json_array_foreach (files, i, file) {
        const json_t *items = json_object_get(json_object_get(file, "content"), plural);
        json_array_foreach (items, j, item) {
            const char *item_name = text_of(item, "name");
            if (name && item_name && strcmp(item_name, name) == 0) {
                *found = (entry){json_object_get(item, kind), ct_json_string(file, "folder")};
                return CT_OK;
            }
        }
    }
    if (name)
        ct_fail(error, CT_INVALID, "the kubeconfig has no %s \"%s\"", kind, name);
    else
        ct_fail(error, CT_INVALID, "the kubeconfig chooses no %s", kind);
    return ct_hint(error, "set the store's `context` to one of `kubectl config get-contexts`");
}

static char *path_in(const entry *from, const char *path)
{
    return path[0] == '/' ? ct_strdup(path) : ct_format("%s/%s", from->folder, path);
}

/* KEY-data in base64, or else the file KEY. With neither, *pem stays NULL. */
static ct_status read_pem(const entry *from, const char *key, char **pem, ct_error *error)
{
    CT_SCOPED char *data_key = ct_format("%s-data", key);
    const char *data = text_of(from->fields, data_key), *file = text_of(from->fields, key);
    CT_SCOPED char *path = file ? path_in(from, file) : NULL;
    CT_SCOPED_TEXT text = {0};
    if (!data && !file)
        return CT_OK;
    if (!data && ct_file_read(path, KUBE_FILE_LIMIT, &text, error) != CT_OK)
        return error->status;

    CT_SCOPED_TEXT one_line = {0};
    for (const char *at = data; at && *at; at++)
        if (*at != '\n' && *at != '\r')
            ct_text_putc(&one_line, *at);
    if (data && !ct_text_decode_base64(&text, ct_text_string(&one_line), one_line.size))
        return ct_fail(error, CT_INVALID, "the kubeconfig's %s is not base64", data_key);
    *pem = ct_text_take(&text);
    return CT_OK;
}

/* Refuses the settings that credturn lacks. To pass over one of these would connect or act in a way
 * that the file's author ruled out. */
static ct_status refuse_unsupported(const entry *from, ct_error *error)
{
    static const struct {
        const char *key, *instead;
    } unsupported[] = {
        {"insecure-skip-tls-verify", "give the cluster's certificate-authority"},
        {"tls-server-name", "use that name in `server`"},
        {"proxy-url", "set HTTPS_PROXY"},
        {"auth-provider", "use the provider's exec plugin"},
        {"username", "use a token, a client certificate or an exec plugin"},
        {"as", "log in as that user"},
    };
    for (size_t i = 0; i < CT_COUNT(unsupported); i++) {
        const json_t *value = json_object_get(from->fields, unsupported[i].key);
        if (json_is_true(value) || json_is_object(value) || json_string_length(value) > 0) {
            ct_fail(error, CT_INVALID, "the kubeconfig sets %s, which credturn does not support",
                    unsupported[i].key);
            return ct_hint(error, "%s instead", unsupported[i].instead);
        }
    }
    return CT_OK;
}

static ct_status use_cluster(const entry *cluster, kube_access *access, ct_error *error)
{
    const char *server = text_of(cluster->fields, "server");
    if (!server)
        return ct_fail(error, CT_INVALID, "the kubeconfig's cluster has no server");
    if (refuse_unsupported(cluster, error) != CT_OK)
        return error->status;
    size_t size = strlen(server);
    access->server = ct_strndup(server, size - (server[size - 1] == '/'));
    return read_pem(cluster, "certificate-authority", &access->ca_pem, error);
}

static ct_status use_stored_login(const entry *user, kube_access *access, ct_error *error)
{
    CT_SCOPED char *key = NULL;
    if (refuse_unsupported(user, error) != CT_OK ||
        read_pem(user, "client-certificate", &access->certificate_pem, error) != CT_OK ||
        read_pem(user, "client-key", &key, error) != CT_OK)
        return error->status;
    if (!key != !access->certificate_pem)
        return ct_fail(error, CT_INVALID,
                       "the kubeconfig's user needs both a client-certificate and a client-key");
    if (key)
        kube_access_set_key(access, key);

    const char *token = text_of(user->fields, "token");
    const char *token_file = text_of(user->fields, "tokenFile");
    if (token_file) {
        CT_SCOPED char *path = path_in(user, token_file);
        return kube_access_read_token(access, path, error);
    }
    if (token)
        kube_access_set_token(access, token);
    return CT_OK;
}

static const char *context_name(const json_t *settings, const json_t *files)
{
    const char *name = text_of(settings, "context");
    for (size_t i = 0; !name && i < json_array_size(files); i++)
        name = text_of(json_object_get(json_array_get(files, i), "content"), "current-context");
    return name;
}

static ct_status use_context(const json_t *settings, const json_t *files, kube_access *access,
                             ct_error *error)
{
    entry context = {0}, cluster = {0}, user = {0};
    if (find_entry(files, "context", context_name(settings, files), &context, error) != CT_OK ||
        find_entry(files, "cluster", text_of(context.fields, "cluster"), &cluster, error) !=
            CT_OK ||
        use_cluster(&cluster, access, error) != CT_OK)
        return error->status;

    const char *user_name = text_of(context.fields, "user");
    if (!user_name) /* as behind `kubectl proxy` */
        return CT_OK;
    if (find_entry(files, "user", user_name, &user, error) != CT_OK ||
        use_stored_login(&user, access, error) != CT_OK)
        return error->status;

    const json_t *exec = json_object_get(user.fields, "exec");
    if (access->token || access->key_pem || !json_is_object(exec))
        return CT_OK;
    return kube_exec_login(settings, exec, user.folder, cluster.fields, access, error);
}

ct_status kube_config_load(const json_t *settings, const json_t *paths, kube_access *access,
                           ct_error *error)
{
    json_t *files = json_array();
    ct_status status = CT_OK;
    for (size_t i = 0; status == CT_OK && i < json_array_size(paths); i++)
        status = load_file(json_string_value(json_array_get(paths, i)), files, error);
    if (status == CT_OK)
        status = use_context(settings, files, access, error);
    json_decref(files);
    return status;
}
