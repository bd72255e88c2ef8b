/* `resume --forget-store`: the operator's word that a store is gone for good. Nothing less will do,
 * since a missing file may be a volume that is not mounted yet, and a store that was given on the
 * command line is in no configuration. */
#include "core/plan/forget.h"
#include "core/config/paths.h"
#include "core/job/row.h"

#include <string.h>

static bool is_called(const ct_store_handle *store, const char *name)
{
    CT_SCOPED char *path = ct_path_absolute(NULL, name);
    return strcmp(store->info.name, name) == 0 || (path && strcmp(store->info.name, path) == 0);
}

static bool is_forgotten(const ct_run *run, const ct_store_handle *store)
{
    for (size_t i = 0; i < json_array_size(run->request->forget); i++)
        if (is_called(store, json_string_value(json_array_get(run->request->forget, i))))
            return true;
    return false;
}

/* Whether a rotation with all of the bits in `progress` has this store. */
static bool is_awaited(ct_run *run, const json_t *rows, const char *name, unsigned progress)
{
    size_t index;
    const json_t *row;
    json_array_foreach (rows, index, row) {
        const json_t *body = json_object_get(row, "body");
        const json_t *stores = json_object_get(body, "stores");
        if ((ct_setting_integer(body, "progress", 0) & progress) != progress)
            continue;
        for (size_t i = 0; i < json_array_size(stores); i++)
            if (is_called(ct_store_from_json(run, json_array_get(stores, i)), name))
                return true;
    }
    return false;
}

ct_status ct_run_check_forgotten(ct_run *run, ct_error *error)
{
    if (!run->request->forget)
        return CT_OK;
    json_auto_t *rows = NULL;
    if (ct_state_rotations(run->state, &rows, error) != CT_OK)
        return error->status;
    size_t configured = run->backends.stores.count;
    for (size_t i = 0; i < configured; i++) {
        ct_store_handle *store = run->backends.stores.items[i];
        /* One that has lost the credential may be there for others. */
        if (is_forgotten(run, store) && ct_store_read(store, 0) == CT_OK &&
            !is_awaited(run, rows, store->info.name, CT_STRANDED)) {
            ct_fail(error, CT_INVALID, "%s is still configured, and does not seem to be gone",
                    store->info.name);
            return ct_hint(
                error,
                "if no application reads it any more, take it out of the configuration first");
        }
    }
    for (size_t i = 0; i < json_array_size(run->request->forget); i++) {
        if (!is_awaited(run, rows, json_string_value(json_array_get(run->request->forget, i)), 0)) {
            ct_fail(error, CT_INVALID,
                    "--forget-store number %zu names no store of an unfinished rotation", i + 1);
            return ct_hint(error, "`credturn status --json` lists them under `stores`");
        }
    }
    return CT_OK;
}

void ct_job_forget_stores(ct_job *job)
{
    size_t kept = 0;
    CT_EACH (ct_store_handle, store, &job->stores) {
        if (is_forgotten(job->run, store))
            ct_job_caution(job,
                           "%s was forgotten on request; whatever still reads it may be left with "
                           "a dead credential",
                           store->info.name);
        else
            job->stores.items[kept++] = store;
    }
    /* The state may have the only copy now, so delivery must show that another store holds one. */
    if (kept < job->stores.count && ct_machine_allows(job, CT_ON_STORE_SET_BACK))
        ct_machine_on(job, CT_ON_STORE_SET_BACK);
    job->stores.count = kept;
}

void ct_job_warn_unforgotten(ct_job *job)
{
    CT_EACH (const ct_store_handle, store, &job->stores)
        if (is_forgotten(job->run, store))
            ct_job_add_note(job, CT_NOTE_WARNING,
                            "%s was not forgotten: repeat --forget-store after the grace period",
                            store->info.name);
}
