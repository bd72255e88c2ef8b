/* Restarts the workloads of a store's `restart` list, and waits for their new pods. */
#ifndef PROVIDERS_KUBERNETES_ROLLOUT_H
#define PROVIDERS_KUBERNETES_ROLLOUT_H

#include "client.h"

/* One restart of them all. Starts as {0}; free `token` with ct_free. */
typedef struct {
    char *token;
    size_t started; /* how many of the workloads have been patched */
    int64_t began_ms;
} kube_rollout;

/* Offline: each entry is KIND/NAME. */
ct_status kube_rollout_check_names(const json_t *settings, ct_error *error);
/* Read-only: each workload exists, may be patched, and would replace all its pods. */
ct_status kube_rollout_prepare(kube_client *client, ct_error *error);
/* CT_WAIT until every workload has rolled out. Another token starts another restart. */
ct_status kube_rollout_advance(kube_client *client, kube_rollout *rollout, const char *token,
                               ct_error *error);

#endif
