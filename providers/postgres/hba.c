#include "hba.h"

#include "probe.h"
#include "roles.h"
#include "survey.h"

/* SQL for whether the user `entry` of a line is a group that the role is in, or a regular
 * expression that matches a name. */
#define IS_GROUP_OF(role)                                                                          \
    " (starts_with(entry, '+') AND EXISTS (SELECT FROM pg_roles g"                                 \
    "   WHERE g.rolname = substr(entry, 2) AND pg_has_role(" role ", g.oid, 'MEMBER')))"
#define MATCHES(name)                                                                              \
    " CASE WHEN starts_with(entry, '/') AND current_setting('server_version_num')::int >= 160000"  \
    "   THEN (" name ") ~ substr(entry, 2) ELSE false END"

/* A line for the socket that lets the role in is for people, since applications use the address
 * that credturn does. A successor's name is the old one with a tag. */
static const char naming_lines_sql[] =
    " SELECT json_build_array(s.subject, CASE WHEN starts_with(entry, '+') THEN 'rights'"
    "   WHEN auth_method = 'reject' THEN 'differences' ELSE 'name' END,"
    "   format('line %s of pg_hba.conf names %s', line_number, entry))"
    " FROM pg_hba_file_rules, unnest(user_name) entry, seeds s, pg_get_userbyid(s.oid) login"
    " WHERE (type <> 'local' OR auth_method = 'reject') AND entry <> 'all'"
    " AND ((entry = login OR (" MATCHES("login") " AND NOT" MATCHES(
        "login || '_x9x9x9x9x9x9'") "))"
                                    "     AND (SELECT rolcanlogin FROM pg_roles WHERE oid = s.oid)"
                                    "   OR (NOT s.rolsuper AND" IS_GROUP_OF("s.oid") "))";

/* The first line that fits decides, so one that an earlier line covers wholly admits nobody. */
static const char trust_lines_sql[] =
    ", lines AS MATERIALIZED (SELECT row_number() OVER () AS place, * FROM pg_hba_file_rules),"
    " fitting AS NOT MATERIALIZED (SELECT subject, l.* FROM seeds s, lines l"
    "   WHERE EXISTS (SELECT FROM unnest(user_name) entry"
    "     WHERE entry IN ('all', pg_get_userbyid(s.oid))"
    "     OR" MATCHES("pg_get_userbyid(s.oid)") " OR (NOT s.rolsuper AND" IS_GROUP_OF(
        "s.oid") ")))"
                 " SELECT json_build_array(subject, concat_ws(' ', 'trust', type, database, "
                 "address, netmask),"
                 "   format('line %s of pg_hba.conf lets the new login in with no password, from "
                 "%s: change"
                 " trust to scram-sha-256 there, and reload the server', line_number,"
                 "     coalesce(address || coalesce('/' || netmask, ''), 'the socket')))"
                 " FROM fitting t WHERE auth_method = 'trust' AND database <> '{replication}'"
                 " AND NOT EXISTS (SELECT FROM fitting e WHERE e.subject = t.subject AND e.place < "
                 "t.place"
                 "   AND (e.type = t.type OR (e.type = 'host' AND t.type <> 'local'))"
                 "   AND ('all' = ANY (e.database) OR e.database @> t.database)"
                 "   AND (e.address = 'all' OR (e.address, e.netmask) IS NOT DISTINCT FROM"
                 "     (t.address, t.netmask)))";

static const char open_databases_sql[] =
    " SELECT json_build_array(subject, 'database', datname) FROM seeds s, pg_database d"
    " WHERE datallowconn AND NOT datistemplate AND has_database_privilege(s.oid, d.oid, 'CONNECT')";

void pg_hba_survey(pg_connection *admin, const pg_batch *batch)
{
    ct_error error = {0};
    if (batch->count && pg_admin_has(admin, "superuser") &&
        pg_query_subjects(admin, naming_lines_sql, batch, pg_survey_take, &error) != CT_OK &&
        error.status != CT_FAILED)
        pg_batch_fail(batch, &error);
}

void pg_hba_leave_trust_open(ct_rotation *rotation, const char *database)
{
    CT_SCOPED char *id = ct_format("trust for database %s", database);
    ct_rotation_leave_open(rotation, CT_WAY_IN, id,
                           "pg_hba.conf lets the new login into database %s with no password: "
                           "change trust to scram-sha-256 there, and reload the server",
                           database);
}

/* Compares the two names at one database. Only a line that names the old role can set the two
 * apart, so the new name is tried where the old one was not simply asked for its password, and
 * where the role has rights. */
static void compare_at(const pg_connection *admin, ct_rotation *rotation, const char *database)
{
    const char *role = pg_noted(rotation, "role"), *login = pg_noted(rotation, "login");
    pg_verdict before = pg_knock(admin, role, database), after = before;
    if (!kit_same(role, login) &&
        (before != PG_REFUSED ||
         kit_list_has(json_object_get(rotation->journal, "databases"), database)))
        after = pg_knock(admin, login, database);
    if (after == PG_TRUSTED && !rotation->scheduled)
        pg_hba_leave_trust_open(rotation, database);
    if (before == PG_UNANSWERED || after == PG_UNANSWERED ||
        (before == PG_DISALLOWED) == (after == PG_DISALLOWED))
        return;
    CT_SCOPED char *what = ct_format(
        "pg_hba.conf keeps the %s login out of database %s, but not the %s one",
        before == PG_DISALLOWED ? "old" : "new", database, before == PG_DISALLOWED ? "new" : "old");
    CT_SCOPED char *cure = ct_format("name the role there as +%s, which covers its members",
                                     pg_noted(rotation, "parent"));
    pg_differ(rotation, what, cure);
}

static void take_database(ct_rotation *rotation, const char *kind, const char *database)
{
    (void)kind;
    if (!kit_same(database, pg_noted(rotation, "database")))
        pg_survey_take(rotation, "untried", database);
}

static bool may_differ(const ct_rotation *rotation)
{
    return !rotation->scheduled || !kit_flag(rotation->journal, "in_place");
}

void pg_hba_compare(pg_connection *admin, const pg_batch *all)
{
    pg_batch batch = pg_batch_select(all, may_differ);
    ct_error error = {0};
    if (!batch.count || pg_admin_has(admin, "superuser"))
        return;
    pg_query_new_logins(admin, open_databases_sql, &batch, take_database, &error);
    pg_batch_fail(&batch, &error);
    for (size_t at = 0; at < batch.count; at++) {
        ct_rotation *rotation = batch.items[at];
        const json_t *untried = pg_surveyed(rotation, "untried");
        for (size_t next = 0; rotation->error.status == CT_OK && next < json_array_size(untried);
             next++)
            compare_at(admin, rotation, json_string_value(json_array_get(untried, next)));
        json_object_del(rotation->journal, "survey");
    }
}

static void take_trust_line(ct_rotation *rotation, const char *id, const char *text)
{
    ct_rotation_leave_open(rotation, CT_WAY_IN, id, "%s", text);
}

ct_status pg_hba_review(pg_connection *admin, const pg_batch *batch, ct_error *error)
{
    if (!pg_admin_has(admin, "superuser"))
        return CT_OK;
    return pg_query_new_logins(admin, trust_lines_sql, batch, take_trust_line, error);
}
