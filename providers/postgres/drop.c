/* Drops roles that credturn made: a withdrawn successor, or one that has been replaced. DROP OWNED
 * is never used, so a role that owns anything stays, locked, and no data goes with it. */
#include "group.h"
#include "itself.h"
#include "lockout.h"
#include "profile.h"
#include "rights.h"
#include "roles.h"
#include "steps.h"

static const char unused_sql[] =
    "SELECT json_build_object('unused', NOT EXISTS (SELECT FROM pg_auth_members m"
    "   WHERE m.roleid = r.oid"
    "   AND NOT (m.admin_option AND pg_get_userbyid(m.member) = session_user)),"
    "   'owns', (SELECT count(*) > 0 FROM pg_shdepend WHERE refobjid = r.oid"
    "     AND refclassid = 'pg_authid'::regclass AND deptype = 'o'))"
    " FROM json_array_elements_text($1::json) WITH ORDINALITY n(name, position)"
    " LEFT JOIN LATERAL (SELECT oid FROM pg_roles WHERE rolname = n.name::name OFFSET 0) r ON true"
    " ORDER BY position";

static void warn_of_staying(ct_rotation *rotation, const char *key, const char *why)
{
    ct_rotation_note(rotation, CT_NOTE_WARNING, "role \"%s\" stays, without a login: %s",
                     pg_noted(rotation, key), why);
}

/* The rotations whose role under `key` exists, bears credturn's mark, has no members and owns
 * nothing. An owner keeps its rights too: its views, functions and foreign keys run with them. */
static pg_batch select_droppable(pg_connection *admin, const pg_batch *all, const char *key,
                                 const char *kind)
{
    pg_batch batch = pg_batch_select(all, NULL), marked = {0}, unused = {0};
    json_auto_t *roles = pg_batch_roles(admin, &batch, key, PG_BRIEF);
    json_auto_t *names = json_array();
    for (size_t at = 0; at < batch.count; at++) {
        const json_t *role = pg_role_at(roles, &batch, at);
        json_auto_t *mark = role ? pg_mark_read(role, kind) : NULL;
        if (mark && !kit_flag(role, "login") && !ct_is_protected(ct_json_string(role, "name"))) {
            marked.items[marked.count++] = batch.items[at];
            json_array_append(names, json_object_get(role, "name"));
        }
    }
    ct_error error = {0};
    json_auto_t *answers = marked.count ? pg_query(admin, unused_sql, names, &error) : NULL;
    pg_batch_fail(&marked, &error);
    for (size_t at = 0; at < marked.count; at++) {
        const json_t *answer = json_array_get(answers, at);
        if (kit_flag(answer, "unused") && kit_flag(answer, "owns"))
            warn_of_staying(marked.items[at], key, "it owns objects");
        else if (kit_flag(answer, "unused"))
            unused.items[unused.count++] = marked.items[at];
    }
    return unused;
}

static void drop_roles(pg_connection *admin, const pg_batch *batch, const char *key)
{
    ct_text scripts[PG_BATCH_LIMIT] = {0};
    for (size_t at = 0; at < batch->count; at++)
        pg_sql(admin, &scripts[at], "DROP ROLE IF EXISTS %I;", pg_noted(batch->items[at], key));
    pg_batch_execute(admin, batch, "", scripts);
    for (size_t at = 0; at < batch->count; at++) {
        ct_rotation *rotation = batch->items[at];
        if (rotation->error.status != CT_FAILED && rotation->error.status != CT_CONFLICT)
            continue;
        warn_of_staying(rotation, key, rotation->error.message);
        rotation->error = (ct_error){0};
    }
}

static void revoke_in_database(pg_visit *visit, const pg_batch *batch)
{
    pg_connection *connection = visit->connection;
    PG_SCOPED_RIGHTS rights = {0};
    /* What is not revoked keeps the group from being dropped, which is reported then. */
    if (!connection ||
        pg_rights_read(connection, batch, "dropping", "dropping", &rights, &visit->error) != CT_OK)
        return;
    ct_text scripts[PG_BATCH_LIMIT] = {0};
    for (size_t at = 0; at < batch->count; at++)
        pg_rights_revoke(&scripts[at], connection, rights.of[at],
                         pg_noted(batch->items[at], "dropping"));
    pthread_mutex_lock(&connection->service->granting);
    pg_batch_execute(connection, batch, PG_TABLE_WAIT, scripts);
    pthread_mutex_unlock(&connection->service->granting);
}

static void drop_groups(pg_connection *admin, const pg_batch *batch, const char *key)
{
    pg_batch groups = select_droppable(admin, batch, key, "group");
    for (size_t at = 0; at < groups.count; at++)
        pg_note(groups.items[at], "dropping", pg_noted(groups.items[at], key));
    pg_batch_each_database(admin->service, &groups, revoke_in_database);
    /* A lock on a table holds up no rotation. The rights that are left keep the group alive. */
    for (size_t at = 0; at < groups.count; at++)
        if (groups.items[at]->error.status == CT_CONFLICT ||
            groups.items[at]->error.status == CT_FAILED)
            groups.items[at]->error = (ct_error){0};
    drop_roles(admin, &groups, key);
}

static void drop_logins_and_groups(pg_connection *admin, const pg_batch *batch,
                                   const char *login_key, const char *group_key)
{
    pg_batch logins = select_droppable(admin, batch, login_key, "login");
    drop_roles(admin, &logins, login_key);
    drop_groups(admin, batch, group_key);
}

static bool has_abandoned(const ct_rotation *rotation)
{
    return pg_noted(rotation, "abandoned") != NULL;
}

void pg_drop_abandoned(pg_connection *admin, const pg_batch *all)
{
    pg_batch batch = pg_batch_select(all, has_abandoned);
    drop_groups(admin, &batch, "abandoned");
}

/* Whether the old login is credturn's to drop. After a bare revocation the login stays, so that
 * --reissue can still tell what it was. */
static bool has_own_predecessor(const ct_rotation *rotation)
{
    return rotation->replace && kit_flag(rotation->journal, "own") &&
           !kit_flag(rotation->journal, "in_place");
}

void pg_drop_predecessors(pg_connection *admin, const pg_batch *all)
{
    pg_batch batch = pg_batch_select(all, has_own_predecessor);
    drop_logins_and_groups(admin, &batch, "role", "acting");
}

void pg_withdraw(pg_connection *admin, const pg_batch *all)
{
    json_auto_t *logins = pg_batch_roles(admin, all, "login", PG_BRIEF);
    pg_batch successors = {0}, made = {0};
    for (size_t at = 0; at < all->count; at++) {
        ct_rotation *rotation = all->items[at];
        const json_t *login = pg_role_at(logins, all, at);
        json_auto_t *mark = login ? pg_mark_read(login, "login") : NULL;
        if (pg_changes_itself(rotation) && rotation->error.status == CT_OK)
            pg_itself_withdraw(admin, rotation);
        if (kit_flag(rotation->journal, "in_place"))
            continue;
        successors.items[successors.count++] = rotation;
        if (kit_same(ct_json_string(mark, "tag"), rotation->tag))
            made.items[made.count++] = rotation;
    }
    pg_lock_out(admin, &made, "login");
    ct_text scripts[PG_BATCH_LIMIT] = {0};
    for (size_t at = 0; at < made.count; at++)
        pg_write_demotion(admin, &scripts[at], made.items[at], true);
    pg_batch_execute(admin, &made, "", scripts);
    drop_logins_and_groups(admin, &successors, "login", "group");
    pg_drop_abandoned(admin, &successors);
}
