/* Before anything is issued: could the stores take a replacement, and is it safe there? */
#include "core/deliver/edits.h"
#include "core/deliver/owners.h"
#include "core/deliver/round.h"
#include "core/job/work.h"

#include <string.h>

static void inspect_stores(ct_job *job)
{
    ct_owners_judge(job);
    CT_EACH (ct_store_handle, store, &job->stores) {
        if (!ct_json_has(job->secret_in, store->info.name))
            continue; /* a user name or key id alone is safe anywhere */
        const ct_error *found = ct_store_inspect(store);
        if (found->status == CT_MANUAL)
            ct_job_add_work(job, CT_WORK_STORE, found->message, store, "%s%s%s", found->message,
                            found->hint[0] ? ": " : "", found->hint);
        else if (found->status != CT_OK)
            ct_job_end(job, found->status == CT_REFUSED ? CT_OUTCOME_REFUSED : CT_OUTCOME_FAILED,
                       found);
    }
}

/* A store that cannot be read has one value for a name, so a second replacement would be lost. */
static void refuse_namesakes(const ct_edit_set *set)
{
    CT_SCOPED_MAP by_name = {0};
    for (size_t i = 0; i < set->count; i++) {
        const ct_variable *variable = set->origins[i].place.variable;
        void **slot = ct_map_slot(&by_name, variable->name, strlen(variable->name));
        const ct_edit_origin *first = *slot = *slot ? *slot : &set->origins[i];
        if (ct_secret_equal(first->place.variable->value, variable->value))
            continue;
        ct_error why;
        ct_fail(&why, CT_REFUSED,
                "two live credentials are named %s, and %s cannot be read to see which it holds",
                variable->name, set->store->info.name);
        ct_hint(&why, "rotate the one that it holds with a report of its own; revoke the other, or "
                      "rotate it without that store");
        ct_job_end(first->job, CT_OUTCOME_REFUSED, &why);
        ct_job_end(set->origins[i].job, CT_OUTCOME_REFUSED, &why);
    }
}

static void try_edits(ct_edit_set *set)
{
    const ct_store_handle *store = set->store;
    ct_edits_use_stand_ins(set);
    ct_error why = {0};
    if (set->count && ct_edits_prepare(set, &why) != CT_OK) {
        ct_wrap(&why, "cannot write %s", store->info.name);
        for (size_t i = 0; i < set->count; i++)
            ct_job_end(set->origins[i].job,
                       why.status == CT_REFUSED ? CT_OUTCOME_REFUSED : CT_OUTCOME_FAILED, &why);
        return;
    }
    if (store->info.write_only && !store->is_output)
        refuse_namesakes(set);
    for (size_t i = 0; i < set->count; i++) {
        const ct_edit_origin *origin = &set->origins[i];
        if (set->edits[i].refusal && origin->place.field == CT_FIELD_ID) {
            origin->job->rotation.id_writable = false;
        } else if (set->edits[i].refusal) {
            ct_edit_explain(set, i, &why);
            ct_job_end(origin->job, CT_OUTCOME_REFUSED, &why);
        }
    }
}

static void try_store(ct_run *run, ct_store_handle *store, const ct_list *all)
{
    CT_SCOPED_LIST jobs = ct_jobs_in(all, store);
    if (!jobs.count)
        return;
    if (store->error.status != CT_OK && ct_store_read(store, CT_READ_RETRIES) != CT_OK) {
        ct_error why = store->error;
        ct_wrap(&why, "cannot read %s", store->info.name);
        CT_EACH (ct_job, job, &jobs)
            ct_job_end(job, CT_OUTCOME_FAILED, &why);
        return;
    }
    const ct_snapshot *snapshot = &store->snapshot;
    CT_SCOPED_SURVEY survey = ct_survey_new(&run->backends, snapshot->variables, NULL);
    CT_SCOPED_EDITS set = ct_edits_locate(store, survey, &jobs);
    ct_edits_drop_searches(&set);
    try_edits(&set);
}

void ct_dry_run(ct_run *run, const ct_round *round)
{
    CT_EACH (ct_job, job, &round->jobs)
        if (ct_job_next_step(job) == CT_STEP_DRY_RUN)
            inspect_stores(job);
    CT_EACH (ct_store_handle, store, round->stores)
        try_store(run, store, &round->jobs);
    CT_EACH (ct_job, job, &round->jobs)
        job->dry_run_done = true;
}
