#include "indexes.h"

#include "internal.h"

#define ON_DOCUMENTS(name) "CREATE INDEX IF NOT EXISTS credturn_" name " ON credturn_credentials "
#define RETIRED(find)                                                                              \
    ON_DOCUMENTS("retired") "(" CT_SQL_RETIRED_AT(find) ") WHERE " CT_SQL_IS_RETIRED
#define ORIGINALS(find)                                                                            \
    ON_DOCUMENTS("originals") "(" CT_SQL_RETIRED_AT(find) ") WHERE " CT_SQL_IS_ORIGINAL
#define TIMES(find)                                                                                \
    "CREATE INDEX IF NOT EXISTS credturn_times ON credturn_trail (" CT_SQL_TIME(find) ")"

ct_status ct_indexes_add(ct_db *db, ct_error *error)
{
    const char *const statements[] = {
        ON_DOCUMENTS("open") "(name) WHERE " CT_SQL_HAS("open"),
        ON_DOCUMENTS("acked") "(name) WHERE " CT_SQL_HAS("acked_at"),
        CT_SQL_FOR(db, RETIRED),
        CT_SQL_FOR(db, ORIGINALS),
        CT_SQL_FOR(db, TIMES),
    };
    for (size_t at = 0; at < CT_COUNT(statements); at++)
        if (ct_db_run(db, statements[at], NULL, error))
            return error->status;
    return ct_meta_set(db, "indexes", "1", error);
}

static ct_status read_mark(ct_state *state, void *mark, ct_error *error)
{
    return ct_meta_get(state->db, "indexes", (char **)mark, error);
}

static ct_status add_if_idle(ct_state *state, void *context, ct_error *error)
{
    (void)context;
    return ct_rotations_require_idle(state, error) ? error->status
                                                   : ct_indexes_add(state->db, error);
}

void ct_indexes_catch_up(ct_state *state)
{
    CT_SCOPED char *mark = NULL;
    ct_error error;
    if (ct_state_read(state, read_mark, (void *)&mark, &error) ||
        (!mark && ct_state_write(state, add_if_idle, NULL, &error)))
        ct_debug("state: a later run will add its indexes: %s", error.message);
}
