/* What is known of each credential: one JSON document for each key. */
#include "indexes.h"
#include "internal.h"
#include "work.h"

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

#define DOCUMENTS "SELECT name, document FROM credturn_credentials WHERE "
static const char WITH_KEY[] = DOCUMENTS "name = $1";

static ct_status load(ct_state *state, void *query, ct_error *error)
{
    ct_status status = ct_db_query(state->db, *(const ct_query *)query, error);
    return status == CT_INVALID
               ? ct_db_damaged(state->db, "a credential's document is not JSON", error)
               : status;
}

/* Adds the query's documents to an object, which it makes if need be. */
static ct_status select_into(json_t **documents, ct_state *state, const char *sql,
                             const char *const *parameters, ct_error *error)
{
    if (!*documents)
        *documents = json_object();
    return ct_state_read(state, load, &(ct_query){sql, parameters, add_document, *documents},
                         error);
}

ct_status ct_state_credential(ct_state *state, const char *key, json_t **document, ct_error *error)
{
    json_auto_t *found = NULL;
    if (select_into(&found, state, WITH_KEY, CT_PARAMETERS(key), error))
        return error->status;
    *document = json_incref(json_object_get(found, key));
    return CT_OK;
}

ct_status ct_state_documents_under(ct_state *state, const char *prefix, json_t **documents,
                                   ct_error *error)
{
    CT_SCOPED char *end = ct_format("%szzzzzzzz", prefix); /* after them in any collation */
    return select_into(documents, state, DOCUMENTS "name >= $1 AND name < $2",
                       CT_PARAMETERS(prefix, end), error);
}

ct_status ct_state_open_documents(ct_state *state, json_t **documents, ct_error *error)
{
    return select_into(documents, state, DOCUMENTS CT_SQL_HAS("open") " ORDER BY name", NULL,
                       error);
}

static ct_status load_work(ct_state *state, void *documents, ct_error *error)
{
#define WORK_WITH(member) DOCUMENTS CT_SQL_HAS(member) " AND name >= 'w' ORDER BY name"
    if (load(state, &(ct_query){WORK_WITH("open"), NULL, add_document, documents}, error) ||
        load(state, &(ct_query){WORK_WITH("acked_at"), NULL, add_document, documents}, error))
        return error->status;
    const char *key;
    const json_t *unused;
    json_object_foreach (state->own_work, key, unused)
        if (!json_object_get(documents, key) &&
            load(state, &(ct_query){WITH_KEY, CT_PARAMETERS(key), add_document, documents}, error))
            return error->status;
    return CT_OK;
}

ct_status ct_state_work(ct_state *state, json_t **documents, ct_error *error)
{
    json_auto_t *found = json_object();
    if (ct_state_read(state, load_work, found, error))
        return error->status;
    *documents = json_incref(found);
    return CT_OK;
}

ct_status ct_state_retired(ct_state *state, int64_t since, int64_t most, json_t **documents,
                           ct_error *error)
{
#define LATEST(find) " ORDER BY " CT_SQL_RETIRED_AT(find) " DESC LIMIT $1"
#define RECENT(find)                                                                               \
    DOCUMENTS CT_SQL_IS_RETIRED " AND " CT_SQL_RETIRED_AT(find) " >= $2" LATEST(find)
#define ORIGINALS(find) DOCUMENTS CT_SQL_IS_ORIGINAL LATEST(find)
    if (!state->db)
        return CT_OK;
    ct_db_number from = ct_db_number_of(since), limit = ct_db_number_of(most);
    if (select_into(documents, state, CT_SQL_FOR(state->db, RECENT),
                    CT_PARAMETERS(limit.text, from.text), error))
        return error->status;
    return select_into(documents, state, CT_SQL_FOR(state->db, ORIGINALS),
                       CT_PARAMETERS(limit.text), error);
}

ct_status ct_state_each_document(ct_state *state, const char *member, ct_document_visit *visit,
                                 void *context, ct_error *error)
{
    CT_SCOPED char *pattern = ct_format("%%\"%s\":%%", member);
    CT_SCOPED char *after = ct_strdup("");
    for (;;) {
        json_auto_t *page = NULL;
        if (select_into(&page, state,
                        DOCUMENTS "name > $1 AND document LIKE $2 ORDER BY name LIMIT 200",
                        CT_PARAMETERS(after, pattern), error))
            return error->status;
        const char *key, *last = NULL;
        json_t *document;
        json_object_foreach (page, key, document)
            visit(context, last = key, document);
        if (!last)
            return CT_OK;
        ct_free(after);
        after = ct_strdup(last);
    }
}

ct_status ct_credential_merge(ct_state *state, const char *key, json_t *fields, ct_error *error)
{
    json_auto_t *found = json_object();
    if (load(state, &(ct_query){WITH_KEY, CT_PARAMETERS(key), add_document, found}, error))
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
    if (ct_is_work_key(key))
        json_object_set_new(state->own_work, key, json_true());
    CT_SCOPED char *text = json_dumps(document, CT_STORED_JSON);
    if (!text)
        ct_out_of_memory();
    return ct_db_run(state->db,
                     "INSERT INTO credturn_credentials VALUES ($1, $2)"
                     " ON CONFLICT (name) DO UPDATE SET document = excluded.document",
                     CT_PARAMETERS(key, text), error);
}
