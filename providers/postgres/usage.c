/* Who still uses the old login, which a schedule then leaves alone. */
#include "lockout.h"
#include "steps.h"

/* How long after the reload a session may be one that is just closing, and how often to look. */
enum { CLOSING_S = 2, POLL_MS = 50 };

/* credturn's own sessions all have the name of this one. The address is hidden from an
 * administrator who lacks pg_read_all_stats, and the state then too. */
static const char sessions_sql[] =
    "SELECT json_build_array(position - 1, format('%s session%s%s%s', count(*),"
    "   CASE WHEN count(*) > 1 THEN 's' END, ' of ' || quote_literal(nullif(application_name, '')),"
    "   ' from ' || coalesce(host(client_addr), CASE client_port WHEN -1 THEN 'the socket' END)))"
    " FROM json_array_elements_text($1::json) WITH ORDINALITY o(oid, position)"
    " JOIN pg_stat_activity ON usesysid = o.oid::oid"
    " WHERE application_name IS DISTINCT FROM current_setting('application_name')"
    " AND coalesce(backend_type, 'walsender') IN ('client backend', 'walsender')"
    " GROUP BY position, application_name, client_addr,"
    "   CASE client_port WHEN -1 THEN 'the socket' END"
    " ORDER BY position, count(*) DESC";

/* Adds a text for each kind of session at the connection's server to `users`, by position. */
static ct_status find_users(pg_connection *connection, const json_t *oids, json_t *users,
                            ct_error *error)
{
    json_auto_t *rows = pg_query(connection, sessions_sql, oids, error);
    for (size_t at = 0; at < json_array_size(rows); at++) {
        json_int_t position;
        const char *text;
        if (json_unpack(json_array_get(rows, at), "[Is]", &position, &text) != 0)
            continue;
        CT_SCOPED char *user = ct_format("%s at %s", text, connection->endpoint->address);
        kit_list_add_once(json_array_get(users, (size_t)position), user);
    }
    return rows ? CT_OK : error->status;
}

static void report_users(ct_rotation *rotation, const json_t *users)
{
    if (json_array_size(users) && ct_now() <= ct_rotation_delivered_at(rotation) + CLOSING_S) {
        ct_fail(&rotation->error, CT_WAIT, "the old login's sessions may be closing");
        rotation->error.delay_ms = POLL_MS;
        return;
    }
    for (size_t at = 0; at < json_array_size(users); at++)
        ct_rotation_note(rotation, CT_NOTE_IN_USE, "%s",
                         json_string_value(json_array_get(users, at)));
}

void pg_in_use(pg_connection *admin, const pg_batch *batch)
{
    json_auto_t *oids = json_array(), *users = json_array();
    for (size_t at = 0; at < batch->count; at++) {
        json_array_append(oids, json_object_get(batch->items[at]->journal, "oid"));
        json_array_append_new(users, json_array());
    }
    ct_error error = {0};
    find_users(admin, oids, users, &error);
    for (size_t at = 0; error.status == CT_OK && at < admin->service->endpoint_count; at++) {
        const pg_endpoint *endpoint = &admin->service->endpoints[at];
        ct_error ignored = {0}; /* the lock-out ends nothing there either, and leaves that open */
        PG_SCOPED_CONNECTION standby =
            pg_is_standby(batch, endpoint) ? pg_standby_take(admin, endpoint, &ignored) : NULL;
        if (standby)
            find_users(standby, oids, users, &error);
    }
    pg_batch_fail(batch, &error);
    for (size_t at = 0; error.status == CT_OK && at < batch->count; at++)
        report_users(batch->items[at], json_array_get(users, at));
}
