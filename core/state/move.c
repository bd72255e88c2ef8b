#include "move.h"

#include "folder.h"
#include "internal.h"
#include "trail.h"

#include <string.h>

enum { BATCH_BYTES = 1 << 20 };

/* Rows travel as JSON arrays, many to a statement. */
#define ROWS " FROM json_array_elements($1::json) AS r"
static const struct table {
    const char *name, *select, *insert;
    size_t width;
} tables[] = {
    {"records", "SELECT seq, line FROM credturn_trail",
     "INSERT INTO credturn_trail SELECT (r->>0)::bigint, r->>1" ROWS, 2},
    {"checkpoints", "SELECT seq, line FROM credturn_checkpoints",
     "INSERT INTO credturn_checkpoints SELECT (r->>0)::bigint, r->>1" ROWS, 2},
    {"credentials", "SELECT name, document FROM credturn_credentials",
     "INSERT INTO credturn_credentials SELECT r->>0, r->>1" ROWS, 2},
    {"rotations", "SELECT place, id, resource, run, sealed FROM credturn_rotations",
     "INSERT INTO credturn_rotations SELECT (r->>0)::bigint, r->>1, r->>2, r->>3, r->>4" ROWS, 5},
};

typedef struct {
    ct_state *from, *to;
    ct_link head; /* the source's */
    json_t *summary;
} move;

typedef struct {
    const struct table *table;
    ct_db *to;
    ct_text rows;
    json_int_t count;
} copier;

static ct_status flush(copier *copy, ct_error *error)
{
    if (!copy->rows.size)
        return CT_OK;
    ct_text_putc(&copy->rows, ']');
    copy->rows.size = 0;
    return ct_db_run(copy->to, copy->table->insert, CT_PARAMETERS(copy->rows.data), error);
}

static ct_status copy_row(void *context, const char *const *columns, ct_error *error)
{
    copier *copy = context;
    json_auto_t *row = json_array();
    for (size_t at = 0; at < copy->table->width; at++)
        json_array_append_new(row, ct_json_text(columns[at]));
    ct_text_putc(&copy->rows, copy->rows.size ? ',' : '[');
    ct_text_add_json(&copy->rows, row);
    copy->count++;
    return copy->rows.size >= BATCH_BYTES ? flush(copy, error) : CT_OK;
}

static ct_status copy_table(move *job, const struct table *table, ct_error *error)
{
    copier copy = {.table = table, .to = job->to->db};
    ct_status status =
        ct_db_query(job->from->db, (ct_query){table->select, NULL, copy_row, &copy}, error);
    if (status == CT_OK)
        status = flush(&copy, error);
    ct_text_drop(&copy.rows);
    json_object_set_new(job->summary, table->name, json_integer(copy.count));
    return status;
}

static ct_status fill_target(ct_state *to, void *context, ct_error *error)
{
    move *job = context;
    CT_SCOPED char *origin = NULL;
    CT_SCOPED char *used = NULL;
    if (ct_meta_get(to->db, "origin", &origin, error) ||
        ct_db_value(to->db,
                    "SELECT 1 FROM credturn_trail UNION ALL SELECT 1 FROM credturn_credentials"
                    " UNION ALL SELECT 1 FROM credturn_rotations LIMIT 1",
                    NULL, &used, error))
        return error->status;
    /* An earlier try copied it, and died before it closed the source. */
    if (origin && !strcmp(origin, job->head.hash.hex))
        return CT_OK;
    if (used) {
        ct_fail(error, CT_INVALID, "the state in %s is already in use", to->where);
        return ct_hint(error, "two trails cannot be merged; name an empty database");
    }
    for (size_t at = 0; at < CT_COUNT(tables); at++)
        if (copy_table(job, &tables[at], error))
            return error->status;
    if (ct_meta_set(to->db, "origin", job->head.hash.hex, error))
        return error->status;
    return ct_head_set(to->db, &to->keys, &job->head, error);
}

/* The source's transaction stays open around the target's, so no run can write in between. */
static ct_status hand_over(ct_state *from, void *context, ct_error *error)
{
    move *job = context;
    if (ct_head_to_extend(from, &job->head, error) || ct_rotations_require_idle(from, error) ||
        ct_state_write(job->to, fill_target, job, error) ||
        ct_db_run(from->db, "DELETE FROM credturn_rotations", NULL, error))
        return error->status;
    return ct_meta_set(from->db, "moved", job->to->where, error);
}

static ct_status open_source(const ct_config *config, const char *folder, ct_state **from,
                             ct_error *error)
{
    CT_SCOPED char *directory = ct_strdup(folder);
    ct_config source = {.state_directory = directory, .state_key = config->state_key};
    ct_verdict verdict;
    if (ct_state_open(&source, CT_STATE_WRITE, from, error) ||
        ct_trail_verify(*from, &(ct_trail_check){0}, &verdict, error))
        return error->status;
    return ct_verdict_require(&verdict, error);
}

ct_status ct_state_move(const ct_config *config, const char *folder, json_t **moved,
                        ct_error *error)
{
    if (!config->state_postgres) {
        ct_fail(error, CT_INVALID, "the configuration names no PostgreSQL state to move to");
        return ct_hint(error, "set state: {postgres: {env: NAME}} and state_key first");
    }
    if (!ct_folder_has(folder, CT_DB_FILE)) {
        ct_fail(error, CT_INVALID, "there is no state in %s", folder);
        return ct_hint(error, "name the folder that holds " CT_DB_FILE);
    }
    CT_SCOPED_STATE from = NULL;
    CT_SCOPED_STATE to = NULL;
    if (open_source(config, folder, &from, error) ||
        ct_state_open(config, CT_STATE_WRITE, &to, error))
        return error->status;
    json_auto_t *summary = json_pack("{s:s, s:o, s:o}", "command", "state move", "from",
                                     ct_json_text(folder), "to", ct_json_text(to->where));
    json_auto_t *success = json_pack("{s:i}", "exit", 0);
    if (ct_state_write(from, hand_over, &(move){.from = from, .to = to, .summary = summary},
                       error) ||
        from->db->type->scrub(from->db, error) || ct_state_begin(to, summary, error) ||
        ct_state_end(to, success, NULL, error))
        return error->status;
    *moved = json_incref(summary);
    return CT_OK;
}
