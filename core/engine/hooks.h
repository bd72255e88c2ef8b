/* Makes the application take up what a store now holds, and asks whether it is well. */
#ifndef CORE_ENGINE_HOOKS_H
#define CORE_ENGINE_HOOKS_H

#include "core/engine/run.h"

typedef enum {
    CT_HOOKS_PASSED,
    CT_RELOAD_FAILED,
    CT_UNHEALTHY, /* the check failed, or a restarted workload did not come up */
} ct_hooks_result;

/* The store's own restart, then `reload`, then `check`; a rollback has no check. */
ct_hooks_result ct_hooks_run(const ct_run *run, const ct_site_store *store, const char *token,
                             bool rollback, ct_error *error);

#endif
