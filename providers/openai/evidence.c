#include "evidence.h"
#include "abilities.h"
#include "scopes.h"

enum { MOST_SCOPES = 500, TRIES_AFTER_EXPOSURE = 3 };

void openai_evidence_drop(openai_evidence *evidence)
{
    json_decref(evidence->scopes);
    *evidence = (openai_evidence){0};
}

static void replace_scopes(openai_evidence *evidence, json_t *scopes)
{
    json_decref(evidence->scopes);
    evidence->scopes = scopes;
}

static void lower_to(openai_evidence *evidence, const json_t *ceiling)
{
    replace_scopes(evidence, openai_scopes_common(evidence->scopes, ceiling));
}

/* Reads a key's scopes out of the log's events. The order of the log is not documented, so it is
 * taken from the times. Where two edits share a second, only what both grant is certain. */
static void read_events(const json_t *events, const char *id, openai_evidence *evidence)
{
    int64_t latest = 0;
    size_t index;
    json_t *event;
    json_array_foreach (events, index, event) {
        const char *type = kit_text(event, "type");
        bool edit = kit_same(type, "api_key.updated");
        const json_t *details = json_object_get(event, type);
        json_t *given = json_object_get(
            json_object_get(details, edit ? "changes_requested" : "data"), "scopes");
        int64_t time = kit_integer(event, "effective_at");
        if (!kit_same(id, ct_json_string(details, "id")) || !json_is_array(given) ||
            json_array_size(given) > MOST_SCOPES || (evidence->edited && (!edit || time < latest)))
            continue;
        json_auto_t *scopes = json_array_size(given) ? json_incref(given) : openai_scopes_all();
        if (evidence->edited && time == latest)
            lower_to(evidence, scopes);
        else
            replace_scopes(evidence, json_incref(scopes));
        evidence->exact = true;
        evidence->edited = edit;
        latest = time;
    }
}

ct_status openai_logged_scopes(const openai_job *job, const char *id, openai_evidence *evidence)
{
    /* Not filtered by project: what an admin key does is filed under the default one. */
    CT_SCOPED char *path = openai_path("/organization/audit_logs?resource_ids%5B%5D={}"
                                       "&event_types%5B%5D=api_key.created"
                                       "&event_types%5B%5D=api_key.updated",
                                       id);
    json_auto_t *events = json_array();
    OPENAI_SCOPED_REPLY reply = {0};
    openai_request request = {.path = path};
    if (openai_pages(job, "read the audit log", request, events, &reply) != CT_OK)
        return job->error->status;
    read_events(events, id, evidence);
    evidence->refused = reply.http.status != 200;
    if (evidence->refused && job->rotation)
        ct_rotation_note(job->rotation, CT_NOTE_WARNING, "OpenAI refused its audit log (%ld): %s",
                         reply.http.status, openai_reason(&reply));
    return CT_OK;
}

ct_status openai_bear_with(const openai_job *job)
{
    ct_rotation *rotation = job->rotation;
    int64_t tries = kit_count_try(rotation, "failed_tries");
    if (rotation->scheduled || (job->error->status == CT_TRANSIENT && tries < TRIES_AFTER_EXPOSURE))
        return job->error->status;
    ct_rotation_note(rotation, CT_NOTE_WARNING, "%s", job->error->message);
    return kit_forgive(job->error);
}

static ct_status consult_log(const openai_job *job, openai_evidence *evidence)
{
    const char *id = ct_json_string(openai_old(job), "id");
    if (!id || openai_logged_scopes(job, id, evidence) == CT_OK)
        return CT_OK;
    return openai_bear_with(job);
}

ct_status openai_owner_roles(const openai_job *job, json_t *roles)
{
    CT_SCOPED char *path = openai_path("/projects/{}/users/{}/roles", openai_project(job),
                                       kit_text(openai_old(job), "owner"));
    OPENAI_SCOPED_REPLY reply = {0};
    return openai_pages(job, "list the owner's roles", (openai_request){.path = path}, roles,
                        &reply);
}

/* Narrows the evidence by the owner's roles. A person's custom roles limit the key too, and the new
 * account will not have that limit. */
static ct_status apply_roles(const openai_job *job, openai_evidence *evidence)
{
    json_auto_t *roles = json_array();
    if (openai_owner_roles(job, roles) != CT_OK)
        return job->error->status;
    json_auto_t *permissions = json_array();
    for (size_t i = 0; i < json_array_size(roles); i++)
        json_array_extend(permissions, json_object_get(json_array_get(roles, i), "permissions"));
    if (!json_array_size(permissions) || json_array_size(permissions) > MOST_SCOPES) {
        evidence->exact = false;
        return CT_OK;
    }
    if (!evidence->scopes)
        evidence->scopes = openai_scopes_all();
    lower_to(evidence, permissions);
    return CT_OK;
}

/* Tries the old key at everything, and puts its answers in place of records that they belie. */
static ct_status try_everything(const openai_job *job, openai_evidence *evidence)
{
    bool answered = job->rotation->liveness == CT_LIVE;
    for (openai_ability each = 0; answered && each < OPENAI_ABILITY_COUNT; each++)
        answered = openai_try_old(job, each) == CT_OK;
    if (job->error->status != CT_OK && openai_bear_with(job) != CT_OK)
        return job->error->status;
    if (evidence->exact && !openai_belies(job, evidence->scopes))
        return CT_OK;
    evidence->exact = false;
    evidence->tried = answered;
    json_auto_t *all = openai_scopes_all();
    json_auto_t *recorded = openai_less_denied(job, evidence->scopes);
    replace_scopes(evidence, answered ? openai_less_denied(job, all) : json_array());
    if (!openai_scopes_are_all(evidence->scopes))
        openai_scopes_add(evidence->scopes, recorded);
    return CT_OK;
}

/* Holds the records against what the key does. The log, even where it speaks, may be late or have
 * been off for a while; but then a try or two are enough, unless they belie it. */
static ct_status check_records(const openai_job *job, openai_evidence *evidence, bool logged)
{
    if (logged && openai_scopes_are_all(evidence->scopes) &&
        openai_try_old(job, OPENAI_READING_FILES) != CT_OK && openai_bear_with(job) != CT_OK)
        return job->error->status;
    return logged && !openai_belies(job, evidence->scopes) ? CT_OK : try_everything(job, evidence);
}

ct_status openai_old_scopes(const openai_job *job, openai_evidence *evidence)
{
    const json_t *old = openai_old(job);
    if (consult_log(job, evidence) != CT_OK)
        return job->error->status;
    bool logged = evidence->exact;
    json_t *recorded = json_object_get(old, "scopes");
    if (recorded && !evidence->edited) {
        replace_scopes(evidence, json_deep_copy(recorded));
        evidence->exact = true;
    }
    if (!openai_project(job))
        return CT_OK;
    ct_status status = CT_OK;
    if (openai_is_preset(kit_text(old, "role")))
        status = check_records(job, evidence, logged);
    else if (!kit_flag(old, "on_account"))
        status = apply_roles(job, evidence);
    if (status == CT_OK && !openai_is_preset(kit_text(old, "role")) && !evidence->exact)
        status = try_everything(job, evidence);
    bool no_bound = !evidence->exact && openai_scopes_are_all(evidence->scopes);
    if (!evidence->tried && (no_bound || !json_array_size(evidence->scopes)))
        openai_evidence_drop(evidence);
    return status;
}
