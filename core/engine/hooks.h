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
/* Whether that would run anything. */
bool ct_store_has_hooks(const ct_site_store *store);
/* One hook that the store has. It is told `run_id` and `action` in its environment. */
ct_status ct_hook_run(const ct_site_store *store, const char *hook, const char *run_id,
                      const char *action, ct_error *error);

#endif
