/* Whose a password is, and whether it works. */
#include "probe.h"
#include "roles.h"
#include "selection.h"
#include "steps.h"

#include <string.h>

enum { NAMED_DATABASE_LIMIT = 8 };

static const char databases_sql[] =
    "SELECT json_object_agg(datname, true) FROM pg_database WHERE datallowconn";

#define STRANDED_SESSIONS " FROM pg_stat_activity WHERE usename IS NULL AND usesysid > 0"

/* Lists the databases that the credential was seen with. Only names that the server knows are kept,
 * so a misread password never travels as one. */
static json_t *named_databases(const ct_rotation *rotation, const json_t *existing)
{
    json_t *named = json_array();
    for (size_t at = 0; at < json_array_size(rotation->facts); at++) {
        const char *database = ct_json_string(json_array_get(rotation->facts, at), "database");
        if (!database)
            database = rotation->old.id;
        if (json_object_get(existing, database) && json_array_size(named) < NAMED_DATABASE_LIMIT)
            kit_list_add_once(named, database);
    }
    return named;
}

static bool is_guessed(const ct_rotation *rotation)
{
    for (size_t at = 0; at < json_array_size(rotation->facts); at++)
        if (!kit_flag(json_array_get(rotation->facts, at), "guessed"))
            return false;
    return json_array_size(rotation->facts) && !rotation->lineage;
}

static void note_role(const pg_connection *admin, ct_rotation *rotation, const json_t *role)
{
    const char *name = ct_json_string(role, "name");
    pg_note(rotation, "role", name);
    json_object_set(rotation->journal, "oid", json_object_get(role, "oid"));
    ct_rotation_note(rotation, CT_NOTE_PRINCIPAL, "%s", name);
    ct_rotation_note(rotation, CT_NOTE_OLD_KEY, "%s", name);
    ct_rotation_note(rotation, CT_NOTE_RESOURCE, "%s/%s", admin->endpoint->address, name);
    rotation->is_admin = kit_same(name, ct_json_string(admin->admin, "name"));
    if (kit_flag(role, "connected") && !rotation->is_admin)
        rotation->last_used_at = ct_now();
    json_auto_t *mark = pg_mark_read(role, "login");
    rotation->created_at = kit_integer(mark, "created");
    ct_rotation_expires(rotation, kit_integer(role, "expires"));
}

/* Tries the old password. pg_hba.conf may open only some databases to the role, so each is tried
 * until one answers. */
static pg_answer try_databases(const pg_connection *admin, ct_rotation *rotation,
                               pg_attempt *attempt)
{
    const json_t *databases = json_object_get(rotation->journal, "named");
    for (size_t at = 0;; at++) {
        attempt->database = json_string_value(json_array_get(databases, at));
        pg_answer answer = pg_probe(admin, attempt);
        if (answer.verdict != PG_DISALLOWED || answer.fault.used_password || !attempt->database)
            return answer;
    }
}

/* Tries the old password at each alias. A pooler with a list of its own can accept a password that
 * the server does not. */
static ct_status check_aliases(const pg_connection *admin, ct_rotation *rotation,
                               pg_attempt attempt)
{
    const ct_service *service = admin->service;
    for (size_t at = 0; at < service->endpoint_count; at++) {
        attempt.endpoint = &service->endpoints[at];
        attempt.ask = true;
        if (attempt.endpoint->kind != PG_ALIAS || !pg_uses(rotation, attempt.endpoint) ||
            pg_probe(admin, &attempt).verdict != PG_ENTERED)
            continue;
        rotation->liveness = CT_LIVE;
        ct_fail(&rotation->error, CT_MANUAL, "%s accepts this password, but the server does not",
                attempt.endpoint->address);
        return ct_hint(&rotation->error, "change it in that pooler's own user list (PgBouncer's "
                                         "auth_file), and restart the pooler");
    }
    return CT_OK;
}

/* Fails if a dropped role has a session. DROP ROLE ends none, and leaves nothing to tell whose one
 * it was. */
static ct_status check_stranded(pg_connection *admin, ct_rotation *rotation)
{
    json_auto_t *rows =
        pg_query(admin, "SELECT to_json(count(*))" STRANDED_SESSIONS, NULL, &rotation->error);
    if (!json_integer_value(json_array_get(rows, 0)))
        return rotation->error.status;
    ct_fail(&rotation->error, CT_MANUAL,
            "role \"%s\" is gone, but a dropped role still has a session open", rotation->old.id);
    return ct_hint(&rotation->error,
                   "to end it, run: SELECT pg_terminate_backend(pid)" STRANDED_SESSIONS);
}

/* Accepts a role's absence only if credturn retired it. Any other name may have been misread, and
 * the password may work under the right one. */
static ct_status check_absence(pg_connection *admin, ct_rotation *rotation)
{
    bool retired = kit_same(ct_json_string(rotation->lineage, "retired"), rotation->old.id);
    if (retired && !kit_flag(rotation->lineage, "reopened"))
        return CT_OK;
    if (check_stranded(admin, rotation) != CT_OK || retired)
        return rotation->error.status;
    /* A schedule passes over what is manual, yet this login cannot work. */
    ct_fail(&rotation->error, rotation->scheduled ? CT_REFUSED : CT_MANUAL,
            "PostgreSQL at %s has no role \"%s\", so the password may work under another name",
            admin->endpoint->address, rotation->old.id);
    if (rotation->scheduled) {
        rotation->liveness = CT_REJECTED;
        return ct_hint(&rotation->error,
                       "put a login that works into the store, or correct its user name");
    }
    return ct_hint(&rotation->error, "run this again with the login's real user name beside the "
                                     "password, or make sure that its role was dropped");
}

/* Fails for a refused login whose socket folder was only taken for this server's. It may be another
 * server's, and work there. */
static ct_status check_folder(const pg_connection *admin, ct_rotation *rotation)
{
    const char *folder = pg_unlisted_folder(admin->service, rotation->facts);
    if (!folder || rotation->lineage)
        return CT_OK;
    ct_fail(&rotation->error, CT_REFUSED, "%s refuses this login, but %s may be another server",
            admin->endpoint->address, folder);
    return ct_hint(&rotation->error, "configure that server, or list the folder under aliases");
}

/* Finds out whether the old login is live. False if the server gave no answer at all. */
static bool judge(pg_connection *admin, ct_rotation *rotation, const json_t *role)
{
    pg_attempt attempt = {admin->endpoint, &rotation->old, NULL, rotation->facts, false};
    pg_answer answer = try_databases(admin, rotation, &attempt);
    /* NOLOGIN is checked after the password. LDAP and PAM refuse one with the same SQLSTATE. */
    bool locked = answer.verdict == PG_DISALLOWED && answer.fault.used_password && role &&
                  !kit_flag(role, "login");
    if (answer.verdict == PG_REFUSED) {
        if (check_folder(admin, rotation) == CT_OK &&
            check_aliases(admin, rotation, attempt) == CT_OK &&
            (role || check_absence(admin, rotation) == CT_OK))
            rotation->liveness = role ? CT_REJECTED : CT_GONE;
    } else if (role && (answer.verdict == PG_ENTERED || answer.verdict == PG_BARRED || locked)) {
        rotation->liveness = CT_LIVE;
    } else if (answer.verdict == PG_ENTERED || answer.verdict == PG_BARRED) {
        ct_fail(&rotation->error, CT_MANUAL, "the login works, but its role cannot be found");
        ct_hint(&rotation->error, "change its password by hand, and end its sessions");
    } else {
        pg_probe_fail(&attempt, &answer, &rotation->error);
        if (answer.verdict == PG_TRUSTED)
            rotation->error.status = CT_REFUSED;
    }
    pg_note(rotation, "database", attempt.database);
    json_object_set_new(rotation->journal, "entered", json_boolean(answer.verdict == PG_ENTERED));
    return !pg_is_silence(&answer);
}

static bool has_user(ct_rotation *rotation)
{
    if (rotation->old.id && *rotation->old.id && rotation->old.secret &&
        ct_secret_size(rotation->old.secret))
        return true;
    ct_fail(&rotation->error, CT_MANUAL, "this PostgreSQL login lacks its %s",
            rotation->old.id && *rotation->old.id ? "password" : "user name");
    ct_hint(&rotation->error,
            "add it to the report, as PGUSER beside PGPASSWORD, and run this again");
    return false;
}

void pg_identify(pg_connection *admin, const pg_batch *batch)
{
    ct_error error = {0};
    json_auto_t *existing = pg_query(admin, databases_sql, NULL, &error);
    pg_batch_fail(batch, &error);
    for (size_t at = 0; existing && at < batch->count; at++)
        if (has_user(batch->items[at]))
            pg_note(batch->items[at], "role", batch->items[at]->old.id);
    json_auto_t *roles = existing ? pg_batch_roles(admin, batch, "role", PG_BRIEF) : NULL;

    for (size_t at = 0; at < batch->count; at++) {
        ct_rotation *rotation = batch->items[at];
        const json_t *role = pg_role_at(roles, batch, at);
        if (rotation->error.status != CT_OK)
            continue;
        if (!role && is_guessed(rotation)) {
            ct_fail(&rotation->error, CT_FOREIGN, "PostgreSQL at %s has no role \"%s\"",
                    admin->endpoint->address, rotation->old.id);
            continue;
        }
        ct_rotation_note(rotation, CT_NOTE_ADMIN, "%s", ct_json_string(admin->admin, "name"));
        if (role)
            note_role(admin, rotation, role);
        else
            ct_rotation_note(rotation, CT_NOTE_PRINCIPAL, "%s", rotation->old.id);
        json_object_set_new(rotation->journal, "named",
                            named_databases(rotation, json_array_get(existing, 0)));
        if (!judge(admin, rotation, role))
            pg_batch_postpone(batch, at, admin->endpoint);
    }
}

void pg_recheck(pg_connection *admin, const pg_batch *batch)
{
    json_auto_t *names = json_array();
    for (size_t at = 0; at < batch->count; at++) {
        const char *role = ct_json_string(batch->items[at]->lineage, "retired");
        json_array_append_new(names, ct_json_text(role ? role : batch->items[at]->old.id));
    }
    ct_error error = {0};
    json_auto_t *roles = pg_roles_find(admin, names, PG_BRIEF, &error);
    pg_batch_fail(batch, &error);
    for (size_t at = 0; roles && at < batch->count; at++) {
        ct_rotation *rotation = batch->items[at];
        const json_t *role = pg_role_at(roles, batch, at);
        if (!role)
            rotation->liveness = json_is_null(json_array_get(names, at)) ? CT_UNKNOWN : CT_GONE;
        else if (!kit_flag(role, "login"))
            rotation->liveness = CT_REJECTED;
        else /* The old password is not kept, so a name that stayed in use says nothing of it. */
            rotation->liveness = kit_flag(rotation->lineage, "reopened") ? CT_UNKNOWN : CT_LIVE;
    }
}
