/* A store holds a credential that credturn retired, as when yesterday's file is deployed again. The
 * replacement that was overwritten is then still live, and in no store. */
#include "core/plan/lineage.h"
#include "core/job/work.h"

#include <stdio.h>
#include <string.h>

enum { LONGEST_LINEAGE = 100000, RETIRED_SEARCHED = 1000 };

static json_t *descendant_of(const ct_job *job, json_t *ancestor, char **key)
{
    json_t *document = json_incref(ancestor);
    *key = NULL;
    for (size_t i = 0; i < LONGEST_LINEAGE && json_object_get(document, "retired_at"); i++) {
        ct_free(*key);
        *key = ct_strdup(ct_json_string(document, "replaced_by"));
        json_decref(document);
        document = NULL;
        if (*key)
            ct_state_credential(job->run->state, *key, &document, &(ct_error){0});
    }
    if (*key && document && !json_object_get(document, "retired_at"))
        return document;
    json_decref(document);
    return NULL;
}

json_t *ct_job_descendant(const ct_job *job, char **key)
{
    return descendant_of(job, job->document, key);
}

static const ct_store_handle *store_with(ct_run *run, const char *key)
{
    CT_EACH (const ct_store_handle, store, &run->backends.stores) {
        json_auto_t *held = ct_store_credentials(run->state, &run->backends, store);
        if (json_object_get(held, key))
            return store;
    }
    return NULL;
}

/* The job then ends the descendant, whose password nobody has, and replaces what is stored. */
static void aim_at(ct_job *job, const char *key, json_t *document)
{
    CT_EACH (const ct_store_handle, store, &job->stores)
        ct_job_set_stand_in(job, store, &job->rotation.old);
    ct_free(job->rotation.old.id);
    job->rotation.old.id = ct_strdup(ct_json_string(document, "id"));
    ct_free(job->key);
    job->key = ct_strdup(key);
    (void)snprintf(job->fingerprint.hex, sizeof job->fingerprint.hex, "%s",
                   ct_json_string(document, "fingerprint"));
    ct_job_set_document(job, json_incref(document));
}

static void leave_open(ct_job *job, const char *key, const json_t *document)
{
    const char *made = ct_json_string(document, "key_id");
    made = made ? made : ct_json_string(document, "id");
    ct_job_keep_open(job, key,
                     "its earlier replacement%s%s is in no store, and may still work: end it at %s",
                     made ? " " : "", made ? made : "", job->service->name);
}

/* The file may be older than any password that credturn has seen of this login. */
static void follow_namesakes(ct_job *job)
{
    json_auto_t *retired = NULL;
    const char *id = job->rotation.old.id, *name;
    json_t *document;
    if (!id || ct_matches_by_value(job->provider) || ct_job_known(job, "retired_at"))
        return;
    ct_state_retired(job->run->state, 0, RETIRED_SEARCHED, &retired, &(ct_error){0});
    json_object_foreach (retired, name, document) {
        const char *its_id = ct_json_string(document, "id");
        const char *service = ct_json_string(document, "service");
        if (!its_id || !service || strcmp(its_id, id) != 0 ||
            strcmp(service, job->service->name) != 0)
            continue;
        CT_SCOPED char *key = NULL;
        json_auto_t *latest = descendant_of(job, document, &key);
        const char *latest_id = ct_json_string(latest, "id");
        if (latest_id && strcmp(latest_id, id) != 0 && !store_with(job->run, key))
            leave_open(job, key, latest);
    }
}

void ct_job_follow_lineage(ct_job *job)
{
    if (!job->stored || !job->service)
        return;
    follow_namesakes(job);
    CT_SCOPED char *key = NULL;
    json_auto_t *latest = ct_job_descendant(job, &key);
    const ct_store_handle *holder = latest ? store_with(job->run, key) : NULL;
    if (!latest || job->rival)
        return;
    if (holder && !ct_matches_by_value(job->provider)) {
        ct_job_refuse(job, "it was replaced, and %s holds its replacement", holder->info.name);
        ct_job_set_hint(job, "copy that to wherever this one stands");
    } else if (!holder && ct_json_string(latest, "id") && !ct_matches_by_value(job->provider)) {
        aim_at(job, key, latest);
    } else if (!holder) {
        leave_open(job, key, latest);
    }
}
