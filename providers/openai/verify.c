/* The new key works, and is held to its scopes. */
#include "api.h"
#include "evidence.h"
#include "rights.h"
#include "scopes.h"

static json_t *planned_scopes(const openai_job *job)
{
    return json_object_get(json_object_get(job->rotation->journal, "rights"), "scopes");
}

static ct_status handle_excess(const openai_job *job)
{
    json_t *journal = job->rotation->journal;
    if (!openai_flag(journal, "was_unrestricted")) {
        ct_fail(job->error, CT_FAILED, "OpenAI does not hold the new key to its scopes");
        return ct_hint(job->error, "make a restricted key in OpenAI's dashboard, then end the old "
                                   "one with `credturn revoke`");
    }
    ct_rotation_note(job->rotation, CT_NOTE_WARNING,
                     "OpenAI does not hold the new key to its scopes; it is as wide as the old");
    json_object_set_new(json_object_get(journal, "rights"), "scopes", openai_scopes_all());
    openai_record_rights(job);
    return CT_OK;
}

/* By a request that must be denied or, failing that, by the audit log. */
static ct_status confirm_limits(const openai_job *job, bool *confirmed)
{
    ct_rotation *rotation = job->rotation;
    const json_t *scopes = planned_scopes(job);
    *confirmed = openai_scopes_are_all(scopes);
    if (*confirmed)
        return CT_OK;
    openai_verdict verdict;
    if (openai_try_beyond(job, rotation->fresh.secret, scopes, &verdict) != CT_OK)
        return job->error->status;
    if (verdict == OPENAI_EXCEEDS)
        return handle_excess(job);
    *confirmed = verdict == OPENAI_HOLDS;
    if (*confirmed)
        return CT_OK;
    OPENAI_SCOPED_EVIDENCE logged = {0};
    if (openai_logged_scopes(job, openai_text(rotation->journal, "key"), &logged) != CT_OK)
        return job->error->status;
    json_auto_t *excess = openai_scopes_beyond(logged.scopes, scopes);
    *confirmed = logged.exact && !json_array_size(excess);
    if (!*confirmed)
        ct_rotation_note(rotation, CT_NOTE_WARNING,
                         "OpenAI accepted the new key's scopes, but they could not be confirmed");
    return CT_OK;
}

/* A role takes far longer to come into force than a key does. */
static ct_status wait_for_role(const openai_job *job)
{
    enum { SETTLING_TIMES = 80 };
    int64_t waited_ms = (ct_now() - openai_number(job->rotation->journal, "begun_at")) * 1000;
    if (waited_ms / SETTLING_TIMES >= job->service->settle_ms)
        return CT_OK;
    ct_fail(job->error, CT_WAIT, "waiting for the new account's role to come into force");
    job->error->delay_ms = job->service->settle_ms;
    return CT_WAIT;
}

ct_status openai_verify(const openai_job *job)
{
    ct_rotation *rotation = job->rotation;
    OPENAI_SCOPED_REPLY probe = {0};
    if (openai_probe(job, rotation->fresh.secret, NULL, &probe) != CT_OK)
        return job->error->status;
    const char *role = ct_json_string(json_object_get(rotation->memory, "issued"), "role");
    bool falls_short = openai_lacks_scope(&probe) && openai_is_preset(role) &&
                       openai_scopes_name(planned_scopes(job), OPENAI_LIST_MODELS);
    bool awaits_role = falls_short && openai_flag(rotation->journal, "role_lags");
    if (awaits_role && wait_for_role(job) != CT_OK)
        return job->error->status;
    bool ready = openai_is_alive(&probe) && !awaits_role;
    if (!openai_settle(job, "verify", ready,
                       falls_short ? "the new account's role has not come into force"
                                   : "OpenAI does not accept the new key"))
        return job->error->status;
    bool confirmed;
    if (confirm_limits(job, &confirmed) != CT_OK)
        return job->error->status;
    if (falls_short)
        ct_rotation_note(rotation, CT_NOTE_WARNING,
                         "the new key works, but is denied a request that its scopes allow");
    rotation->applied = confirmed && !falls_short && !openai_flag(rotation->journal, "approximate");
    json_object_set_new(rotation->journal, "verified", json_true());
    return CT_OK;
}
