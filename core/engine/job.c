#include "core/engine/work.h"

#include <ctype.h>
#include <string.h>

enum { NOTE_LIMIT = 400 };

ct_job *ct_job_new(ct_run *run)
{
    ct_job *job = ct_alloc(1, sizeof *job);
    job->run = run;
    job->rotation.tag = job->tag;
    return job;
}

char *ct_document_key(const ct_fingerprint *fingerprint, const ct_provider *provider,
                      const ct_site_service *service)
{
    if (!service || ct_matches_by_value(provider))
        return ct_strdup(fingerprint->hex);
    return ct_format("%s@%s", fingerprint->hex, service->name);
}

ct_fingerprint ct_credential_fingerprint(const ct_state *state, const ct_credential *credential)
{
    const ct_login *login = &credential->login;
    CT_SCOPED_SECRET nothing = ct_secret_new("", 0);
    return ct_state_fingerprint(state, credential->provider ? credential->provider->name : NULL,
                                login->id, login->secret ? login->secret : nothing);
}

ct_job *ct_job_from(ct_run *run, const ct_credential *credential)
{
    ct_job *job = ct_job_new(run);
    const ct_login *login = &credential->login;
    job->provider = credential->provider;
    job->service = credential->service;
    job->kind = credential->class.kind;
    job->next = ct_strdup(credential->class.advice);
    job->variables = json_incref(credential->variables);
    job->rotation.facts = job->facts = json_incref(credential->facts);
    job->rotation.extra = job->extra = ct_secret_copy(credential->extra);
    job->rotation.old = (ct_login){ct_strdup(login->id), ct_secret_copy(login->secret)};
    job->fingerprint = ct_credential_fingerprint(run->state, credential);
    job->key = ct_document_key(&job->fingerprint, job->provider, job->service);
    return job;
}

ct_fingerprint ct_job_new_fingerprint(const ct_job *job)
{
    const ct_login *fresh = &job->rotation.fresh;
    return ct_state_fingerprint(job->run->state, job->provider->name, fresh->id, fresh->secret);
}

static void drop_all_notes(ct_job *job)
{
    CT_EACH (ct_job_note, note, &job->notes)
        ct_free(note);
    ct_list_drop(&job->notes);
    ct_free(job->owner);
    job->owner = NULL;
}

void ct_job_clear_verdict(ct_job *job)
{
    ct_free(job->failure);
    ct_free(job->next);
    job->failure = job->next = NULL;
    job->outcome = CT_UNDECIDED;
}

void ct_job_free(ct_job *job)
{
    ct_rotation *rotation = &job->rotation;
    ct_login_drop(&rotation->old);
    ct_login_drop(&rotation->fresh);
    json_t *owned[] = {rotation->journal, rotation->memory, job->variables, job->facts,
                       job->rights,       job->document,    job->carriers,  job->spellings};
    for (size_t i = 0; i < CT_COUNT(owned); i++)
        json_decref(owned[i]);
    drop_all_notes(job);
    ct_job_clear_verdict(job);
    json_decref(job->names);
    json_decref(job->cautions);
    json_decref(job->aliases);
    json_decref(job->work);
    json_decref(job->secret_in);
    ct_secret_drop(&job->extra);
    ct_list_drop(&job->stores);
    ct_free(job->key);
    ct_free(job->new_key);
    ct_free(job->folded_journal);
    ct_free(job->unseen);
    ct_free(job->resource);
    ct_free(job);
}

void ct_job_reset(ct_job *job)
{
    ct_rotation *rotation = &job->rotation;
    ct_login_drop(&rotation->fresh);
    ct_job_unfold_journal(job);
    json_decref(rotation->journal);
    json_decref(rotation->memory);
    rotation->journal = json_object();
    rotation->memory = json_object();
    rotation->liveness = CT_UNKNOWN;
    rotation->is_admin = rotation->narrows = rotation->applied = false;
    rotation->revoke_first = job->run->request->revoke_first && !job->second_try_of;
    ct_random_tag(job->tag, sizeof job->tag);
    job->progress &= CT_FALLEN_BACK | CT_DEFAULT_PROFILE;
    job->undeliverable = job->rehearsed = false;
    job->delivered_at = 0;
    drop_all_notes(job);
    ct_job_reset_work(job);
    ct_job_clear_verdict(job);
    for (size_t i = 0; i < json_array_size(job->cautions); i++)
        ct_rotation_note(rotation, CT_NOTE_WARNING, "%s",
                         json_string_value(json_array_get(job->cautions, i)));
}

void ct_job_set_document(ct_job *job, json_t *document)
{
    json_decref(job->document);
    job->document = document;
    job->rotation.lineage = json_object_get(document, "memory");
}

ct_job *ct_job_likeliest_reading(ct_job *job)
{
    while (job->other_reading_of)
        job = job->other_reading_of;
    return job;
}

bool ct_job_is_in(const ct_job *job, const ct_site_store *store)
{
    CT_EACH (const ct_site_store, each, &job->stores)
        if (each == store)
            return true;
    return false;
}

int64_t ct_job_known(const ct_job *job, const char *field)
{
    return json_integer_value(json_object_get(job->document, field));
}

void ct_rotation_note(ct_rotation *rotation, ct_note kind, const char *format, ...)
{
    ct_job *job = (ct_job *)rotation;
    va_list arguments;
    va_start(arguments, format);
    CT_SCOPED char *text = ct_vformat_scrubbed(format, arguments);
    va_end(arguments);
    if (kind == CT_NOTE_WAY_IN) {
        ct_rotation_leave_open(rotation, CT_WAY_IN, text, "%s", text);
        return;
    }
    if (kind == CT_NOTE_PRINCIPAL) { /* a report can pass off a protected name as a password */
        ct_text owner = {0};
        va_start(arguments, format);
        ct_text_vprintf(&owner, format, arguments);
        va_end(arguments);
        ct_free(job->owner);
        job->owner = ct_text_take(&owner);
    }
    if (kind < CT_NOTE_REACH)
        ct_job_drop_notes(job, kind);
    size_t of_kind = 0;
    CT_EACH (const ct_job_note, note, &job->notes) {
        if (note->kind == kind && strcmp(note->text, text) == 0)
            return;
        of_kind += note->kind == kind;
    }
    if (of_kind > NOTE_LIMIT)
        return;
    const char *kept = of_kind == NOTE_LIMIT ? "and more that are not listed" : text;
    size_t size = strlen(kept) + 1;
    ct_job_note *added = ct_alloc(1, sizeof *added + size);
    added->kind = kind;
    memcpy(added->text, kept, size);
    ct_list_add(&job->notes, added);
}

void ct_job_drop_notes(ct_job *job, ct_note kind)
{
    size_t kept = 0;
    CT_EACH (ct_job_note, note, &job->notes) {
        if (note->kind == kind)
            ct_free(note);
        else
            job->notes.items[kept++] = note;
    }
    job->notes.count = kept;
}

const char *ct_job_note_text(const ct_job *job, ct_note kind)
{
    CT_EACH (const ct_job_note, note, &job->notes)
        if (note->kind == kind)
            return note->text;
    return NULL;
}

json_t *ct_job_notes(const ct_job *job, ct_note kind)
{
    json_t *texts = json_array();
    CT_EACH (const ct_job_note, note, &job->notes)
        if (note->kind == kind)
            json_array_append_new(texts, ct_json_text(note->text));
    return texts;
}

void ct_job_caution(ct_job *job, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    CT_SCOPED char *text = ct_vformat_scrubbed(format, arguments);
    va_end(arguments);
    if (!job->cautions)
        job->cautions = json_array();
    ct_json_add_once(job->cautions, text);
    ct_rotation_note(&job->rotation, CT_NOTE_WARNING, "%s", text);
}

const char *ct_job_name(const ct_job *job)
{
    const char *name = json_string_value(json_array_get(job->variables, 0));
    return name ? name : "NAME";
}

char *ct_shell_word(const char *text)
{
    bool plain = *text != '\0';
    ct_text word = {0};
    for (const char *at = text; *at; at++) {
        plain &= isalnum((unsigned char)*at) || strchr("_-./:@", *at);
        ct_text_add(&word, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
    }
    CT_SCOPED char *escaped = ct_text_take(&word);
    return ct_format(plain ? "%s" : "'%s'", escaped);
}

/* Advice gets pasted, and the name comes from the report. */
char *ct_job_argument(const ct_job *job)
{
    return ct_shell_word(ct_job_name(job));
}

void ct_job_blame(ct_job *job, const ct_error *error)
{
    ct_free(job->failure);
    ct_free(job->next);
    job->failure = ct_strdup(error->message);
    job->next = error->hint[0] ? ct_strdup(error->hint) : NULL;
}

void ct_job_advise(ct_job *job, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *advice = ct_vformat_scrubbed(format, arguments);
    va_end(arguments);
    ct_free(job->next);
    job->next = advice;
}

void ct_job_end(ct_job *job, ct_outcome outcome, const ct_error *why)
{
    job->outcome = outcome;
    if (why)
        ct_job_blame(job, why);
}

void ct_job_refuse(ct_job *job, const char *format, ...)
{
    ct_job_clear_verdict(job);
    va_list arguments;
    va_start(arguments, format);
    job->failure = ct_vformat_scrubbed(format, arguments);
    va_end(arguments);
    job->outcome = CT_OUTCOME_REFUSED;
}

bool ct_job_needs_last_check(const ct_job *job)
{
    if (!ct_job_has(job, CT_DELIVERED) || ct_job_has(job, CT_CHECKED_AGAIN))
        return false;
    CT_EACH (const ct_site_store, store, &job->stores)
        if (ct_site_store_has_hook(store, "check"))
            return true;
    return job->rotation.is_admin || job->stood_in || ct_job_has(job, CT_CHECK_FAILED) ||
           ct_job_note_text(job, CT_NOTE_RELOAD);
}

bool ct_job_is_unfinished(const ct_job *job)
{
    if (!job->claimed && !job->adopted)
        return false;
    if (!job->claimed || job->unsaved)
        return true;
    if (!ct_job_has(job, CT_PLANNED))
        return job->outcome == CT_UNDECIDED;
    return !ct_job_has(job, CT_PROVEN) ||
           (job->rotation.replace && !ct_job_has(job, CT_DELIVERED)) ||
           ct_job_needs_last_check(job) || !ct_job_has(job, CT_REVIEWED);
}
