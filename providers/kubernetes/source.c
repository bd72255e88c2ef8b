/* Chooses where access comes from: a kubeconfig, or the pod's service account. */
#include "access.h"

#include <string.h>
#include <unistd.h>

#define POD_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount"

static ct_status load_in_cluster(const char *folder, kube_access *access, ct_error *error)
{
    const char *host = ct_getenv("KUBERNETES_SERVICE_HOST");
    const char *port = ct_getenv("KUBERNETES_SERVICE_PORT");
    if (!host || !port) {
        ct_fail(error, CT_INVALID, "found no kubeconfig, and this is not a pod");
        return ct_hint(error, "set the store's `kubeconfig`, or KUBECONFIG");
    }
    access->server = strchr(host, ':') ? ct_format("https://[%s]:%s", host, port)
                                       : ct_format("https://%s:%s", host, port);

    CT_SCOPED char *ca_path = ct_format("%s/ca.crt", folder);
    CT_SCOPED char *token_path = ct_format("%s/token", folder);
    CT_SCOPED_TEXT ca = {0};
    if (ct_file_read(ca_path, KUBE_FILE_LIMIT, &ca, error) != CT_OK ||
        kube_access_read_token(access, token_path, error) != CT_OK)
        return ct_hint(error, "mount the pod's service account: automountServiceAccountToken");
    access->ca_pem = ct_text_take(&ca);
    return CT_OK;
}

static void add_if_present(json_t *paths, const char *path)
{
    if (access(path, F_OK) == 0)
        json_array_append_new(paths, json_string_nocheck(path));
}

/* As kubectl chooses them. An empty result means that there is none. */
static json_t *usual_kubeconfigs(void)
{
    json_t *paths = json_array();
    const char *list = ct_getenv("KUBECONFIG"), *home = ct_getenv("HOME");
    if (!list && home) {
        CT_SCOPED char *path = ct_format("%s/.kube/config", home);
        add_if_present(paths, path);
    }
    while (list && *list) {
        size_t size = strcspn(list, ":");
        CT_SCOPED char *path = ct_strndup(list, size);
        add_if_present(paths, path);
        list += size + (list[size] == ':');
    }
    return paths;
}

ct_status kube_access_load(const json_t *settings, kube_access *access, ct_error *error)
{
    const char *account = ct_json_string(settings, "service_account");
    json_t *given = json_object_get(settings, "kubeconfig");
    json_t *paths = account ? json_array() : given ? json_pack("[O]", given) : usual_kubeconfigs();

    /* A named context never falls back to the pod's cluster, which may be another one. */
    ct_status status = json_array_size(paths) > 0 || json_object_get(settings, "context")
                           ? kube_config_load(settings, paths, access, error)
                           : load_in_cluster(account ? account : POD_ACCOUNT, access, error);
    json_decref(paths);
    return status == CT_OK ? ct_url_check(access->server, error) : status;
}
