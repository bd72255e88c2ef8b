#include "itself.h"

#include "lockout.h"
#include "password.h"
#include "probe.h"
#include "profile.h"

#include <string.h>

enum { PASSWORD_LENGTH = 40, ROUNDS = 10 };

/* Each service is known by a role that it makes. */
static const char reset_sql[] =
    "SELECT to_json(way) FROM pg_roles JOIN (VALUES"
    " ('supabase_admin', 'in Supabase''s dashboard, or with"
    " PATCH /v1/projects/REF/database/password'),"
    " ('neon_superuser', 'in Neon''s console, under Roles'),"
    " ('rds_superuser', 'with aws rds modify-db-instance (or modify-db-cluster)"
    " --master-user-password'),"
    " ('cloudsqlsuperuser', 'with gcloud sql users set-password'),"
    " ('azure_pg_admin', 'with az postgres flexible-server update --admin-password'),"
    " ('heroku_admin', 'with heroku pg:credentials:rotate')) ways(role, way) ON role = rolname";

static const char state_sql[] =
    "SELECT to_json(pid) FROM pg_stat_activity"
    " WHERE usename = ($1::json ->> 'role')::name AND application_name = 'credturn-state'";

/* Says how the service resets a password. */
static void hint_reset(ct_service *service, ct_error *error)
{
    ct_error ignored = {0};
    PG_SCOPED_CONNECTION admin = pg_connection_take(service, service->endpoints, NULL, &ignored);
    json_auto_t *ways = admin ? pg_query(admin, reset_sql, NULL, &ignored) : NULL;
    const char *way = json_string_value(json_array_get(ways, 0));
    ct_hint(error, "reset the password %s, and restart the server to end the sessions",
            way ? way : "in your service's console");
}

/* Refuses where the state lives under this login: the new password would be sealed in a state that
 * only the new password opens. */
static ct_status check_state(pg_connection *admin, ct_rotation *rotation)
{
    json_auto_t *role = json_pack("{sO}", "role", json_object_get(rotation->journal, "role"));
    json_auto_t *sessions = pg_query(admin, state_sql, role, &rotation->error);
    if (!json_array_size(sessions))
        return rotation->error.status;
    ct_fail(&rotation->error, CT_REFUSED, "credturn reaches its state with this login");
    return ct_hint(&rotation->error,
                   "run this again with --state DIR, or give the state a login of "
                   "its own");
}

void pg_itself_plan(pg_connection *admin, ct_rotation *rotation, const json_t *role)
{
    if (kit_flag(role, "replication") && !kit_flag(role, "superuser") &&
        admin->version < PG_SCOPED_CREATEROLE) {
        ct_fail(&rotation->error, CT_REFUSED,
                "before PostgreSQL 16, a replication role may not even change its own password");
        hint_reset(admin->service, &rotation->error);
        return;
    }
    if (check_state(admin, rotation) != CT_OK)
        return;
    pg_settle_profile_in_place(rotation);
    pg_keep_name(rotation);
    rotation->revoke_first = false;
    ct_rotation_issues_in_place(rotation);
    json_object_set_new(rotation->journal, "expires", json_integer(kit_integer(role, "expires")));
    ct_rotation_note(rotation, CT_NOTE_CHANGE,
                     "have \"%s\" change its own password and end its other sessions",
                     pg_noted(rotation, "role"));
    ct_rotation_note(rotation, CT_NOTE_WARNING,
                     "the password changes in place, so the application has a short gap");
}

/* Logs in as the role, with whichever password it has by now. */
static pg_connection *open_own(ct_service *service, ct_rotation *rotation)
{
    const char *database = kit_flag(rotation->journal, "entered") && !rotation->is_admin
                               ? pg_noted(rotation, "database")
                               : NULL;
    ct_error ignored = {0};
    pg_connection *own = pg_connection_open_as(service, &rotation->old, database, &ignored);
    return own ? own : pg_connection_open_as(service, &rotation->fresh, database, &rotation->error);
}

static bool is_fresh_refused(const pg_connection *connection, const ct_rotation *rotation)
{
    pg_attempt attempt = {connection->endpoint, &rotation->fresh, pg_noted(rotation, "database"),
                          rotation->facts, false};
    return pg_probe(connection, &attempt).verdict == PG_REFUSED;
}

/* Sets the new password and ends the sessions, until that password outlasts them all. It then held
 * throughout, as nobody else can set it, so no session began since. The waits are spent here: once
 * a thief has changed the password, this session is the only way in. */
static void lock_others_out(pg_connection *own, ct_rotation *rotation)
{
    pg_batch alone = {{rotation}, 1};
    json_t *journal = rotation->journal;
    json_object_del(journal, "lockout");
    json_object_del(journal, "began");
    for (int round = 0; round < ROUNDS;) {
        pg_lock_out(own, &alone, "role");
        if (rotation->error.status == CT_WAIT) {
            ct_sleep_ms(rotation->error.delay_ms);
            kit_forgive(&rotation->error);
            /* A standby's own patience must run out first. */
            if (!pg_has_time_left(own->service, journal, "began")) {
                json_object_del(journal, "began");
                round += ROUNDS / 2;
            }
        } else if (rotation->error.status != CT_OK || !is_fresh_refused(own, rotation)) {
            return;
        } else {
            round++;
        }
    }
    ct_fail(&rotation->error, CT_FAILED, "another session of \"%s\" keeps getting back in",
            pg_noted(rotation, "role"));
}

/* Leaves each pooler open. Its idle clients have no session to end, and the name can log in. */
static void note_poolers(const pg_connection *own, ct_rotation *rotation)
{
    for (size_t at = 0; at < own->service->endpoint_count; at++) {
        const pg_endpoint *endpoint = &own->service->endpoints[at];
        pg_attempt attempt = {endpoint, &rotation->fresh, PQdb(own->handle), rotation->facts, true};
        if (at ? endpoint->kind != PG_ALIAS || !pg_probe(own, &attempt).pooled
               : own->route != PG_SESSION_POOL)
            continue;
        CT_SCOPED char *id = ct_format("%s %s", rotation->tag, endpoint->address);
        ct_rotation_leave_open(
            rotation, CT_WAY_IN, id,
            "idle clients of the pooler at %s outlive a new password: restart it",
            endpoint->address);
    }
}

/* Reports the role's expiry, which the new password keeps. */
static void note_expiry(ct_rotation *rotation)
{
    int64_t expires = kit_integer(rotation->journal, "expires");
    ct_rotation_expires(rotation, expires);
    if (!expires || expires >= ct_now() + ct_rotation_max_age(rotation))
        return;
    const char *role = pg_noted(rotation, "role");
    CT_SCOPED char *id = ct_format("%s expires %lld", role, (long long)expires);
    ct_rotation_leave_open(rotation, CT_TO_DO, id,
                           "the new password of \"%s\" expires at %s, as the old one did: have "
                           "its VALID UNTIL moved before then",
                           role, ct_time_format(expires).text);
}

void pg_itself_issue(pg_connection *admin, ct_rotation *rotation)
{
    if (!rotation->fresh.secret)
        rotation->fresh =
            (ct_login){ct_strdup(rotation->old.id), ct_secret_random(PASSWORD_LENGTH)};
    ct_secret_guard(rotation->fresh.secret);
    ct_rotation_note(rotation, CT_NOTE_NEW_KEY, "%s", pg_noted(rotation, "role"));
    if (!ct_rotations_commit(&rotation, 1))
        return;
    PG_SCOPED_CONNECTION opened = rotation->is_admin ? NULL : open_own(admin->service, rotation);
    pg_connection *own = rotation->is_admin ? admin : opened;
    if (rotation->is_admin)
        pg_connections_adopt(admin->service, &rotation->fresh);
    if (own)
        lock_others_out(own, rotation);
    if (own && rotation->error.status == CT_OK) {
        note_poolers(own, rotation);
        note_expiry(rotation);
    }
    if (rotation->error.status == CT_OK && admin->service->plaintext)
        ct_rotation_note(
            rotation, CT_NOTE_WARNING,
            "the new password was sent as plaintext, so the server may have logged it");
    if (rotation->error.status == CT_FAILED && !strstr(rotation->error.hint, "plaintext"))
        hint_reset(admin->service, &rotation->error);
}

static void put_back(ct_service *service, ct_rotation *rotation)
{
    PG_SCOPED_CONNECTION own = open_own(service, rotation);
    CT_SCOPED_TEXT script = {0};
    if (own && pg_add_own_password(own, &script, rotation->old.secret, &rotation->error) == CT_OK)
        pg_execute(own, script.data, &rotation->error);
}

void pg_itself_withdraw(pg_connection *admin, ct_rotation *rotation)
{
    if (!rotation->fresh.secret)
        return;
    if (!is_fresh_refused(admin, rotation))
        put_back(admin->service, rotation);
    if (rotation->is_admin && rotation->error.status == CT_OK)
        pg_connections_adopt(admin->service, &rotation->old);
}
