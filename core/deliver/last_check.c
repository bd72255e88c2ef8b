/* Asks the application once more, now that the old credential is dead. Until then, one that had
 * not taken up the replacement passed its check as well as one that had. */
#include "core/deliver/converge.h"
#include "core/deliver/hooks.h"
#include "core/deliver/round.h"
#include "core/job/admin.h"
#include "core/job/commit.h"
#include "core/job/work.h"

/* Beyond the two directions of a delivery, so that each is a restart of its own. */
enum { FIRST_RELOAD = 2, SECOND_RELOAD };

static bool wants_reload(const ct_list *jobs)
{
    CT_EACH (const ct_job, job, jobs)
        if (job->wants_reload)
            return true;
    return false;
}

static bool has_failed(const ct_list *jobs)
{
    CT_EACH (const ct_job, job, jobs)
        if (ct_job_has(job, CT_CHECK_FAILED))
            return true;
    return false;
}

/* Whether its check failed in a gap, where narrower rights are the likeliest cause. */
static bool gets_second_try(const ct_job *job, const ct_store_handle *store)
{
    return store->health == CT_UNHEALTHY &&
           (ct_job_has(job, CT_CHECK_FAILED) || job->rotation.revoke_first) &&
           job->rotation.narrows && ct_job_can_regain_rights(job);
}

/* A reload may have written the store itself, and the state has the last copy of the new secret. */
static void recheck_store(ct_run *run, ct_store_handle *store, const ct_list *jobs)
{
    if (store->info.write_only)
        return;
    ct_store_read(store, CT_READ_RETRIES);
    CT_SCOPED_EDITS set = ct_edits_find(run, store, jobs, CT_FORWARD);
    CT_EACH (ct_job, job, jobs)
        if (ct_job_has(job, CT_DELIVERED) && (set.searches[job_at].holds_secret ||
                                              !ct_is_in_place(job, store, &set.searches[job_at])))
            ct_job_strand(job, store);
}

static bool reload(ct_run *run, ct_store_handle *store, const ct_list *jobs, unsigned purpose,
                   ct_error *why)
{
    ct_fingerprint token = ct_delivery_token(run, jobs, purpose, NULL);
    bool well = ct_hooks_run(run, store, token.hex, CT_RELOAD_AND_CHECK, why) == CT_HOOKS_PASSED;
    recheck_store(run, store, jobs);
    return well;
}

/* Leaves `why` as it is where the earlier failure stands. */
static bool is_well(ct_run *run, ct_store_handle *store, const ct_list *jobs, ct_error *why)
{
    CT_EACH (const ct_job, job, jobs)
        if (ct_job_has(job, CT_CHECK_FAILED) && gets_second_try(job, store))
            return false;
    bool well = !has_failed(jobs) || store->health == CT_HOOKS_PASSED;
    if (well && wants_reload(jobs))
        well = reload(run, store, jobs, FIRST_RELOAD, why);
    else if (well && ct_store_has_hook(store, "check"))
        well = ct_hooks_check(run, store);
    return well || reload(run, store, jobs, SECOND_RELOAD, why);
}

static void blame(ct_job *job, const ct_store_handle *store, const ct_error *why)
{
    if (why->status != CT_OK)
        ct_job_set_error(job, why);
    if (ct_store_has_hook(store, "check"))
        ct_job_add_work(job, CT_WORK_UNHEALTHY, "", store,
                        "the application that reads %s is not well: make it take up the new "
                        "values%s, and run `credturn resume`, which checks it again",
                        store->info.name,
                        ct_store_keeps_environment(store)
                            ? " (`docker compose up -d`; a restart keeps the old ones)"
                            : "");
    else
        ct_job_add_work(job, CT_WORK_RESTART, "", store,
                        "restart the application that reads %s, as its reload failed",
                        store->info.name);
}

static void check_store(ct_run *run, ct_store_handle *store, const ct_round *round,
                        const ct_list *all, ct_map *unwell)
{
    CT_SCOPED_LIST jobs = ct_jobs_in(all, store);
    ct_error why = {0};
    if (!jobs.count || !ct_store_has_hooks(store) || is_well(run, store, &jobs, &why))
        return;
    CT_EACH (ct_job, job, &jobs) {
        if (ct_job_has(job, CT_DELIVERED) && (!round->others_coming || job->patient))
            blame(job, store, &why);
        *ct_map_slot(unwell, job->id, sizeof job->id) = job;
    }
}

static void check_administrator(ct_job *job, const ct_list *stores)
{
    CT_EACH (const ct_store_handle, store, stores)
        if (job->stood_in && store->error.status == CT_OK && !store->info.offline &&
            !store->info.write_only && !ct_store_still_opens(store))
            ct_job_add_work(job, CT_WORK_ADMIN, "", store,
                            "give credturn the new credential too: it still logs in to %s with the "
                            "old one, so its next run cannot read that store",
                            store->info.name);
    if (!job->rotation.is_admin || ct_admin_still_works(job->service))
        return;
    CT_SCOPED char *id = ct_format("%s\n%s", job->provider->name, job->service->name);
    ct_job_add_work(job, CT_WORK_ADMIN, id, NULL,
                    "give credturn the new administrator credential too: it still logs in to %s "
                    "with the old one, so its next run is locked out",
                    job->service->name);
}

static void conclude(ct_job *job, const ct_round *round, bool unwell)
{
    /* The failure may be that of a neighbour that is on its way, so it is asked again after it. */
    if (unwell && round->others_coming && !job->patient) {
        job->patient = true;
        return;
    }
    CT_EACH (const ct_store_handle, store, &job->stores)
        job->second_try_due |= unwell && gets_second_try(job, store);
    if (!unwell && ct_job_has(job, CT_CHECK_FAILED))
        ct_job_clear_verdict(job);
    check_administrator(job, round->stores);
    ct_machine_on(job, unwell ? CT_ON_LAST_CHECK_FAILED : CT_ON_LAST_CHECK_PASSED);
}

void ct_check_again(ct_run *run, const ct_round *round)
{
    CT_SCOPED_LIST jobs = {0};
    CT_SCOPED_MAP unwell = {0};
    CT_EACH (ct_job, job, &round->jobs)
        if (ct_job_next_step(job) == CT_STEP_LAST_CHECK)
            ct_list_add(&jobs, job);
    CT_EACH (ct_store_handle, store, round->stores)
        check_store(run, store, round, &jobs, &unwell);
    CT_EACH (ct_job, job, &jobs)
        if (ct_job_has(job, CT_DELIVERED))
            conclude(job, round, ct_map_get(&unwell, job->id, sizeof job->id) != NULL);
    ct_jobs_record(run, &jobs, CT_RECORD_NONE);
}
