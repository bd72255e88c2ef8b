#include "core/status/ack.h"
#include "core/job/work.h"
#include "core/state/work.h"

#include <string.h>

typedef struct {
    const char *name, *note;
    ct_state *state;
    json_t *documents; /* those that are open */
    json_t *closed;    /* from the key of each document that is closed to its record */
    json_t *routine, *warnings;
} acknowledgement;

static json_t *record_of(const acknowledgement *ack, const json_t *about, const char *kind)
{
    return json_pack("{s:O,s:s?,s:s,s:o}", "variables", json_object_get(about, "variables"),
                     "fingerprint", ct_json_string(about, "fingerprint"), "kind", kind, "note",
                     ct_json_text(ack->note));
}

static void close_if_open(acknowledgement *ack, const char *key)
{
    const json_t *document = json_object_get(ack->documents, key);
    const json_t *open = json_object_get(document, "open");
    if (!open)
        return;
    json_t *record = record_of(
        ack, document, ct_work_is(open, CT_WORK_WAY_IN) ? "review" : ct_json_string(open, "kind"));
    if (ct_is_work_key(key)) {
        json_object_set_new(record, "work", json_string(key));
        json_object_set(record, "text", json_object_get(open, "detail"));
    }
    json_object_set_new(ack->closed, key, record);
}

static void close_if_named(void *context, const char *key, json_t *document)
{
    acknowledgement *ack = context;
    if (!ct_json_has(json_object_get(document, "variables"), ack->name))
        return;
    close_if_open(ack, key);
    const json_t *linked = json_object_get(document, "work");
    for (size_t i = 0; i < json_array_size(linked); i++)
        close_if_open(ack, json_string_value(json_array_get(linked, i)));
}

static ct_status find_open_work(acknowledgement *ack, ct_error *error)
{
    const char *key;
    json_t *document;
    json_object_foreach (ack->documents, key, document)
        close_if_named(ack, key, document);
    /* Work that several credentials share answers to the name of each. */
    return json_object_size(ack->closed) < json_object_size(ack->documents)
               ? ct_state_each_document(ack->state, "work", close_if_named, ack, error)
               : CT_OK;
}

static void warn(acknowledgement *ack, char *text)
{
    json_array_append_new(ack->warnings, ct_json_text(text));
    ct_free(text);
}

static void note_still_held(acknowledgement *ack, json_t *record, const ct_store_handle *store,
                            const json_t *credential)
{
    warn(ack,
         ct_format("%s still holds the exposed value, in %s", store->info.name,
                   json_string_value(json_array_get(json_object_get(credential, "variables"), 0))));
    if (!json_object_get(record, "still_in"))
        json_object_set_new(record, "still_in", json_array());
    json_array_append_new(json_object_get(record, "still_in"), ct_json_text(store->info.name));
}

/* Warns of an exposed value that is still there. With no open work, a secret that only a person
 * can rotate is recorded as rotated by hand; that closes nothing, so a later leak of it counts. */
static void look_in_store(acknowledgement *ack, const ct_backends *backends, ct_store_handle *store)
{
    if (ct_store_read(store, 0) != CT_OK) {
        warn(ack, ct_format("cannot tell whether %s still holds the exposed value: %s",
                            store->info.name, store->error.message));
        return;
    }
    json_auto_t *held = ct_store_credentials(ack->state, backends, store);
    const char *key;
    json_t *credential;
    json_object_foreach (held, key, credential) {
        if (json_object_get(ack->closed, key))
            note_still_held(ack, json_object_get(ack->closed, key), store, credential);
        else if (!json_object_size(ack->closed) && !json_array_size(ack->routine) &&
                 !json_is_true(json_object_get(credential, "served")) &&
                 ct_json_has(json_object_get(credential, "variables"), ack->name))
            json_array_append_new(ack->routine, record_of(ack, credential, "routine"));
    }
}

static ct_status commit(acknowledgement *ack, const json_t *records, ct_error *error)
{
    json_auto_t *details =
        json_pack("{s:s,s:o}", "command", "ack", "reason", ct_json_text(ack->note));
    json_auto_t *summary = json_pack("{s:i}", "exit", 0);
    if (ct_state_begin(ack->state, details, error) != CT_OK)
        return error->status;
    ct_changes *changes = ct_changes_new();
    const char *key;
    json_t *record;
    json_object_foreach (ack->closed, key, record)
        ct_changes_merge_credential(
            changes, key, json_pack("{s:n,s:I}", "open", "acked_at", (json_int_t)ct_now()));
    for (size_t i = 0; i < json_array_size(records); i++)
        ct_changes_record(changes, "ack", json_deep_copy(json_array_get(records, i)));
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
        ct_state_open_documents(state, &documents, error) != CT_OK)
        return error->status;
    json_auto_t *closed = json_object();
    json_auto_t *records = json_array();
    json_auto_t *warnings = json_array();
    acknowledgement ack = {name, note, state, documents, closed, records, warnings};
    if (find_open_work(&ack, error) != CT_OK)
        return error->status;
    CT_SCOPED_BACKENDS backends = {0};
    ct_backends_open(&backends, config);
    CT_EACH (ct_store_handle, store, &backends.stores)
        look_in_store(&ack, &backends, store);
    const char *key;
    json_t *record;
    json_object_foreach (closed, key, record)
        json_array_append(records, record);
    if (!json_array_size(records)) {
        ct_fail(error, CT_INVALID, "no open work has that variable name");
        return ct_hint(error, "`credturn status` lists what is open");
    }
    if (commit(&ack, records, error) != CT_OK)
        return error->status;
    *result = json_pack("{s:i,s:s,s:s,s:i,s:O,s:O}", "schema", 1, "run", ct_state_run(state),
                        "command", "ack", "exit", 0, "closed", records, "warnings", warnings);
    return CT_OK;
}
