#include "core/deliver/owners.h"
#include "core/deliver/edits.h"
#include "core/job/work.h"

enum { FIRST_LOOK_MS = 50, LOOK_MS = 1000, HURRY_MS = 5000 };

unsigned ct_owner_rank(const ct_store_handle *store)
{
    ct_owner_kind kind = ct_store_owner(store).kind;
    return kind == CT_OWNER_REVERTS ? 2 : kind >= CT_OWNER_REVERTS_LATER;
}

/* Finds the first of the job's stores that may be the source of `store`, or NULL. */
static const ct_store_handle *source_of(const ct_job *job, const ct_store_handle *store)
{
    CT_EACH (const ct_store_handle, other, &job->stores)
        if (!other->is_output && ct_json_has(job->secret_in, other->info.name) &&
            ct_owner_rank(other) < ct_owner_rank(store))
            return other;
    return NULL;
}

/* Leaves the source open. With no store that may be it, each rotation leaves another dead value
 * there; a person's word that some store is the source holds for good. Gives the work's place. */
static size_t leave_source_open(ct_job *job, const ct_store_handle *store)
{
    ct_owner owner = ct_store_owner(store);
    const ct_store_handle *source = source_of(job, store);
    CT_SCOPED char *id = ct_format("source\n%s\n%s", store->info.name,
                                   source ? source->info.name : job->fingerprint.hex);
    CT_SCOPED char *unless = source ? ct_format("unless it deploys %s, ", source->info.name) : NULL;
    const json_t *item = ct_job_keep_open(
        job, id,
        "%s owns %s, and will bring the dead value back: %sput the new one in %s before the next "
        "deploy",
        owner.name, store->info.name, unless ? unless : "", owner.source);
    size_t at = 0;
    while (json_array_get(job->work, at) != item)
        at++;
    return at;
}

void ct_owners_judge(ct_job *job)
{
    CT_EACH (const ct_store_handle, store, &job->stores) {
        ct_owner owner = ct_store_owner(store);
        if (owner.kind == CT_OWNER_REVERTS && !source_of(job, store)) {
            ct_error why;
            ct_fail(&why, CT_REFUSED, "%s owns %s, and would put the old value back at once",
                    owner.name, store->info.name);
            ct_hint(&why, "add its source, %s, to `stores`, and run again", owner.source);
            ct_job_end(job, CT_OUTCOME_REFUSED, &why);
        } else if (ct_owner_rank(store) == 1) {
            leave_source_open(job, store);
        }
    }
}

void ct_owner_hurry(ct_store_handle *store)
{
    ct_error error = {0};
    if (store->type->hurry && store->snapshot.own &&
        store->type->hurry(store->store, &store->snapshot, &error) != CT_OK)
        ct_debug("%s: %s", store->info.name, error.message);
}

/* Reads the store, and lists the jobs whose new credential it lacks. Caller drops. */
static ct_list behind(ct_run *run, ct_store_handle *store, const ct_list *jobs)
{
    ct_list lacking = {0};
    ct_store_read(store, CT_READ_RETRIES);
    CT_SCOPED_EDITS set = ct_edits_find(run, store, jobs, CT_FORWARD);
    CT_EACH (ct_job, job, jobs)
        if (set.searches[job_at].count || !ct_is_in_place(job, store, &set.searches[job_at]))
            ct_list_add(&lacking, job);
    return lacking;
}

/* Sleeps until the next look. False once there is to be none. */
static bool wait_to_look(int64_t began_ms, int64_t wait_ms)
{
    int64_t spent_ms = ct_clock_ms() - began_ms, pause_ms = FIRST_LOOK_MS + spent_ms / 4;
    if (spent_ms >= wait_ms || ct_cancelled())
        return false;
    ct_sleep_ms(pause_ms < LOOK_MS ? pause_ms : LOOK_MS);
    return true;
}

/* Lists the jobs that the owner has yet to serve when all are served or the time is over. */
static ct_list wait_for(ct_run *run, ct_store_handle *store, const ct_list *jobs, int64_t wait_ms)
{
    int64_t began_ms = ct_clock_ms(), hurry_at_ms = began_ms;
    for (;;) {
        ct_list lacking = behind(run, store, jobs);
        if (lacking.count && ct_clock_ms() >= hurry_at_ms) {
            ct_owner_hurry(store);
            hurry_at_ms = ct_clock_ms() + HURRY_MS;
        }
        if (!lacking.count || !wait_to_look(began_ms, wait_ms))
            return lacking;
        ct_list_drop(&lacking);
    }
}

ct_status ct_owner_await(ct_run *run, ct_store_handle *store, const ct_list *jobs, bool was_behind,
                         ct_error *error)
{
    ct_owner owner = ct_store_owner(store);
    bool must = owner.kind == CT_OWNER_REVERTS;
    CT_SCOPED_LIST awaited = {0};
    CT_EACH (ct_job, job, jobs)
        if (must || source_of(job, store))
            ct_list_add(&awaited, job);
    if (!awaited.count)
        return CT_OK;
    ct_run_progress(run, "%s: wait for %s", store->info.name, owner.name);
    CT_SCOPED_LIST lacking = wait_for(run, store, &awaited, owner.wait_ms);
    if (must && lacking.count) {
        ct_fail(error, CT_FAILED, "%s did not bring the new value within %jd s", owner.name,
                (intmax_t)(owner.wait_ms / 1000));
        return ct_hint(error,
                       "see that it is running, and that %s is among `stores`; or raise "
                       "`sync_timeout`",
                       owner.source);
    }
    for (size_t i = 0; !must && was_behind && i < awaited.count; i++) {
        ct_job *job = awaited.items[i];
        size_t work_at = leave_source_open(job, store);
        if (!lacking.count)
            json_array_remove(job->work, work_at);
    }
    return CT_OK;
}

bool ct_owner_reverts(ct_run *run, ct_store_handle *store, const ct_list *jobs)
{
    ct_owner owner = ct_store_owner(store);
    int64_t began_ms = ct_clock_ms();
    while (owner.kind == CT_OWNER_MAY_REVERT && wait_to_look(began_ms, owner.wait_ms)) {
        CT_SCOPED_LIST lacking = behind(run, store, jobs);
        if (lacking.count)
            return true;
    }
    return false;
}
