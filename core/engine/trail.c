/* What the engine writes to the state: a job's row, the documents of its credentials and the
 * trail's records, always in one transaction. */
#include "core/engine/work.h"
#include "core/state/work.h"

#include <string.h>

enum { JOBS_PER_COMMIT = 256 };

static void set_text(json_t *object, const char *key, const char *text)
{
    if (text)
        json_object_set_new(object, key, ct_json_text(text));
}

static json_t *identity(const ct_job *job)
{
    json_t *fields = json_pack("{s:o}", "variables", json_deep_copy(job->variables));
    set_text(fields, "provider", job->provider ? job->provider->name : NULL);
    set_text(fields, "service", job->service ? job->service->name : NULL);
    set_text(fields, "principal", ct_job_principal(job));
    set_text(fields, "fingerprint", job->fingerprint.hex[0] ? job->fingerprint.hex : NULL);
    return fields;
}

static json_t *record_fields(const ct_job *job)
{
    json_t *fields = identity(job);
    set_text(fields, "rotation", job->claimed || job->adopted ? job->id : NULL);
    set_text(fields, "admin", ct_job_note_text(job, CT_NOTE_ADMIN));
    set_text(fields, "old_key", ct_job_note_text(job, CT_NOTE_OLD_KEY));
    set_text(fields, "new_key", ct_job_note_text(job, CT_NOTE_NEW_KEY));
    set_text(fields, "new_principal", ct_job_note_text(job, CT_NOTE_NEW_PRINCIPAL));
    if (job->provider && job->rotation.fresh.secret)
        set_text(fields, "new_fingerprint", ct_job_new_fingerprint(job).hex);
    return fields;
}

static void record(const ct_job *job, const char *event, ct_changes *changes)
{
    json_t *fields = record_fields(job);
    if (strcmp(event, "planned") == 0) {
        if (job->rotation.replace)
            set_text(fields, "profile", ct_profile_name(job->rotation.profile));
        json_object_set_new(fields, "changes", ct_job_notes(job, CT_NOTE_CHANGE));
        json_object_set_new(fields, "dropped", ct_job_notes(job, CT_NOTE_DROPPED));
    }
    if (strcmp(event, "planned") == 0 || strcmp(event, "delivered") == 0)
        json_object_set_new(fields, "stores", ct_job_store_names(job));
    if (strcmp(event, "progress") == 0 || strcmp(event, "resumed") == 0)
        set_text(fields, "step", ct_step_label(ct_job_next_step(job)));
    if (strcmp(event, "proven") == 0)
        set_text(fields, "proof", ct_job_note_text(job, CT_NOTE_PROOF));
    if (strcmp(event, "proven") == 0 && json_array_size(job->aliases))
        json_object_set(fields, "aliases", job->aliases);
    if (strcmp(event, "rolling-back") == 0)
        set_text(fields, "error", job->failure);
    ct_changes_record(changes, event, fields);
}

static void add_open_work(json_t *fields, const ct_job *job)
{
    json_auto_t *work = ct_job_work(job);
    json_auto_t *keys = json_array();
    size_t index;
    const json_t *item;
    json_array_foreach (work, index, item) {
        if (ct_work_is(item, CT_WORK_WAY_IN))
            set_text(fields, "open", "review");
        if (ct_is_work_key(ct_json_string(item, "key")))
            json_array_append(keys, json_object_get(item, "key"));
    }
    set_text(fields, "open", ct_job_open_work(job));
    if (json_array_size(keys))
        json_object_set(fields, "work", keys);
}

static void record_outcome(const ct_job *job, ct_changes *changes)
{
    static const char *const copied[] = {"state",      "old_live", "proof",     "error",
                                         "next",       "warnings", "review",    "stores",
                                         "privileges", "trigger",  "unfinished"};
    json_auto_t *described = ct_job_describe(job);
    json_t *fields = record_fields(job);
    for (size_t i = 0; i < CT_COUNT(copied); i++)
        json_object_set(fields, copied[i], json_object_get(described, copied[i]));
    if (ct_job_age(job).created_at)
        json_object_set_new(fields, "created_at", json_integer(ct_job_age(job).created_at));
    json_object_set_new(fields, "max_age", json_integer(job->max_age_ms / 1000));
    add_open_work(fields, job);
    ct_changes_record(changes, "outcome", fields);
}

void ct_job_record_outcome(ct_job *job)
{
    ct_changes *changes = ct_changes_new();
    record_outcome(job, changes);
    ct_jobs_commit(job->run, &job, 1, changes);
}

static void remember_new(ct_job *job, ct_changes *changes)
{
    ct_fingerprint fingerprint = ct_job_new_fingerprint(job);
    json_t *fields = identity(job);
    if (!job->new_key) {
        job->new_key = ct_document_key(&fingerprint, job->provider, job->service);
        json_object_set_new(fields, "created_at", json_integer(ct_now()));
    }
    set_text(fields, "fingerprint", fingerprint.hex);
    set_text(fields, "principal", ct_job_note_text(job, CT_NOTE_NEW_PRINCIPAL));
    set_text(fields, "id", job->rotation.fresh.id);
    set_text(fields, "replaces", job->key);
    json_object_set_new(fields, "max_age", json_integer(job->max_age_ms / 1000));
    json_object_set(fields, "memory", job->rotation.memory);
    if (job->rotation.narrows ||
        (job->rotation.profile != CT_ORIGINAL && json_object_get(job->document, "narrowed")))
        json_object_set_new(fields, "narrowed", json_true());
    ct_changes_merge_credential(changes, job->new_key, fields);
}

static void forget_new(ct_job *job, ct_changes *changes)
{
    ct_changes_merge_credential(changes, job->new_key,
                                json_pack("{s:I,s:b,s:n}", "retired_at", (json_int_t)ct_now(),
                                          "withdrawn", true, "memory"));
    ct_free(job->new_key);
    job->new_key = NULL;
}

static json_t *open_work(const ct_job *job, const char *kind)
{
    json_t *known = json_object_get(job->document, "open");
    CT_SCOPED_TEXT detail = {0};
    ct_text_printf(&detail, "%s%s%s", job->failure ? job->failure : "",
                   job->failure && job->next ? "; " : "", job->next ? job->next : "");
    return json_pack("{s:s,s:o,s:I,s:b}", "kind", kind, "detail",
                     ct_json_text(ct_text_string(&detail)), "since",
                     (json_int_t)ct_setting_integer(known, "since", ct_now()), "live",
                     job->rotation.liveness == CT_LIVE);
}

static void link_work(const ct_job *job, ct_changes *changes)
{
    json_auto_t *keys = ct_job_stage_work(job, changes);
    if (!json_array_size(keys))
        return;
    ct_changes_merge_credential(changes, job->key, json_pack("{s:O}", "work", keys));
    if (job->new_key)
        ct_changes_merge_credential(changes, job->new_key, json_pack("{s:O}", "work", keys));
}

static void remember_old(const ct_job *job, ct_changes *changes)
{
    const char *kind = ct_job_open_work(job);
    bool proven = ct_job_has(job, CT_PROVEN);
    json_t *fields = identity(job);
    if (ct_job_age(job).created_at) {
        json_object_set_new(fields, "created_at", json_integer(ct_job_age(job).created_at));
        json_object_set_new(fields, "max_age", json_integer(job->max_age_ms / 1000));
    }
    if (!ct_job_known(job, "first_seen"))
        json_object_set_new(fields, "first_seen", json_integer(ct_now()));
    bool settled = proven || (job->outcome == CT_ALREADY_DEAD && !job->next);
    if ((kind || settled) && !ct_work_is(json_object_get(job->document, "open"), "review"))
        json_object_set_new(fields, "open", kind ? open_work(job, kind) : json_null());
    if (proven) {
        json_object_set_new(fields, "retired_at", json_integer(ct_now()));
        json_object_set(fields, "memory", job->rotation.memory);
        json_object_set(fields, "facts", job->facts);
        set_text(fields, "id", job->rotation.old.id);
        set_text(fields, "replaced_by", job->new_key);
    }
    ct_changes_merge_credential(changes, job->key, fields);
    for (size_t i = 0; proven && i < json_array_size(job->aliases); i++)
        ct_changes_merge_credential(
            changes, json_string_value(json_array_get(job->aliases, i)),
            json_pack("{s:n,s:I}", "open", "settled_at", (json_int_t)ct_now()));
}

static void stage_documents(ct_job *job, const char *event, ct_changes *changes)
{
    if (event && strcmp(event, "delivering") == 0)
        remember_new(job, changes);
    if (event && strcmp(event, "withdrawn") == 0 && job->new_key)
        forget_new(job, changes);
    if (job->outcome == CT_UNDECIDED || job->recorded)
        return;
    job->recorded = true;
    if (job->new_key && job->claimed && job->rotation.fresh.secret)
        remember_new(job, changes);
    remember_old(job, changes);
    link_work(job, changes);
    if (job->outcome != CT_CURRENT)
        record_outcome(job, changes);
}

void ct_job_stage(ct_job *job, const char *event, ct_changes *changes)
{
    if (event && strcmp(event, "exposed") == 0) { /* comes before any other, and changes nothing */
        record(job, event, changes);
        return;
    }
    if (event)
        record(job, event, changes);
    if (job->claimed && ct_job_next_step(job) == CT_STEP_REVOKE && !ct_job_has(job, CT_REVOKING)) {
        job->progress |= CT_REVOKING;
        record(job, "revoking", changes);
    }
    stage_documents(job, event, changes);
    if (!job->claimed || job->unsaved)
        return;
    if (ct_job_is_unfinished(job))
        ct_changes_save_rotation(changes, job->id, ct_job_to_json(job));
    else
        ct_changes_erase_rotation(changes, job->id);
}

bool ct_jobs_commit(ct_run *run, ct_job *const *jobs, size_t count, ct_changes *changes)
{
    ct_error error = {0};
    if (ct_state_commit(run->state, changes, &error) == CT_OK)
        return true;
    error.status = CT_FAILED;
    for (size_t i = 0; i < count; i++) {
        jobs[i]->rotation.error = error;
        jobs[i]->unsaved = true;
        ct_job_stop(jobs[i], &error);
    }
    return false;
}

bool ct_jobs_record(ct_run *run, ct_job *const *jobs, size_t count, const char *event)
{
    /* A step's own commit is all or nothing. The engine's may be split, to bound its memory. */
    size_t most = event && strcmp(event, "progress") == 0 ? count : JOBS_PER_COMMIT;
    bool committed = true;
    for (size_t done = 0; done < count; done += most) {
        size_t size = count - done < most ? count - done : most;
        ct_changes *changes = ct_changes_new();
        for (size_t i = 0; i < size; i++)
            ct_job_stage(jobs[done + i], event, changes);
        committed &= ct_jobs_commit(run, jobs + done, size, changes);
    }
    return committed;
}
