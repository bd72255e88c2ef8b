#include "core/drill/hooks.h"
#include "core/deliver/hooks.h"

void ct_drill_plan_hooks(const ct_run *run, json_t *hooks)
{
    CT_EACH (const ct_store_handle, store, &run->backends.stores) {
        json_t *names = json_array();
        if (ct_store_has_hook(store, "reload"))
            ct_json_add_once(names, "reload");
        if (ct_store_has_hook(store, "check"))
            ct_json_add_once(names, "check");
        json_array_append_new(hooks, json_pack("{s:o,s:s,s:o,s:n}", "store",
                                               ct_json_text(store->info.name), "state",
                                               json_array_size(names) ? "planned" : "skipped",
                                               "hooks", names, "error"));
    }
}

static ct_status run_hooks(const ct_run *run, ct_store_handle *store, ct_error *error)
{
    if (ct_stopping())
        return ct_fail(error, CT_FAILED, "stopped by a signal");
    if (store->error.status != CT_OK)
        return ct_fail(error, CT_FAILED, "cannot read the store: %s", store->error.message);
    store->info.restarts = false; /* a store's own restart would change it */
    return ct_hooks_run(run, store, NULL, CT_RELOAD_AND_CHECK, error) == CT_HOOKS_PASSED
               ? CT_OK
               : CT_FAILED;
}

void ct_drill_run_hooks(const ct_run *run, json_t *hooks)
{
    /* A failed hook's log is scrubbed of what the stores hold. */
    CT_EACH (ct_store_handle, store, &run->backends.stores)
        ct_store_read(store, CT_READ_RETRIES);
    for (size_t at = 0; at < run->backends.stores.count; at++) {
        json_t *entry = json_array_get(hooks, at);
        ct_error error = {0};
        if (!json_array_size(json_object_get(entry, "hooks")))
            continue;
        bool passed = run_hooks(run, run->backends.stores.items[at], &error) == CT_OK;
        json_object_set_new(entry, "state", json_string(passed ? "passed" : "failed"));
        json_object_set_new(entry, "error", ct_json_text(passed ? NULL : error.message));
    }
}
