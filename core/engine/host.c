/* What a provider's step may ask of the run. */
#include "core/engine/run.h"

#include <fnmatch.h>
#include <pthread.h>

enum { AGREEING_ANSWERS = 3, LEAST_PATIENCE_MS = 3000, RETRY_MS = 50 };

static const json_t *protect;
static pthread_mutex_t successor_lock = PTHREAD_MUTEX_INITIALIZER;
static ct_map successors; /* from an old secret to its ct_job */

static _Thread_local bool successors_hidden;

void ct_host_begin(const ct_config *config)
{
    protect = config->protect;
}

void ct_host_end(void)
{
    protect = NULL;
    ct_map_drop(&successors);
}

bool ct_is_protected(const char *principal)
{
    for (size_t i = 0; principal && i < json_array_size(protect); i++)
        if (fnmatch(json_string_value(json_array_get(protect, i)), principal, 0) == 0)
            return true;
    return false;
}

void ct_host_set_successor(const ct_job *job, bool usable)
{
    const ct_secret *old = job->rotation.old.secret;
    /* Two logins may share a password, and only the administrator's may stand in for ours. */
    if (!ct_matches_by_value(job->provider) && !job->rotation.is_admin)
        return;
    pthread_mutex_lock(&successor_lock);
    *ct_map_slot(&successors, ct_secret_expose(old), ct_secret_size(old)) =
        usable ? (void *)job : NULL;
    pthread_mutex_unlock(&successor_lock);
}

void ct_host_hide_successors(bool hidden)
{
    successors_hidden = hidden;
}

bool ct_successor_of(const ct_secret *old, ct_login *successor)
{
    if (!old || successors_hidden)
        return false;
    pthread_mutex_lock(&successor_lock);
    ct_job *job = ct_map_get(&successors, ct_secret_expose(old), ct_secret_size(old));
    if (job) {
        job->stood_in = true;
        *successor = (ct_login){ct_strdup(job->rotation.fresh.id),
                                ct_secret_copy(job->rotation.fresh.secret)};
    }
    pthread_mutex_unlock(&successor_lock);
    return job != NULL;
}

bool ct_rotation_is_default(const ct_rotation *rotation)
{
    return ct_job_has((const ct_job *)rotation, CT_DEFAULT_PROFILE);
}

bool ct_rotation_is_checked(const ct_rotation *rotation)
{
    const ct_job *job = (const ct_job *)rotation;
    CT_EACH (const ct_site_store, store, &job->stores)
        if (!ct_site_store_has_hook(store, "check"))
            return false;
    bool can_roll_back = !rotation->revoke_first && rotation->liveness == CT_LIVE;
    return job->stores.count && (can_roll_back || ct_job_can_regain_rights(job));
}

int64_t ct_rotation_delivered_at(const ct_rotation *rotation)
{
    return ((const ct_job *)rotation)->delivered_at;
}

bool ct_rotations_commit(ct_rotation *const *batch, size_t count)
{
    if (!count)
        return true;
    ct_job *const *jobs = (ct_job *const *)batch;
    for (size_t i = 0; i < count; i++)
        ct_secret_guard(batch[i]->fresh.secret);
    return ct_jobs_record(jobs[0]->run, jobs, count, "progress");
}

bool ct_rotation_settle(ct_rotation *rotation, bool agrees, int64_t settle_ms,
                        const char *otherwise)
{
    ct_job *job = (ct_job *)rotation;
    int64_t now = ct_clock_ms();
    if (!job->settling.began_ms)
        job->settling.began_ms = now;
    job->settling.answers = agrees ? job->settling.answers + 1 : 0;
    if (job->settling.answers == 1)
        job->settling.agreed_since_ms = now;
    int64_t left_ms = agrees ? job->settling.agreed_since_ms + settle_ms - now : settle_ms;
    if (job->settling.answers >= AGREEING_ANSWERS && left_ms <= 0) {
        job->settling.answers = 0;
        job->settling.began_ms = 0;
        return true;
    }
    if (!agrees && now - job->settling.began_ms > LEAST_PATIENCE_MS + 6 * settle_ms) {
        ct_fail(&rotation->error, CT_FAILED, "%s", otherwise);
        return false;
    }
    ct_fail(&rotation->error, CT_WAIT, "%s", otherwise);
    int64_t delay_ms = settle_ms / 5 < left_ms ? settle_ms / 5 : left_ms;
    rotation->error.delay_ms = agrees || delay_ms > RETRY_MS ? delay_ms : RETRY_MS;
    return false;
}
