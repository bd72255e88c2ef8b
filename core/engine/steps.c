/* The order of a rotation's steps, and what follows each success and failure. */
#include "core/engine/work.h"

static const struct {
    const char *label, *event;
    unsigned progress;
} STEPS[] = {
    [CT_STEP_IDENTIFY] = {"identify", NULL, CT_IDENTIFIED},
    [CT_STEP_PLAN] = {"plan", "planned", CT_PLANNED},
    [CT_STEP_ISSUE] = {"issue", "issued", CT_ISSUED},
    [CT_STEP_VERIFY] = {"verify", "verified", CT_VERIFIED},
    [CT_STEP_REVOKE] = {"revoke", "revoked", CT_REVOKED},
    [CT_STEP_PROVE] = {"prove", "proven", CT_PROVEN},
    [CT_STEP_REVIEW] = {"review", NULL, CT_REVIEWED},
    [CT_STEP_WITHDRAW] = {"withdraw", "withdrawn", 0},
    [CT_STEP_RECHECK] = {"recheck", NULL, CT_IDENTIFIED},
    [CT_STEP_IN_USE] = {"look for its users", NULL, 0},
    [CT_STEP_REHEARSE] = {"rehearse", NULL, 0},
    [CT_STEP_CLAIM] = {"claim", NULL, 0},
    [CT_STEP_DELIVER] = {"deliver", NULL, 0},
    [CT_STEP_ROLL_BACK] = {"roll back", NULL, 0},
    [CT_STEP_LAST_CHECK] = {"check again", NULL, 0},
    [CT_STEP_NONE] = {"none", NULL, 0},
};

const char *ct_step_label(ct_step_name step)
{
    return STEPS[step].label;
}

/* A schedule ends nothing that is in use. An exposure waits for nobody. */
static ct_step_name next_before_revoking(const ct_job *job)
{
    if (job->revoke_after > ct_now() || job->use == CT_STILL_USED)
        return CT_STEP_NONE;
    bool asks = job->rotation.scheduled && job->provider->in_use && job->use == CT_USE_UNKNOWN &&
                !ct_job_has(job, CT_REVOKING);
    return asks ? CT_STEP_IN_USE : CT_STEP_REVOKE;
}

static ct_step_name next_change(const ct_job *job)
{
    const ct_rotation *rotation = &job->rotation;
    if (ct_job_has(job, CT_UNDOING))
        return ct_job_has(job, CT_DELIVERING) ? CT_STEP_ROLL_BACK : CT_STEP_WITHDRAW;
    bool at_once = !rotation->replace || rotation->revoke_first || ct_job_has(job, CT_URGENT);
    if (at_once && !ct_job_has(job, CT_REVOKED))
        return CT_STEP_REVOKE;
    if (rotation->replace && !job->undeliverable) {
        if (!ct_job_has(job, CT_ISSUED))
            return CT_STEP_ISSUE;
        if (!ct_job_has(job, CT_VERIFIED))
            return CT_STEP_VERIFY;
        if (!ct_job_has(job, CT_DELIVERED))
            return CT_STEP_DELIVER;
    }
    if (!ct_job_has(job, CT_REVOKED))
        return next_before_revoking(job);
    if (!ct_job_has(job, CT_PROVEN))
        return CT_STEP_PROVE;
    if (ct_job_needs_last_check(job))
        return CT_STEP_LAST_CHECK;
    return ct_job_has(job, CT_REVIEWED) ? CT_STEP_NONE : CT_STEP_REVIEW;
}

/* The application has no working credential just now: a signal must not stop it here. */
static bool is_in_gap(const ct_job *job)
{
    return job->rotation.replace && ct_job_has(job, CT_REVOKING) &&
           !ct_job_has(job, CT_DELIVERED) && !job->undeliverable;
}

ct_step_name ct_job_next_step(const ct_job *job)
{
    if (job->outcome != CT_UNDECIDED || job->deferred || (ct_stopping() && !is_in_gap(job)))
        return CT_STEP_NONE;
    if (!ct_job_has(job, CT_IDENTIFIED))
        return job->recheck ? CT_STEP_RECHECK : CT_STEP_IDENTIFY;
    if (!ct_job_has(job, CT_PLANNED))
        return job->rehearsed || job->claimed || !job->rotation.replace ? CT_STEP_PLAN
                                                                        : CT_STEP_REHEARSE;
    return job->claimed ? next_change(job) : CT_STEP_CLAIM;
}

bool ct_job_is_forward_only(const ct_job *job)
{
    return ct_job_has(job, CT_REVOKING) ||
           (job->rotation.liveness != CT_LIVE && ct_job_has(job, CT_VERIFIED));
}

void ct_job_settle(ct_job *job)
{
    if (job->outcome != CT_UNDECIDED || !job->claimed || !ct_job_has(job, CT_PLANNED) ||
        next_change(job) != CT_STEP_NONE)
        return;
    ct_job_find_work(job);
    if (!ct_job_has(job, CT_REVOKED))
        job->outcome = CT_PENDING;
    else if (job->undeliverable || ct_job_has(job, CT_CHECK_FAILED))
        job->outcome = CT_OUTCOME_FAILED;
    else
        job->outcome = job->rotation.replace ? CT_ROTATED : CT_OUTCOME_REVOKED;
}

const char *ct_job_abandon(ct_job *job, const ct_error *why)
{
    ct_job_blame(job, why);
    if (ct_job_is_forward_only(job)) {
        job->undeliverable = true;
        return NULL;
    }
    job->progress = (job->progress & ~(unsigned)CT_DELIVERED) | CT_UNDOING;
    ct_host_set_successor(job, false);
    return "rolling-back";
}

void ct_job_stop(ct_job *job, const ct_error *error)
{
    if (job->failure)
        ct_rotation_note(&job->rotation, CT_NOTE_WARNING, "%s", job->failure);
    ct_job_end(job, CT_OUTCOME_FAILED, error);
}

void ct_job_note_fallback(ct_job *job)
{
    ct_rotation_note(&job->rotation, CT_NOTE_WARNING,
                     "the check failed under the workload profile, so the rights were kept");
}

static void withdrawn(ct_job *job)
{
    if (!ct_job_has(job, CT_START_OVER)) {
        job->progress &= CT_IDENTIFIED;
        job->rotation.applied = false;
        ct_job_drop_notes(job, CT_NOTE_DROPPED);
        ct_job_drop_notes(job, CT_NOTE_KEPT);
        ct_job_drop_notes(job, CT_NOTE_RIGHTS_AFTER);
        job->outcome = CT_OUTCOME_FAILED;
        return;
    }
    ct_job_reset(job);
    if (ct_job_has(job, CT_FALLEN_BACK))
        ct_job_note_fallback(job);
}

/* The engine does not take a step's word for what it can see itself. */
static void check_promise(ct_job *job, ct_step_name step)
{
    ct_rotation *rotation = &job->rotation;
    const char *name = job->provider->name;
    bool dead = rotation->liveness == CT_REJECTED || rotation->liveness == CT_GONE;
    if (step == CT_STEP_IDENTIFY && rotation->liveness == CT_UNKNOWN)
        ct_fail(&rotation->error, CT_FAILED, "%s cannot tell whether it is live", name);
    if (step == CT_STEP_ISSUE &&
        (!rotation->fresh.secret || !ct_secret_size(rotation->fresh.secret) ||
         ct_secret_equal(rotation->fresh.secret, rotation->old.secret)))
        ct_fail(&rotation->error, CT_FAILED, "%s issued no new secret", name);
    if (step == CT_STEP_PROVE && (!dead || !ct_job_note_text(job, CT_NOTE_PROOF)))
        ct_fail(&rotation->error, CT_FAILED, "%s gave no proof that the old credential is dead",
                name);
}

static bool pass_to_next_service(ct_job *job)
{
    bool passed = false;
    CT_EACH (ct_site_service, each, &job->run->site.services) {
        if (passed && each->provider == job->provider && each->service) {
            job->service = each;
            ct_job_reset(job);
            return true;
        }
        passed |= each == job->service;
    }
    return false;
}

/* A service refuses the keys of another endpoint or partition just as it does dead ones. */
static bool may_live_elsewhere(const ct_job *job)
{
    return job->rotation.liveness != CT_LIVE && ct_matches_by_value(job->provider) &&
           !ct_job_note_text(job, CT_NOTE_PRINCIPAL) && !ct_job_known(job, "retired_at");
}

static void identified(ct_job *job)
{
    job->unaccounted |= job->rotation.liveness == CT_REJECTED;
    if (may_live_elsewhere(job) && pass_to_next_service(job))
        return;
    if (may_live_elsewhere(job) && job->unaccounted)
        job->rotation.liveness = CT_REJECTED;
    ct_policy_after_identify(job);
}

static void verified(ct_job *job)
{
    ct_host_set_successor(job, true);
    if (!job->rotation.narrows && !job->rotation.applied) /* the plan's losses did not come about */
        ct_job_drop_notes(job, CT_NOTE_DROPPED);
}

static void found_users(ct_job *job)
{
    job->use = ct_job_note_text(job, CT_NOTE_IN_USE) ? CT_STILL_USED : CT_NO_WAIT;
    /* From here on it is a rotation whose grace is over. */
    if (job->use == CT_STILL_USED)
        job->revoke_after = job->delivered_at ? job->delivered_at + job->grace_ms / 1000 : ct_now();
}

static const char *succeeded(ct_job *job, ct_step_name step)
{
    job->progress |= STEPS[step].progress;
    if (step == CT_STEP_IDENTIFY)
        identified(job);
    else if (step == CT_STEP_RECHECK)
        ct_policy_after_identify(job);
    else if (step == CT_STEP_PLAN)
        ct_policy_after_plan(job);
    else if (step == CT_STEP_VERIFY)
        verified(job);
    else if (step == CT_STEP_IN_USE)
        found_users(job);
    else if (step == CT_STEP_REVOKE)
        job->rotation.liveness = CT_UNKNOWN;
    else if (step == CT_STEP_WITHDRAW)
        withdrawn(job);
    return job->claimed && job->outcome != CT_OUTCOME_REFUSED ? STEPS[step].event : NULL;
}

static void turned_away(ct_job *job, const ct_error *error)
{
    if (error->status == CT_FOREIGN && ct_matches_by_value(job->provider) &&
        pass_to_next_service(job))
        return;
    if (error->status == CT_MANUAL)
        ct_job_end(job, CT_OUTCOME_MANUAL, error);
    else if (error->status == CT_REFUSED || error->status == CT_FOREIGN)
        ct_job_end(job, CT_OUTCOME_REFUSED, error);
    else
        ct_job_end(job, CT_OUTCOME_FAILED, error);
}

static const char *failed(ct_job *job, ct_step_name step)
{
    const ct_error *error = &job->rotation.error;
    switch (step) {
    case CT_STEP_ISSUE:
    case CT_STEP_VERIFY:
        if (!ct_job_has(job, CT_DELIVERED) || !ct_is_passing(error->status))
            return ct_job_abandon(job, error);
        ct_job_stop(job, error); /* an outage says nothing against a replacement that is in use */
        break;
    case CT_STEP_REVIEW:
        ct_rotation_note(&job->rotation, CT_NOTE_WARNING,
                         "could not look for what an intruder may have left: %s", error->message);
        job->progress |= CT_REVIEWED;
        break;
    case CT_STEP_PROVE:
        job->progress &= ~(unsigned)CT_REVOKED; /* the next run revokes again */
        ct_job_drop_notes(job, CT_NOTE_PROOF);
        ct_job_stop(job, error);
        break;
    case CT_STEP_REVOKE:
        if (error->status != CT_MANUAL &&
            error->status != CT_REFUSED) /* it may have taken effect */
            job->rotation.liveness = CT_UNKNOWN;
        ct_job_stop(job, error);
        break;
    case CT_STEP_IN_USE:
    case CT_STEP_WITHDRAW:
        ct_job_stop(job, error);
        break;
    default:
        turned_away(job, error);
    }
    return NULL;
}

const char *ct_job_step_ended(ct_job *job, ct_step_name step)
{
    if (job->rotation.error.status == CT_OK)
        check_promise(job, step);
    const char *event =
        job->rotation.error.status == CT_OK ? succeeded(job, step) : failed(job, step);
    if (!job->provider->review && ct_job_has(job, CT_PROVEN))
        job->progress |= CT_REVIEWED;
    ct_job_settle(job);
    return event;
}
