/* Running transactions on an open state, and its table of named values. */
#include "internal.h"

ct_status ct_meta_get(ct_db *db, const char *name, char **value, ct_error *error)
{
    return ct_db_value(db, "SELECT value FROM credturn_meta WHERE name = $1", CT_PARAMETERS(name),
                       value, error);
}

ct_status ct_meta_set(ct_db *db, const char *name, const char *value, ct_error *error)
{
    return ct_db_run(db,
                     "INSERT INTO credturn_meta VALUES ($1, $2)"
                     " ON CONFLICT (name) DO UPDATE SET value = excluded.value",
                     CT_PARAMETERS(name, value), error);
}

static ct_status transact(ct_state *state, bool writes, ct_transaction *work, void *context,
                          ct_error *error)
{
    pthread_mutex_lock(&state->db_lock);
    ct_status status = state->db->type->begin(state->db, writes, error);
    if (status == CT_OK)
        status = ct_db_finish(state->db, work(state, context, error), error);
    pthread_mutex_unlock(&state->db_lock);
    return status;
}

ct_status ct_state_read(ct_state *state, ct_transaction *work, void *context, ct_error *error)
{
    return state->db ? transact(state, false, work, context, error) : CT_OK;
}

ct_status ct_state_write(ct_state *state, ct_transaction *work, void *context, ct_error *error)
{
    if (state->mode != CT_STATE_WRITE)
        return ct_fail(error, CT_FAILED, "the state in %s is open for reading", state->where);
    return transact(state, true, work, context, error);
}
