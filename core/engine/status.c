/* `status`: the age of what the stores hold, the work that is open, and what was retired. */
#include "core/engine/run.h"

#include <string.h>

static ct_job *job_from_document(ct_run *run, const char *key, json_t *document)
{
    const char *provider = ct_json_string(document, "provider");
    const char *service = ct_json_string(document, "service");
    const char *fingerprint = ct_json_string(document, "fingerprint");
    ct_job *job = ct_job_new(run);
    ct_job_reset(job);
    ct_job_set_document(job, json_incref(document));
    job->key = ct_strdup(key);
    job->provider = provider ? ct_provider_find(provider) : NULL;
    job->service =
        job->provider && service ? ct_site_find_service(&run->site, provider, service) : NULL;
    json_t *variables = json_object_get(document, "variables");
    job->variables = variables ? json_incref(variables) : json_array();
    job->rotation.facts = job->facts = json_incref(json_object_get(document, "facts"));
    job->rotation.old.id = ct_strdup(ct_json_string(document, "id"));
    (void)snprintf(job->fingerprint.hex, sizeof job->fingerprint.hex, "%s",
                   fingerprint ? fingerprint : "");
    return job;
}

ct_status ct_status_intake(ct_run *run, ct_error *error)
{
    json_auto_t *documents = NULL;
    if (ct_state_credentials(run->state, &documents, error) != CT_OK)
        return error->status;
    /* A rotation's row has the document as it was at the start, before any audit or `ack` since. */
    CT_EACH (ct_job, job, &run->jobs)
        if (job->adopted && job->key && json_object_get(documents, job->key))
            ct_job_set_document(job, json_incref(json_object_get(documents, job->key)));
    CT_EACH (const ct_job, job, &run->jobs)
        if (job->key)
            json_object_del(documents, job->key);
    const char *key;
    json_t *document;
    json_object_foreach (documents, key, document) {
        bool recheck = run->request->verify && json_object_get(document, "retired_at") &&
                       json_object_get(document, "memory");
        if (!recheck && !json_object_get(document, "open"))
            continue;
        ct_job *job = job_from_document(run, key, document);
        job->recheck = recheck && job->service && job->provider->recheck;
        if (!job->recheck)
            job->outcome = CT_OMITTED;
        if (recheck && !job->recheck)
            ct_run_warn(run,
                        "a retired credential of %s was not rechecked: its provider is not "
                        "configured, or cannot do that",
                        ct_job_name(job));
        ct_list_add(&run->jobs, job);
    }
    return CT_OK;
}

static void judge_age(ct_job *job)
{
    ct_age age = ct_job_age(job);
    job->outcome = age.due_at > ct_now() ? CT_CURRENT : CT_DUE;
    if (age.created_at && age.limit_at < ct_now())
        job->outcome = CT_OVERDUE;
    if (!age.created_at)
        ct_rotation_note(&job->rotation, CT_NOTE_WARNING, "its age is unknown, so it is due");
    if (job->outcome == CT_OVERDUE)
        ct_job_advise(job, "run `credturn rotate --due`");
}

static void judge_stored(ct_job *job)
{
    bool verify = job->run->request->verify;
    bool dead = job->rotation.liveness == CT_REJECTED || job->rotation.liveness == CT_GONE;
    if (job->outcome == CT_OUTCOME_FAILED && !verify) {
        ct_rotation_note(&job->rotation, CT_NOTE_WARNING, "%s", job->failure);
        ct_job_clear_verdict(job);
        judge_age(job);
    } else if (dead || (ct_job_known(job, "retired_at") && job->rotation.liveness != CT_LIVE)) {
        ct_job_refuse(job, "the store holds a credential that no longer works");
        CT_SCOPED char *name = ct_job_argument(job);
        ct_job_advise(job, "run `credturn rotate --variable %s --reissue`", name);
        if (job->rival)
            ct_job_advise_on_rival(job);
        job->outcome = verify ? CT_OUTCOME_FAILED : CT_ALREADY_DEAD;
    } else if (job->outcome == CT_CURRENT) {
        judge_age(job);
    }
}

static bool has_come_back(ct_job *job)
{
    if (job->rotation.liveness != CT_LIVE || !ct_job_known(job, "retired_at"))
        return false;
    ct_job_refuse(job, "it was retired on %s, and can be used again",
                  ct_time_format(ct_job_known(job, "retired_at")).text);
    ct_job_advise(job, "find out who brought it back, and end it again");
    job->outcome = CT_OUTCOME_FAILED;
    return true;
}

static void show_open_work(ct_job *job)
{
    const json_t *open = json_object_get(job->document, "open");
    const char *kind = ct_json_string(open, "kind");
    const char *detail = ct_json_string(open, "detail");
    if (!kind || job->outcome == CT_OUTCOME_FAILED)
        return;
    if (strcmp(kind, "review") == 0) {
        if (job->outcome == CT_OMITTED)
            job->outcome =
                json_object_get(job->document, "replaced_by") ? CT_ROTATED : CT_OUTCOME_REVOKED;
        job->rotation.liveness = CT_GONE;
        return;
    }
    ct_job_refuse(job, "exposed since %s",
                  ct_time_format(ct_setting_integer(open, "since", 0)).text);
    CT_SCOPED char *name = ct_job_argument(job);
    if (detail && strstr(detail, "`credturn ack "))
        ct_job_advise(job, "%s", detail);
    else
        ct_job_advise(job, "%s%swhen it is dealt with, run `credturn ack %s --note TEXT`",
                      detail ? detail : "", detail && *detail ? "; " : "", name);
    job->trigger = CT_BY_EXPOSURE;
    job->outcome = strcmp(kind, "manual") == 0 ? CT_OUTCOME_MANUAL : CT_EXPOSED;
}

/* With no age known, it gets the tenth of its maximum age that any due credential gets. */
static bool is_past_its_time(const ct_job *job)
{
    ct_age age = ct_job_age(job);
    int64_t limit_at = age.created_at ? age.limit_at : job->revoke_after + job->max_age_ms / 10000;
    return job->revoke_after < ct_now() && limit_at < ct_now();
}

static void judge_unfinished(ct_job *job)
{
    if (job->outcome != CT_UNDECIDED)
        return;
    bool only_waited = job->revoke_after && !ct_job_has(job, CT_REVOKING);
    job->outcome = only_waited ? CT_PENDING : CT_OUTCOME_FAILED;
    if (only_waited && is_past_its_time(job)) {
        job->outcome = CT_OVERDUE;
        ct_job_advise(job, "its grace ended on %s, and it still works: run `credturn resume`",
                      ct_time_format(job->revoke_after).text);
    }
    if (!only_waited && !job->failure)
        job->failure = ct_format("its rotation is unfinished%s",
                                 job->run->others_busy ? ", and another run may be at it" : "");
}

static void advise_on_exposure_in_grace(ct_job *job)
{
    const char *kind = ct_json_string(json_object_get(job->document, "open"), "kind");
    if (job->outcome != CT_PENDING || !kind || strcmp(kind, "exposed") != 0)
        return;
    CT_SCOPED char *name = ct_job_argument(job);
    ct_job_advise(job, "it is exposed, and `credturn rotate --variable %s` ends it at once", name);
}

void ct_status_judge(ct_job *job)
{
    if (job->adopted) {
        judge_unfinished(job);
        advise_on_exposure_in_grace(job);
        return;
    }
    if (job->outcome == CT_OMITTED && job->rotation.old.secret)
        return;
    if (!has_come_back(job)) {
        if (job->recheck && job->outcome == CT_CURRENT)
            job->outcome = CT_OMITTED;
        else if (!job->recheck && job->outcome != CT_OMITTED && job->provider && job->service)
            judge_stored(job);
    }
    if (job->outcome == CT_OUTCOME_REFUSED)
        job->outcome = CT_OUTCOME_MANUAL;
    show_open_work(job);
}
