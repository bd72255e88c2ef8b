/* Makes the application take up what a store now holds, and asks whether it is well. */
#ifndef CORE_DELIVER_HOOKS_H
#define CORE_DELIVER_HOOKS_H

#include "core/job/job.h"

typedef enum {
    CT_RELOAD_AND_CHECK,
    CT_RELOAD_ONLY, /* the application cannot be well yet, so nothing is waited for */
    CT_CHECK_ONLY,  /* the rest, after CT_RELOAD_ONLY with the same token */
    CT_RELOAD_AFTER_ROLLBACK,
} ct_hooks_mode;

/* The store's own restart, then `reload`, then `check` until it passes or `ready_within` is over.
 * But for a rollback, the result becomes the store's `health`. */
ct_health ct_hooks_run(const ct_run *run, ct_store_handle *store, const char *token,
                       ct_hooks_mode mode, ct_error *error);
/* `check` alone, which also sets `health`. It is tried once, unless a reload has had no check. */
bool ct_hooks_check(const ct_run *run, ct_store_handle *store);
/* Whether that would run anything. */
bool ct_store_has_hooks(const ct_store_handle *store);
/* One hook that the store has. It is told `run_id` and `action` in its environment. */
ct_status ct_hook_run(const ct_store_handle *store, const char *hook, const char *run_id,
                      const char *action, ct_error *error);

#endif
