/* Puts new credentials into the stores, all or none for each, and puts old ones back. */
#include "core/deliver/converge.h"
#include "core/deliver/hooks.h"
#include "core/deliver/owners.h"
#include "core/deliver/round.h"
#include "core/job/commit.h"

#include <string.h>

typedef struct {
    ct_run *run;
    const ct_round *round;
    const ct_list *jobs;
    ct_list stores;    /* the round's, with each source before what is written from it */
    ct_map written;    /* the stores that this delivery may have changed */
    ct_map held;       /* the jobs whose new credential some store is known to hold */
    ct_map incomplete; /* the stores that lack a new credential even after the write */
    ct_map waiting;    /* the jobs that stay in the stores, to be checked again after a retry */
    const ct_store_handle *just_read; /* and no write or hook has run since; or NULL */
} delivery;

/* What the preflight leaves for a store's first write. The store itself notices a later change. */
typedef struct {
    ct_list jobs;
    ct_edit_set prepared; /* empty if the write must look for itself */
} head_start;

static void mark(ct_map *set, const void *member)
{
    *ct_map_slot(set, (const void *)&member, sizeof member) = set;
}

static bool is_marked(const ct_map *set, const void *member)
{
    return ct_map_get(set, (const void *)&member, sizeof member) != NULL;
}

/* The jobs that are still on their way in this direction; in `store`, unless that is NULL. */
static ct_list active_jobs(const delivery *all, const ct_store_handle *store,
                           ct_direction direction)
{
    ct_list jobs = {0};
    CT_EACH (ct_job, job, all->jobs) {
        bool undoing = ct_job_has(job, CT_UNDOING);
        bool wanted = direction == CT_BACK
                          ? ct_machine_next(job) == CT_STEP_ROLL_BACK
                          : !undoing && !is_marked(&all->waiting, job) &&
                                /* With the old one gone, every store that can take it should. */
                                (!job->undeliverable || (store && ct_job_has(job, CT_DELIVERING)));
        if (wanted && job->outcome == CT_UNDECIDED && (!store || ct_job_is_in(job, store)))
            ct_list_add(&jobs, job);
    }
    return jobs;
}

/* Revoking could leave the application with neither, and so could withdrawing. A later run with
 * --output is the operator's word that the replacement may go there instead. */
void ct_job_strand(ct_job *job, const ct_store_handle *store)
{
    ct_error why = store->error;
    if (why.status != CT_OK) {
        ct_wrap(&why, "cannot see whether %s holds the new credential, which is kept in the state",
                store->info.name);
    } else if (job->adopted && job->run->request->output && !ct_job_has(job, CT_DELIVERED)) {
        ct_job_caution(job, "someone else took it out of %s", store->info.name);
        return;
    } else {
        ct_fail(&why, CT_FAILED, "%s does not hold the new credential, which is kept in the state",
                store->info.name);
        ct_hint(&why, "put the old value back where it stood, for credturn to replace, or add "
                      "`--output FILE` below");
    }
    job->stuck_at = store;
    ct_machine_on(job, CT_ON_STORE_LOST);
    if (ct_job_is_forward_only(job))
        ct_job_abandon(job, &why);
    else
        ct_job_stop(job, &why);
    ct_jobs_record(job->run, CT_ONE(job), CT_RECORD_NONE);
}

/* With `retry`, each is tried again once it is undone. */
static void abandon(ct_run *run, const ct_list *jobs, const ct_error *why, bool (*retry)(ct_job *))
{
    ct_changes *changes = ct_changes_new();
    CT_EACH (ct_job, job, jobs) {
        bool widen = retry && retry(job);
        ct_record record = ct_job_abandon(job, why);
        if (retry)
            ct_machine_on(job, widen ? CT_ON_RETRY_WITH_RIGHTS : CT_ON_RETRY);
        ct_job_stage(job, record, changes);
    }
    ct_jobs_commit(run, jobs, changes);
}

/* Returns whether the store has all that it should. */
static bool note_holders(delivery *all, const ct_edit_set *set)
{
    bool complete = true;
    for (size_t i = 0; i < set->jobs->count; i++) {
        if (set->store->info.write_only || set->searches[i].holds_new)
            mark(&all->held, set->jobs->items[i]);
        complete &= ct_is_in_place(set->jobs->items[i], set->store, &set->searches[i]);
    }
    return complete;
}

static void note_old_secrets(const ct_edit_set *set)
{
    for (size_t i = 0; i < set->jobs->count; i++) {
        ct_job *job = set->jobs->items[i];
        if (!set->searches[i].holds_secret)
            continue;
        if (!job->secret_in)
            job->secret_in = json_array();
        ct_json_add_once(job->secret_in, set->store->info.name);
    }
}

static ct_status converge(delivery *all, ct_store_handle *store, const ct_list *jobs,
                          ct_direction direction, ct_edit_set *set, ct_error *error)
{
    bool written = false;
    all->just_read = NULL;
    ct_status status = ct_converge(all->run, store, jobs, direction, set, &written, error);
    if (written)
        mark(&all->written, store);
    return status;
}

static void abandon_one(ct_job *job, const ct_error *why)
{
    abandon(job->run, CT_ONE(job), why, NULL);
}

static void abandon_refused(const ct_edit_set *set)
{
    ct_error why = {0};
    for (size_t i = 0; i < set->count; i++) {
        ct_job *job = set->origins[i].job;
        if (set->edits[i].refusal && !ct_job_has(job, CT_UNDOING)) {
            ct_edit_explain(set, i, &why);
            abandon_one(job, &why);
        }
    }
    for (size_t i = 0; i < set->jobs->count; i++) {
        ct_job *job = set->jobs->items[i];
        const ct_login *fresh = &job->rotation.fresh;
        if (set->searches[i].id_fixed && !ct_job_has(job, CT_UNDOING) && fresh->id &&
            job->rotation.old.id && strcmp(fresh->id, job->rotation.old.id) != 0) {
            ct_fail(&why, CT_FAILED, "%s now has a copy whose user cannot be changed",
                    set->store->info.name);
            abandon_one(job, &why);
        }
    }
}

/* Someone may have put the old secret back and restarted the application on it. A restart under
 * the earlier run's token would count as done, so the token must change; also if the store could
 * not be read just now, since the write looks again. */
static void count_rewrites(const ct_edit_set *set)
{
    bool unread = set->store->error.status != CT_OK;
    for (size_t i = 0; set->store->info.restarts && i < set->jobs->count; i++) {
        ct_job *job = set->jobs->items[i];
        job->rewrites +=
            ct_job_has(job, CT_DELIVERING) && (unread || set->searches[i].holds_secret);
    }
}

/* Looks before the first write, so that a store that will refuse costs no other a rollback. */
static void preflight(delivery *all, ct_store_handle *store, head_start *start)
{
    ct_edit_set *set = &start->prepared;
    start->jobs = active_jobs(all, store, CT_FORWARD);
    if (!start->jobs.count)
        return;
    ct_status status = ct_store_read(store, CT_READ_RETRIES);
    ct_error why = store->error;
    *set = ct_edits_find(all->run, store, &start->jobs, CT_FORWARD);
    count_rewrites(set);
    note_old_secrets(set);
    if (status == CT_OK && set->count)
        status = ct_edits_prepare(set, &why);
    if (status == CT_OK || ct_is_retryable(status)) {
        ct_edits_keep_spellings(set);
        abandon_refused(set);
    } else {
        ct_wrap(&why, "cannot write %s", store->info.name);
        CT_SCOPED_LIST undone = {0};
        CT_EACH (ct_job, job, &start->jobs) {
            if (ct_job_is_forward_only(job))
                continue;
            if (ct_job_has(job, CT_STRANDED))
                ct_job_strand(job, store);
            else
                ct_list_add(&undone, job);
        }
        abandon(all->run, &undone, &why, NULL);
    }
    if (status != CT_OK)
        ct_edits_drop(set);
}

/* Brings the new credentials into the store: through its owner, if that takes them from a source.
 */
static ct_status put_new(delivery *all, ct_store_handle *store, const ct_list *jobs,
                         ct_edit_set *set, ct_error *error)
{
    if (!ct_owner_rank(store))
        return converge(all, store, jobs, CT_FORWARD, set, error);
    bool was_behind = set->count > 0;
    ct_edits_drop(set);
    if (ct_owner_await(all->run, store, jobs, was_behind, error) != CT_OK ||
        converge(all, store, jobs, CT_FORWARD, set, error) != CT_OK)
        return error->status;
    if (is_marked(&all->written, store) && ct_owner_reverts(all->run, store, jobs))
        mark(&all->incomplete, store);
    return CT_OK;
}

/* Frees `start`. */
static void write_store(delivery *all, ct_store_handle *store, head_start *start)
{
    CT_SCOPED_LIST looked_for = start->jobs;
    CT_SCOPED_LIST jobs = active_jobs(all, store, CT_FORWARD);
    CT_SCOPED_EDITS set = start->prepared;
    if (jobs.count != looked_for.count) /* some have dropped out since; none can have joined */
        ct_edits_drop(&set);
    if (!jobs.count)
        return;
    ct_error why = {0};
    if (put_new(all, store, &jobs, &set, &why) == CT_OK) {
        if (note_holders(all, &set) && !is_marked(&all->incomplete, store))
            all->just_read = store;
        else
            mark(&all->incomplete, store);
        return;
    }
    ct_wrap(&why, "cannot write %s", store->info.name);
    CT_EACH (ct_job, job, &jobs)
        if (ct_job_is_forward_only(job))
            job->stuck_at = store;
    abandon(all->run, &jobs, &why, NULL);
}

static void abandon_unheld(delivery *all)
{
    CT_SCOPED_LIST jobs = active_jobs(all, NULL, CT_FORWARD);
    CT_SCOPED_LIST unheld = {0};
    CT_EACH (ct_job, job, &jobs)
        if (!is_marked(&all->held, job) && !ct_job_has(job, CT_STRANDED))
            ct_list_add(&unheld, job);
    ct_error why;
    ct_fail(&why, CT_FAILED, "no store holds it any more, so its replacement has nowhere to go");
    ct_hint(&why, "if the application no longer needs it, run `credturn revoke` on the report; "
                  "otherwise add --output FILE to take the replacement");
    abandon(all->run, &unheld, &why, NULL);
}

static bool may_fall_back(ct_job *job)
{
    return ct_job_has(job, CT_DEFAULT_PROFILE) && !ct_job_has(job, CT_FALLEN_BACK) &&
           job->rotation.profile == CT_WORKLOAD && job->rotation.narrows &&
           !ct_job_is_forward_only(job);
}

static bool as_it_was(ct_job *job)
{
    (void)job;
    return false;
}

/* All in a store share its check, so if one of them gets another try, they all do. While others
 * are on their way, the failure may be theirs, so the first such try is only to meet them. */
static void after_failed_hook(delivery *all, const ct_list *jobs, ct_health result,
                              const ct_error *why)
{
    bool too_soon = false;
    bool too_narrow = false;
    CT_EACH (ct_job, job, jobs) {
        too_soon |= result == CT_UNHEALTHY && all->round->others_coming && !job->patient;
        too_narrow |= result == CT_UNHEALTHY && may_fall_back(job);
    }
    bool retry = too_soon || too_narrow;
    CT_SCOPED_LIST undone = {0};
    CT_EACH (ct_job, job, jobs) {
        job->patient |= retry;
        if (!ct_job_is_forward_only(job)) {
            ct_list_add(&undone, job);
        } else if (retry) {
            mark(&all->waiting, job);
        } else if (!job->undeliverable) {
            ct_machine_on(job, CT_ON_CHECK_FAILED);
            ct_job_set_error(job, why);
        }
    }
    abandon(all->run, &undone, why, too_soon ? as_it_was : too_narrow ? may_fall_back : NULL);
}

/* Hooks take time, and revoking on a store that was changed meanwhile would lose the new
 * credential. Where the old one is back, as after a sync from elsewhere, it stays. */
static void recheck_store(delivery *all, ct_store_handle *store)
{
    if (store == all->just_read || store->info.write_only)
        return;
    CT_SCOPED_LIST forward = active_jobs(all, store, CT_FORWARD);
    CT_SCOPED_LIST jobs = {0};
    CT_SCOPED_LIST set_back = {0};
    /* One whose write failed still has its old secret there, and keeps that reason. */
    CT_EACH (ct_job, job, &forward)
        if (!job->undeliverable)
            ct_list_add(&jobs, job);
    if (!jobs.count)
        return;
    ct_store_read(store, CT_READ_RETRIES);
    CT_SCOPED_EDITS set = ct_edits_find(all->run, store, &jobs, CT_FORWARD);
    CT_EACH (ct_job, job, &jobs) {
        if (set.searches[job_at].holds_secret)
            ct_list_add(&set_back, job);
        else if (!ct_is_in_place(job, store, &set.searches[job_at]))
            ct_job_strand(job, store);
    }
    ct_error why;
    ct_fail(&why, CT_FAILED, "someone set %s back to the old credential", store->info.name);
    ct_hint(&why, "if it is synced from elsewhere, configure that source as the store");
    abandon(all->run, &set_back, &why, NULL);
}

static void run_hooks(delivery *all, ct_store_handle *store, ct_hooks_mode mode)
{
    CT_SCOPED_LIST jobs = active_jobs(all, store, CT_FORWARD);
    if (!jobs.count || (mode == CT_CHECK_ONLY && store->health == CT_RELOAD_FAILED))
        return;
    if (ct_store_has_hooks(store))
        all->just_read = NULL;
    ct_error why = {0};
    ct_fingerprint token = ct_delivery_token(all->run, &jobs, CT_FORWARD, NULL);
    ct_health result = ct_hooks_run(all->run, store, token.hex, mode, &why);
    if (result != CT_HOOKS_PASSED && result != CT_NOT_ASKED)
        after_failed_hook(all, &jobs, result, &why);
}

/* In a gap every application is down until its reload, so no check comes before that. */
static void reload_stores(delivery *all)
{
    bool checks_wait = all->round->gap_stays;
    CT_EACH (const ct_job, job, all->jobs)
        checks_wait |= all->stores.count > 1 && ct_job_is_in_gap(job);
    CT_EACH (ct_store_handle, store, &all->stores)
        run_hooks(all, store, checks_wait ? CT_RELOAD_ONLY : CT_RELOAD_AND_CHECK);
    if (checks_wait && !all->round->gap_stays)
        CT_EACH (ct_store_handle, store, &all->stores)
            run_hooks(all, store, CT_CHECK_ONLY);
}

static void roll_back_store(delivery *all, ct_store_handle *store)
{
    CT_SCOPED_LIST jobs = active_jobs(all, store, CT_BACK);
    bool changed = is_marked(&all->written, store) || (all->written.count && ct_owner_rank(store));
    CT_EACH (const ct_job, job, &jobs)
        changed |= job->adopted || job->put_back;
    if (!jobs.count || !changed)
        return;
    ct_error why = {0};
    CT_SCOPED_EDITS set = {0};
    if (converge(all, store, &jobs, CT_BACK, &set, &why) != CT_OK) {
        ct_wrap(&why, "cannot put the old credential back in %s, so both stay live",
                store->info.name);
        CT_EACH (ct_job, job, &jobs) {
            job->stuck_at = store;
            ct_job_stop(job, &why);
        }
        return;
    }
    ct_owner_hurry(store); /* it may be about to write what it has read from the source before */
    ct_fingerprint token = ct_delivery_token(all->run, &jobs, CT_BACK, NULL);
    if (ct_hooks_run(all->run, store, token.hex, CT_RELOAD_AFTER_ROLLBACK, &why) == CT_NOT_ASKED)
        return;
    CT_EACH (ct_job, job, &jobs)
        ct_job_add_note(job, CT_NOTE_WARNING, "after the rollback, %s; restart the application",
                        why.message);
}

/* A job that one store cannot take back is still taken back from the others. */
static void roll_back(delivery *all)
{
    CT_SCOPED_LIST jobs = active_jobs(all, NULL, CT_BACK);
    CT_SCOPED_MAP stuck = {0};
    if (!jobs.count)
        return;
    CT_EACH (ct_store_handle, store, &all->stores) {
        roll_back_store(all, store);
        CT_EACH (ct_job, job, &jobs) {
            if (job->outcome != CT_UNDECIDED)
                mark(&stuck, job);
            ct_machine_end(job, CT_UNDECIDED);
        }
    }
    ct_changes *changes = ct_changes_new();
    CT_EACH (ct_job, job, &jobs) {
        if (is_marked(&stuck, job))
            ct_machine_end(job, CT_OUTCOME_FAILED);
        ct_job_stage(
            job, is_marked(&stuck, job) ? CT_RECORD_NONE : ct_machine_on(job, CT_ON_ROLLED_BACK),
            changes);
    }
    ct_jobs_commit(all->run, &jobs, changes);
}

static void begin(delivery *all)
{
    CT_SCOPED_LIST jobs = active_jobs(all, NULL, CT_FORWARD);
    CT_EACH (ct_job, job, &jobs)
        ct_machine_on(job, CT_ON_DELIVERING);
    ct_jobs_record(all->run, &jobs, CT_RECORD_DELIVERING);
}

static void finish(delivery *all)
{
    CT_SCOPED_LIST jobs = active_jobs(all, NULL, CT_FORWARD);
    CT_EACH (ct_job, job, &jobs) {
        job->patient = false;
        job->delivered_at = ct_now();
        job->revoke_after = job->grace_ms ? ct_now() + (job->grace_ms + 999) / 1000 : 0;
        ct_machine_on(job, CT_ON_DELIVERED);
    }
    ct_jobs_record(all->run, &jobs, CT_RECORD_DELIVERED);
}

void ct_deliver(ct_run *run, const ct_round *round)
{
    CT_SCOPED_LIST jobs = {0};
    CT_EACH (ct_job, job, &round->jobs)
        if (ct_job_next_step(job) == round->step)
            ct_list_add(&jobs, job);
    delivery all = {.run = run, .round = round, .jobs = &jobs};
    for (unsigned rank = 0; rank < CT_OWNER_RANKS; rank++)
        CT_EACH (ct_store_handle, store, round->stores)
            if (ct_owner_rank(store) == rank)
                ct_list_add(&all.stores, store);
    const ct_list *stores = &all.stores;
    CT_SCOPED head_start *starts = ct_alloc(stores->count, sizeof *starts);
    for (size_t i = 0; i < stores->count; i++)
        preflight(&all, stores->items[i], &starts[i]);
    begin(&all);
    for (size_t i = 0; i < stores->count; i++)
        write_store(&all, stores->items[i], &starts[i]);
    abandon_unheld(&all);
    CT_EACH (ct_store_handle, store, stores)
        if (is_marked(&all.incomplete, store))
            recheck_store(&all, store);
    roll_back(&all);
    reload_stores(&all);
    CT_EACH (ct_store_handle, store, stores)
        recheck_store(&all, store);
    roll_back(&all);
    finish(&all);
    ct_list_drop(&all.stores);
    ct_map_drop(&all.written);
    ct_map_drop(&all.held);
    ct_map_drop(&all.incomplete);
    ct_map_drop(&all.waiting);
}
