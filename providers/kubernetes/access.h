/* Where the API server is, and how to log in to it. */
#ifndef PROVIDERS_KUBERNETES_ACCESS_H
#define PROVIDERS_KUBERNETES_ACCESS_H

#include <kit.h>

enum { KUBE_FILE_LIMIT = 4 << 20 };

/* Starts as {0}. Every member but `server` is optional. */
typedef struct {
    char *server; /* with no final slash */
    char *ca_pem, *certificate_pem;
    ct_secret *token, *key_pem;
    int64_t expires_at; /* Unix seconds; 0 for never */
} kube_access;

/* Fills an empty `access` from the store's settings: a kubeconfig, else the pod's service
 * account. It may run an exec plugin. Drop `access` whatever the result. */
ct_status kube_access_load(const json_t *settings, kube_access *access, ct_error *error);
void kube_access_drop(kube_access *access); /* leaves it empty */

/* For the sources of access. Each replaces the member and guards a secret. */
void kube_access_set_token(kube_access *access, const char *token);
void kube_access_set_key(kube_access *access, const char *pem);
ct_status kube_access_read_token(kube_access *access, const char *path, ct_error *error);

/* Loads access from kubeconfigs. `paths` is an array of kubeconfig files, of which the first to
 * define a name wins. */
ct_status kube_config_load(const json_t *settings, const json_t *paths, kube_access *access,
                           ct_error *error);

/* Runs a kubeconfig user's `exec` plugin. `folder` holds that kubeconfig. */
ct_status kube_exec_login(const json_t *settings, const json_t *exec, const char *folder,
                          const json_t *cluster, kube_access *access, ct_error *error);

#endif
