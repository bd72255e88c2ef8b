#include "db.h"

#include <inttypes.h>
#include <stdio.h>

void ct_db_close(ct_db **slot)
{
    if (*slot) {
        ct_free((*slot)->where);
        (*slot)->type->close(*slot);
    }
    *slot = NULL;
}

ct_status ct_db_query(ct_db *db, ct_query query, ct_error *error)
{
    return db->type->query(db, &query, error);
}

ct_status ct_db_run(ct_db *db, const char *sql, const char *const *parameters, ct_error *error)
{
    return ct_db_query(db, (ct_query){.sql = sql, .parameters = parameters}, error);
}

static ct_status keep_value(void *context, const char *const *columns, ct_error *error)
{
    (void)error;
    char **value = context;
    ct_free(*value);
    *value = ct_strdup(columns[0]);
    return CT_OK;
}

ct_status ct_db_value(ct_db *db, const char *sql, const char *const *parameters, char **value,
                      ct_error *error)
{
    *value = NULL;
    return ct_db_query(db, (ct_query){sql, parameters, keep_value, (void *)value}, error);
}

ct_status ct_db_finish(ct_db *db, ct_status status, ct_error *error)
{
    if (status == CT_OK)
        status = db->type->commit(db, error);
    if (status != CT_OK)
        db->type->rollback(db);
    return status;
}

ct_status ct_db_damaged(const ct_db *db, const char *sign, ct_error *error)
{
    ct_fail(error, CT_FAILED, "the state in %s is damaged: %s", db->where, sign);
    return ct_hint(error, "keep it as evidence and restore a backup. To rotate now, name a new "
                          "folder with --state; that will not know of unfinished rotations");
}

ct_db_number ct_db_number_of(int64_t value)
{
    ct_db_number number;
    (void)snprintf(number.text, sizeof number.text, "%" PRId64, value);
    return number;
}
