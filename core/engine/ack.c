/* `ack`: a person's word that a step was done by hand. */
#include "core/engine/run.h"

#include <string.h>

typedef struct {
    const char *name, *note;
    ct_state *state;
    json_t *documents, *closed, *warnings;
} acknowledgement;

static void add_closed(acknowledgement *ack, const json_t *variables, const char *fingerprint,
                       const char *kind)
{
    json_array_append_new(ack->closed,
                          json_pack("{s:O,s:s?,s:s,s:o}", "variables", variables, "fingerprint",
                                    fingerprint, "kind", kind, "note", ct_json_text(ack->note)));
}

static bool is_named_work(const acknowledgement *ack, const json_t *document)
{
    return json_object_get(document, "open") &&
           ct_json_has(json_object_get(document, "variables"), ack->name);
}

static void find_open_work(acknowledgement *ack)
{
    const char *key;
    json_t *document;
    json_object_foreach (ack->documents, key, document) {
        if (!is_named_work(ack, document))
            continue;
        add_closed(ack, json_object_get(document, "variables"),
                   ct_json_string(document, "fingerprint"),
                   ct_json_string(json_object_get(document, "open"), "kind"));
    }
}

static void warn(acknowledgement *ack, char *text)
{
    json_array_append_new(ack->warnings, ct_json_text(text));
    ct_free(text);
}

/* Warns of an exposed value that is still there. With no open work, a secret that only a person
 * can rotate is recorded as rotated by hand; that closes nothing, so a later leak of it counts. */
static void look_in_store(acknowledgement *ack, const ct_site *site, ct_site_store *store)
{
    if (ct_site_store_read(store, 0) != CT_OK) {
        warn(ack, ct_format("cannot tell whether %s still holds the exposed value: %s",
                            store->info.name, store->error.message));
        return;
    }
    CT_SCOPED_SURVEY survey = ct_survey_new(site, store->snapshot.variables, NULL);
    CT_SCOPED_DISCOVERY found = {0};
    ct_discover(&(ct_list){(void *[]){survey}, 1, 1}, &(ct_list){0}, &found);
    CT_EACH (const ct_credential, credential, &found.credentials) {
        ct_fingerprint fingerprint = ct_credential_fingerprint(ack->state, credential);
        CT_SCOPED char *key =
            ct_document_key(&fingerprint, credential->provider, credential->service);
        if (is_named_work(ack, json_object_get(ack->documents, key)))
            warn(ack, ct_format("%s still holds the exposed value, in %s", store->info.name,
                                json_string_value(json_array_get(credential->variables, 0))));
        else if (!json_array_size(ack->closed) && !credential->service &&
                 ct_json_has(credential->variables, ack->name))
            add_closed(ack, credential->variables, fingerprint.hex, "routine");
    }
}

static ct_status commit(acknowledgement *ack, ct_error *error)
{
    json_auto_t *details =
        json_pack("{s:s,s:o}", "command", "ack", "reason", ct_json_text(ack->note));
    json_auto_t *summary = json_pack("{s:i}", "exit", 0);
    if (ct_state_begin(ack->state, details, error) != CT_OK)
        return error->status;
    ct_changes *changes = ct_changes_new();
    const char *key;
    json_t *document;
    json_object_foreach (ack->documents, key, document)
        if (is_named_work(ack, document))
            ct_changes_merge_credential(
                changes, key, json_pack("{s:n,s:I}", "open", "acked_at", (json_int_t)ct_now()));
    for (size_t i = 0; i < json_array_size(ack->closed); i++)
        ct_changes_record(changes, "ack", json_deep_copy(json_array_get(ack->closed, i)));
    if (ct_state_commit(ack->state, changes, error) != CT_OK)
        return error->status;
    return ct_state_end(ack->state, summary, NULL, error);
}

ct_status ct_acknowledge(const ct_config *config, const char *name, const char *note,
                         json_t **result, ct_error *error)
{
    CT_SCOPED_STATE state = NULL;
    json_auto_t *documents = NULL;
    if (ct_state_open(config, CT_STATE_WRITE, &state, error) != CT_OK ||
        ct_state_credentials(state, &documents, error) != CT_OK)
        return error->status;
    json_auto_t *closed = json_array();
    json_auto_t *warnings = json_array();
    acknowledgement ack = {name, note, state, documents, closed, warnings};
    find_open_work(&ack);
    CT_SCOPED_SITE site = {0};
    ct_site_open(&site, config);
    CT_EACH (ct_site_store, store, &site.stores)
        look_in_store(&ack, &site, store);
    if (!json_array_size(closed)) {
        ct_fail(error, CT_INVALID, "no open work has that variable name");
        return ct_hint(error, "`credturn status` lists what is open");
    }
    if (commit(&ack, error) != CT_OK)
        return error->status;
    *result = json_pack("{s:i,s:s,s:s,s:i,s:O,s:O}", "schema", 1, "run", ct_state_run(state),
                        "command", "ack", "exit", 0, "closed", closed, "warnings", warnings);
    return CT_OK;
}
