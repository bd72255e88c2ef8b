/* A store holds a credential that credturn retired, as when yesterday's file is deployed again. The
 * replacement that was overwritten is then still live, and in no store. */
#include "core/plan/lineage.h"
#include "core/job/work.h"

#include <stdio.h>
#include <string.h>

enum { LONGEST_LINEAGE = 100000 };

json_t *ct_job_descendant(const ct_job *job, char **key)
{
    json_t *document = json_incref(job->document);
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

void ct_job_follow_lineage(ct_job *job)
{
    CT_SCOPED char *key = NULL;
    json_auto_t *latest = job->stored && job->service ? ct_job_descendant(job, &key) : NULL;
    const ct_store_handle *holder = latest ? store_with(job->run, key) : NULL;
    const char *made = ct_json_string(latest, "key_id");
    if (!latest || job->rival)
        return;
    if (holder && !ct_matches_by_value(job->provider)) {
        ct_job_refuse(job, "it was replaced, and %s holds its replacement", holder->info.name);
        ct_job_set_hint(job, "copy that to wherever this one stands");
    } else if (!holder && ct_json_string(latest, "id") && !ct_matches_by_value(job->provider)) {
        aim_at(job, key, latest);
    } else if (!holder) {
        made = made ? made : ct_json_string(latest, "id");
        ct_job_keep_open(
            job, key,
            "its earlier replacement%s%s is in no store, and may still work: end it at %s",
            made ? " " : "", made ? made : "", job->service->name);
    }
}
