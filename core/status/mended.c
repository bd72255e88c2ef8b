#include "core/status/mended.h"
#include "core/deliver/hooks.h"
#include "core/job/admin.h"
#include "core/job/work.h"
#include "core/state/work.h"

#include <string.h>

typedef struct {
    ct_run *run;
    ct_backends files; /* stores that the run itself does not have */
    json_t *held; /* from a store's name to its ct_store_credentials, or to null if unreadable */
} review;

static ct_store_handle *store_of(review *all, const json_t *work)
{
    const json_t *place = json_object_get(work, "store");
    const char *name = ct_json_string(place, "name");
    ct_store_handle *own =
        name ? ct_map_get(&all->run->backends.by_name, name, strlen(name)) : NULL;
    if (own)
        return own;
    json_auto_t *settings = json_pack("{s:O,s:O}", "type", json_object_get(place, "type"), "path",
                                      json_object_get(place, "path"));
    ct_store_handle *file = settings ? ct_backends_add_store(&all->files, settings) : NULL;
    return file && file->info.offline ? file : NULL;
}

static bool is_taken_out(review *all, ct_store_handle *store, const json_t *work)
{
    ct_run *run = all->run;
    const char *provider = ct_json_string(work, "provider");
    const char *service = ct_json_string(work, "service");
    /* A password has another key where its server is not configured. */
    if (!provider || !service || !ct_backends_find_service(&run->backends, provider, service))
        return false;
    if (!json_object_get(all->held, store->info.name))
        json_object_set_new_nocheck(all->held, store->info.name,
                                    ct_store_read(store, 0) == CT_OK
                                        ? ct_store_credentials(run->state, &run->backends, store)
                                        : json_null());
    const json_t *held = json_object_get(all->held, store->info.name);
    return json_is_object(held) && !json_object_get(held, ct_json_string(work, "credential"));
}

/* `status` runs no hook. */
static bool is_healthy(const ct_run *run, ct_store_handle *store)
{
    bool checks = ct_store_has_hook(store, "check");
    if (store->health == CT_NOT_ASKED && checks && ct_run_changes(run) && !ct_stopping())
        ct_hooks_check(run, store);
    return store->health == CT_HOOKS_PASSED && (checks || ct_store_reloads(store));
}

static bool has_applied_profile(const ct_run *run, const char *key)
{
    CT_EACH (const ct_job, job, &run->jobs)
        if (job->outcome == CT_ROTATED && job->rotation.applied &&
            job->rotation.profile == job->asked && job->asked != CT_KEEP &&
            !ct_job_has(job, CT_DEFAULT_PROFILE) &&
            ct_json_has(json_object_get(job->document, "work"), key))
            return true;
    return false;
}

static bool is_mended(review *all, const char *key, const json_t *work)
{
    const ct_run *run = all->run;
    const char *opened_by = ct_json_string(work, "run");
    const char *provider = ct_json_string(work, "provider");
    const char *service = ct_json_string(work, "service");
    ct_store_handle *store = store_of(all, work);
    if (ct_work_is(work, CT_WORK_UNHEALTHY) || ct_work_is(work, CT_WORK_RESTART))
        return store && is_healthy(run, store);
    if (!opened_by || strcmp(opened_by, ct_state_run(run->state)) == 0)
        return false;
    if (ct_work_is(work, CT_WORK_STORE))
        return store && store->store && ct_store_inspect(store)->status == CT_OK;
    if (ct_work_is(work, CT_WORK_DEAD_VALUE))
        return store && is_taken_out(all, store, work);
    if (ct_work_is(work, CT_WORK_ADMIN) && json_object_get(work, "store"))
        return store && ct_store_still_opens(store);
    if (ct_work_is(work, CT_WORK_ADMIN))
        return provider && service &&
               ct_admin_still_works(ct_backends_find_service(&run->backends, provider, service));
    return ct_work_is(work, CT_WORK_PROFILE) && has_applied_profile(run, key);
}

ct_status ct_run_load_work(ct_run *run, bool look, ct_error *error)
{
    json_t *documents = NULL;
    if (ct_state_work(run->state, &documents, error) != CT_OK)
        return error->status;
    json_decref(run->work);
    run->work = documents;
    if (!look)
        return CT_OK;
    review all = {.run = run, .held = json_object()};
    ct_changes *changes = ct_changes_new();
    const char *key;
    json_t *work;
    json_object_foreach (documents, key, work) {
        /* A store that was accepted as unsafe, and has been safe since, is a new finding next time.
         */
        if (ct_run_changes(run) && ct_work_is(work, CT_WORK_STORE) &&
            json_object_get(work, "acked_at") && is_mended(&all, key, work))
            ct_changes_merge_credential(changes, key, json_pack("{s:n}", "acked_at"));
        if (!json_object_get(work, "open") || !is_mended(&all, key, work))
            continue;
        if (ct_run_changes(run))
            ct_changes_close_work(changes, key, work);
        json_object_del(work, "open");
    }
    json_decref(all.held);
    ct_backends_close(&all.files);
    return ct_state_commit(run->state, changes, error);
}
