/* What is known of each credential: one JSON document for each key. */
#include "internal.h"

static ct_status add_document(void *context, const char *const *columns, ct_error *error)
{
    json_t *document = json_loads(columns[1], JSON_ALLOW_NUL, NULL);
    if (!json_is_object(document)) {
        json_decref(document);
        return ct_fail(error, CT_INVALID, "a credential's document is not JSON");
    }
    json_object_set_new_nocheck(context, columns[0], document);
    return CT_OK;
}

static const char WITH_KEY[] = "SELECT name, document FROM credturn_credentials WHERE name = $1";
static const char FROM_KEY[] = "SELECT name, document FROM credturn_credentials WHERE name >= $1";

typedef struct {
    const char *sql, *key;
    json_t *documents;
} request;

static ct_status load(ct_state *state, void *context, ct_error *error)
{
    const request *wanted = context;
    ct_query query = {wanted->sql, CT_PARAMETERS(wanted->key), add_document, wanted->documents};
    ct_status status = ct_db_query(state->db, query, error);
    return status == CT_INVALID
               ? ct_db_damaged(state->db, "a credential's document is not JSON", error)
               : status;
}

ct_status ct_state_credential(ct_state *state, const char *key, json_t **document, ct_error *error)
{
    json_auto_t *found = json_object();
    if (ct_state_read(state, load, &(request){WITH_KEY, key, found}, error))
        return error->status;
    *document = json_incref(json_object_get(found, key));
    return CT_OK;
}

ct_status ct_state_documents(ct_state *state, const char *first, json_t **documents,
                             ct_error *error)
{
    json_auto_t *found = json_object();
    if (ct_state_read(state, load, &(request){FROM_KEY, first, found}, error))
        return error->status;
    *documents = json_incref(found);
    return CT_OK;
}

ct_status ct_state_credentials(ct_state *state, json_t **documents, ct_error *error)
{
    return ct_state_documents(state, "", documents, error);
}

ct_status ct_credential_merge(ct_state *state, const char *key, json_t *fields, ct_error *error)
{
    json_auto_t *found = json_object();
    if (load(state, &(request){WITH_KEY, key, found}, error))
        return error->status;
    json_auto_t *document =
        json_object_size(found) ? json_incref(json_object_get(found, key)) : json_object();
    const char *name;
    json_t *value;
    json_object_foreach (fields, name, value) {
        if (json_is_null(value))
            json_object_del(document, name);
        else
            json_object_set(document, name, value);
    }
    CT_SCOPED char *text = json_dumps(document, CT_STORED_JSON);
    if (!text)
        ct_out_of_memory();
    return ct_db_run(state->db,
                     "INSERT INTO credturn_credentials VALUES ($1, $2)"
                     " ON CONFLICT (name) DO UPDATE SET document = excluded.document",
                     CT_PARAMETERS(key, text), error);
}
