#include "core/deliver/converge.h"
#include "core/deliver/output.h"

enum { WRITE_ATTEMPTS = 12, WRITE_RETRIES = 4 };

ct_fingerprint ct_delivery_token(const ct_run *run, const ct_list *jobs, unsigned purpose,
                                 const ct_variables *content)
{
    CT_SCOPED_TEXT all = {0};
    ct_text_printf(&all, "%u", purpose);
    CT_EACH (const ct_job, job, jobs) {
        ct_text_puts(&all, job->tag);
        if (job->rewrites)
            ct_text_printf(&all, "+%lld", (long long)job->rewrites);
    }
    for (size_t i = 0; i < ct_variables_count(content); i++) {
        const ct_secret *value = ct_variables_at(content, i)->value;
        ct_text_add(&all, ct_secret_expose(value), ct_secret_size(value) + 1);
    }
    CT_SCOPED_SECRET whole = ct_secret_new(all.data, all.size);
    return ct_state_fingerprint(run->state, "token", NULL, whole);
}

static ct_status write_edits(const ct_run *run, const ct_edit_set *set, ct_direction direction,
                             bool *written, ct_error *error)
{
    ct_store_handle *store = set->store;
    for (size_t i = 0; i < set->count; i++) {
        if (set->edits[i].refusal) {
            ct_edit_explain(set, i, error);
            return error->status;
        }
    }
    *written = true;
    if (store->is_output)
        return ct_output_write(set, direction, error);
    ct_fingerprint token = ct_delivery_token(run, set->jobs, direction, store->snapshot.variables);
    return store->type->write(store->store, &store->snapshot, set->edits, set->count, token.hex,
                              error);
}

ct_status ct_converge(ct_run *run, ct_store_handle *store, const ct_list *jobs,
                      ct_direction direction, ct_edit_set *set, bool *written, ct_error *error)
{
    ct_run_progress(run, "%s: %s", store->info.name, direction == CT_BACK ? "roll back" : "write");
    for (unsigned attempt = 0, failures = 0; attempt < WRITE_ATTEMPTS; attempt++) {
        ct_status status = CT_OK;
        *error = (ct_error){0};
        if (attempt || !set->count) {
            ct_edits_drop(set);
            if (ct_store_read(store, CT_READ_RETRIES) != CT_OK) {
                *error = store->error;
                return error->status;
            }
            *set = ct_edits_find(run, store, jobs, direction);
            status = set->count ? ct_edits_prepare(set, error) : CT_OK;
        }
        if (status == CT_OK && set->count)
            status = write_edits(run, set, direction, written, error);
        if (status == CT_OK && (!set->count || store->info.write_only))
            return CT_OK;
        if (status != CT_OK && status != CT_CONFLICT &&
            !(ct_is_retryable(status) && failures++ < WRITE_RETRIES))
            return status;
        if (attempt || ct_is_retryable(status))
            ct_sleep_ms(ct_backoff_ms(attempt < 3 ? attempt : 3, error));
    }
    if (error->status == CT_OK)
        ct_fail(error, CT_FAILED, "it does not keep what is written to it");
    return error->status;
}
