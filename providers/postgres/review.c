/* Lists what the holder of the old login could have left behind. The catalogs keep no dates, so
 * all that is there is listed, and nothing is removed.
 *
 * A row's kind is "review" for a note. Any other is the id of a way back in, which stays open. */
#include "hba.h"
#include "jobs.h"
#include "roles.h"
#include "steps.h"

#include <string.h>

/* One thing to look for. Its SQL gives (subject, id, text) for each way in, or else (subject, name)
 * for each thing to list. */
typedef struct {
    const char *what;
    bool is_way;
    const char *sql;
} look;

/* Looks that share the common table expressions in `prelude`. */
typedef struct {
    const char *prelude;
    const look *looks;
    size_t count;
    const char *database; /* or NULL, for the cluster */
} checklist;

/* SQL for the first few values of a column named "name". */
#define FIRST_NAMES                                                                                \
    " concat(array_to_string((array_agg(DISTINCT name))[1:8], ', '), CASE"                         \
    "   WHEN count(DISTINCT name) > 8 THEN format(' and %s more', count(DISTINCT name) - 8) END)"

/* Of a column named "other": a role that is neither the administrator nor made by credturn. */
#define OTHER_IS_A_STRANGER                                                                        \
    " pg_get_userbyid(other) <> session_user AND NOT starts_with("                                 \
    "   coalesce(shobj_description(other, 'pg_authid'), ''), 'credturn {')"

/* Of a column named "acl", beside "subject" and "owner". */
#define GRANTEES_FROM                                                                              \
    "SELECT subject, CASE other WHEN 0 THEN 'PUBLIC' ELSE quote_ident(pg_get_userbyid(other)) END" \
    " FROM (SELECT DISTINCT subject, grantee AS other FROM "
#define GRANTEES_END                                                                               \
    " acls(subject, owner, acl), aclexplode(nullif(acl, '{}')) WHERE grantee <> owner) g"          \
    " WHERE" OTHER_IS_A_STRANGER

/* Ends the id of a way in that cannot be seen to be unchanged, so that each exposure opens it. */
#define UNSEEN "?"

/* SET ROLE is enough to change a password, so `joined` has the roles that it does not inherit.
 * A login of credturn's own has been dropped by now, but the roles that it was in are known. */
#define CLUSTER_PRELUDE                                                                            \
    ", olds AS (SELECT * FROM json_to_recordset($1::json)"                                         \
    "   s(subject int, old name, parents name[], origin name)),"                                   \
    " joined(subject, role) AS (SELECT subject, oid FROM seeds"                                    \
    "   UNION SELECT subject, (SELECT oid FROM pg_roles WHERE rolname = parent)"                   \
    "     FROM olds, unnest(parents) parent"                                                       \
    "   UNION SELECT subject, unnest(ARRAY(SELECT roleid FROM pg_auth_members m"                   \
    "     WHERE member = joined.role"                                                              \
    "     AND (admin_option OR to_json(m) ->> 'set_option' IS DISTINCT FROM 'false')))"            \
    "     FROM joined),"

static const char superuser_prelude[] = CLUSTER_PRELUDE
    " logins AS (SELECT oid, encode(sha256(convert_to(coalesce(rolpassword, ''), 'UTF8')), 'hex')"
    "   AS digest FROM pg_authid WHERE rolcanlogin)";
static const char cluster_prelude[] = CLUSTER_PRELUDE
    " logins AS (SELECT oid, '" UNSEEN "' AS digest FROM pg_roles WHERE rolcanlogin)";

static const look cluster_looks[] = {
    {"logins that it is a member of", true,
     "SELECT subject, format('password of %s, for %s: %s', login, origin, digest),"
     "   format('it could have given the login %I a password, as its member: rotate that too',"
     "     login)"
     " FROM joined j JOIN olds USING (subject), pg_get_userbyid(j.role) login,"
     "   LATERAL (SELECT digest FROM logins WHERE oid = j.role OFFSET 0) l WHERE login <> old"},
    {"settings that it could have written", false,
     "SELECT subject, split_part(entry, '=', 1)"
     " FROM seeds, (SELECT oid FROM pg_database UNION ALL SELECT 0::oid) d,"
     " unnest((SELECT setconfig FROM pg_db_role_setting"
     "   WHERE setdatabase = d.oid AND setrole = seeds.oid)) entry"
     " WHERE NOT starts_with(entry, 'role=')"},
    {"settings of its databases", false,
     "SELECT subject, format('%s of %I', split_part(entry, '=', 1), datname)"
     " FROM holds JOIN pg_database d ON datdba = role, unnest((SELECT setconfig"
     "   FROM pg_db_role_setting WHERE setdatabase = d.oid AND setrole = 0)) entry"},
    {"other roles that have its rights", false,
     "SELECT subject, quote_ident(pg_get_userbyid(other)) FROM seeds,"
     " unnest(ARRAY(SELECT member FROM pg_auth_members WHERE roleid = seeds.oid)) other"
     " WHERE" OTHER_IS_A_STRANGER},
    {"prepared transactions", false,
     "SELECT subject, quote_literal(gid)"
     " FROM pg_prepared_xacts JOIN holds ON pg_get_userbyid(role) = owner"},
    {"subscriptions", false,
     "SELECT subject, quote_ident(subname) FROM pg_subscription JOIN holds ON role = subowner"},
    {"replication slots", false,
     "SELECT subject, slot_name::text FROM pg_replication_slots, seeds"
     " WHERE (SELECT rolsuper OR rolreplication FROM pg_roles WHERE oid = seeds.oid)"},
};

/* A mark is no alibi here, since a role with these powers could have written one. */
static const look newer_logins = {
    "newer logins", true,
    "SELECT subject, 'newer logins '"
    "   || encode(sha256(convert_to(string_agg(DISTINCT name, ' '), 'UTF8')), 'hex'),"
    " format('it could have made these newer logins, so drop those that are not yours: "
    "%s'," FIRST_NAMES
    ") FROM seeds JOIN pg_roles r ON r.oid > seeds.oid, quote_ident(r.rolname) name"
    " WHERE r.rolcanlogin AND r.rolname <> session_user AND r.rolname <> ALL (ARRAY("
    "   SELECT login FROM json_to_recordset($1::json) s(login name) WHERE login IS NOT NULL))"
    " GROUP BY subject"};

static const char database_prelude[] =
    ", tables AS (SELECT subject, c.oid, relowner, relacl FROM pg_class c"
    "   JOIN holds ON role = relowner WHERE c.oid >= 16384),"
    " functions AS (SELECT subject, p.oid, proname, prosecdef FROM pg_proc p"
    "   JOIN holds ON role = proowner WHERE p.oid >= 16384),"
    " definers AS (SELECT subject, p.oid, to_jsonb(p) - 'proacl' AS whole,"
    "     (SELECT rolsuper FROM pg_roles WHERE oid = proowner) AND EXISTS (SELECT FROM pg_depend"
    "       WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e') AS packaged"
    "   FROM functions f JOIN pg_proc p USING (oid) WHERE f.prosecdef)";

/* A function's id changes with all but its grants, which each new group changes. Those that a
 * superuser's extension brought are only listed. */
static const look database_looks[] = {
    {"SECURITY DEFINER functions", true,
     "SELECT subject, 'function '"
     "   || encode(sha256(convert_to(current_database() || whole::text, 'UTF8')), 'hex'),"
     " format('it could have written the SECURITY DEFINER function %s in database %I:"
     " read it, and drop it unless it is yours', oid::regprocedure, current_database())"
     " FROM definers WHERE NOT packaged"},
    {"SECURITY DEFINER functions of extensions", false,
     "SELECT subject, oid::regprocedure::text FROM definers WHERE packaged"},
    {"functions named like built-in ones", false,
     "SELECT subject, oid::regprocedure::text FROM functions f WHERE EXISTS (SELECT FROM pg_proc"
     "   WHERE proname = f.proname AND pronamespace = 'pg_catalog'::regnamespace)"
     " AND NOT EXISTS (SELECT FROM pg_depend"
     "   WHERE classid = 'pg_proc'::regclass AND objid = f.oid AND deptype = 'e')"},
    {"triggers", false,
     "SELECT subject, format('%I on %s', tgname, tgrelid::regclass) FROM pg_trigger, seeds"
     " WHERE NOT tgisinternal AND has_table_privilege(seeds.oid, tgrelid, 'TRIGGER')"},
    {"rules", false,
     "SELECT subject, format('%I on %s', rulename, t.oid::regclass)"
     " FROM pg_rewrite JOIN tables t ON t.oid = ev_class WHERE rulename <> '_RETURN'"},
    {"row-level security policies", false,
     "SELECT subject, format('%I on %s', polname, t.oid::regclass)"
     " FROM pg_policy JOIN tables t ON t.oid = polrelid"},
    {"roles with rights on its tables", false,
     GRANTEES_FROM
     "(SELECT subject, relowner, relacl FROM tables"
     " UNION ALL SELECT subject, relowner, attacl FROM tables t, LATERAL ("
     "   SELECT attacl FROM pg_attribute WHERE attrelid = t.oid AND attacl IS NOT NULL"
     "   AND NOT attisdropped OFFSET 0) a)" GRANTEES_END},
    {"roles with rights on its future tables", false,
     GRANTEES_FROM "(SELECT subject, role, defaclacl FROM pg_default_acl"
                   " JOIN holds ON role = defaclrole WHERE defaclobjtype = 'r')" GRANTEES_END},
    {"event triggers", false,
     "SELECT subject, quote_ident(evtname) FROM pg_event_trigger JOIN holds ON role = evtowner"},
    {"publications", false,
     "SELECT subject, quote_ident(pubname) FROM pg_publication JOIN holds ON role = pubowner"},
    {"foreign servers", false,
     "SELECT subject, quote_ident(srvname) FROM pg_foreign_server JOIN holds ON role = srvowner"},
    {"extensions", false,
     "SELECT subject, quote_ident(extname) FROM pg_extension e JOIN holds ON role = extowner"
     " WHERE e.oid >= 16384"},
};

/* The cluster's catalogs show whose functions a closed database has. Its name follows. */
static const char unseen_functions_sql[] =
    ", owned AS (SELECT subject, datname, array_agg(objid ORDER BY objid) AS ids FROM holds"
    "   JOIN pg_shdepend ON refobjid = role JOIN pg_database d ON d.oid = dbid"
    "   WHERE classid = 'pg_proc'::regclass AND deptype = 'o' GROUP BY subject, datname)"
    " SELECT json_build_array(subject, format('functions %s in %s', ids, datname),"
    "   format('it owns functions in database %I, which is closed to credturn: look there for"
    " SECURITY DEFINER ones that are not yours', datname)) FROM owned WHERE datname =";

static void take_finding(ct_rotation *rotation, const char *kind, const char *text)
{
    bool unseen = *kind && kind[strlen(kind) - 1] == *UNSEEN;
    CT_SCOPED char *id = ct_format("%s%s", kind, unseen ? rotation->tag : "");
    if (kit_same(kind, "review"))
        ct_rotation_note(rotation, CT_NOTE_REVIEW, "%s", text);
    else
        ct_rotation_leave_open(rotation, CT_WAY_IN, id, "%s", text);
}

static char *title_of(const checklist *list, const look *one)
{
    return list->database ? ct_format("%s in database %s", one->what, list->database)
                          : ct_strdup(one->what);
}

/* Takes `count` of the looks, from `first` on, in one query. */
static ct_status take_looks(pg_connection *connection, const checklist *list, const look *first,
                            size_t count, const pg_batch *batch, ct_error *error)
{
    CT_SCOPED_TEXT sql = {0};
    pg_sql(connection, &sql, "%s SELECT json_build_array(subject, kind, text) FROM (",
           list->prelude);
    for (const look *one = first; one < first + count; one++) {
        CT_SCOPED char *title = title_of(list, one);
        ct_text_puts(&sql, one == first ? "" : " UNION ");
        if (one->is_way)
            pg_sql(connection, &sql, "(%s)", one->sql);
        else
            pg_sql(connection, &sql,
                   "SELECT subject, 'review', %L || ': ' || %s FROM (%s) found(subject, name)"
                   " GROUP BY subject",
                   title, FIRST_NAMES, one->sql);
    }
    ct_text_puts(&sql, ") rows(subject, kind, text) ORDER BY subject, text");
    return pg_query_subjects(connection, sql.data, batch, take_finding, error);
}

static void note_failed_look(const pg_batch *batch, const char *title, bool is_way,
                             const ct_error *why)
{
    for (size_t at = 0; at < batch->count; at++) {
        ct_rotation *rotation = batch->items[at];
        CT_SCOPED char *id = ct_format("unseen %s, for %s", title, pg_marked(rotation, "origin"));
        if (is_way)
            ct_rotation_leave_open(rotation, CT_WAY_IN, id,
                                   "could not look for %s, so look by hand: %s", title,
                                   why->message);
        else
            ct_rotation_note(rotation, CT_NOTE_REVIEW, "could not look for %s: %s", title,
                             why->message);
    }
}

static bool is_refusal(const ct_error *why)
{
    return why->status == CT_FAILED || why->status == CT_CONFLICT;
}

/* Takes all the looks. If the server refuses them together, each goes alone, so that one closed
 * catalog hides nothing else. `error` is only for what another try may mend. */
static ct_status go_through(pg_connection *connection, const checklist *list, const pg_batch *batch,
                            ct_error *error)
{
    ct_error why = {0};
    if (!batch->count ||
        take_looks(connection, list, list->looks, list->count, batch, &why) == CT_OK)
        return CT_OK;
    for (size_t at = 0; at < list->count && (why.status == CT_OK || is_refusal(&why)); at++) {
        const look *one = &list->looks[at];
        CT_SCOPED char *title = title_of(list, one);
        why = (ct_error){0};
        take_looks(connection, list, one, 1, batch, &why);
        if (is_refusal(&why))
            note_failed_look(batch, title, one->is_way, &why);
    }
    if (why.status == CT_OK || is_refusal(&why))
        return CT_OK;
    *error = why;
    return error->status;
}

static ct_status look_in_database(pg_connection *connection, const pg_batch *batch, ct_error *error)
{
    checklist list = {database_prelude, database_looks, CT_COUNT(database_looks),
                      PQdb(connection->handle)};
    return go_through(connection, &list, batch, error);
}

/* Reviews a database that refuses the administrator. Whoever owns a database can shut the
 * administrator out of it, so the new login looks instead. */
static void review_closed_database(const pg_visit *visit, ct_rotation *rotation)
{
    ct_error error = {0};
    pg_batch alone = {{rotation}, 1};
    PG_SCOPED_CONNECTION own =
        rotation->fresh.secret
            ? pg_connection_open_as(visit->service, &rotation->fresh, visit->database, &error)
            : NULL;
    if (own && look_in_database(own, &alone, &error) == CT_OK)
        return;
    ct_rotation_note(rotation, CT_NOTE_REVIEW, "database %s could not be looked at: %s",
                     visit->database, visit->error.message);
    PG_SCOPED_CONNECTION admin =
        pg_connection_take(visit->service, visit->service->endpoints, NULL, &rotation->error);
    if (!admin)
        return;
    CT_SCOPED_TEXT sql = {0};
    pg_sql(admin, &sql, "%s %L", unseen_functions_sql, visit->database);
    pg_query_subjects(admin, sql.data, &alone, take_finding, &rotation->error);
}

static void review_database(pg_visit *visit, const pg_batch *batch)
{
    if (visit->connection && look_in_database(visit->connection, batch, &visit->error) == CT_OK)
        return;
    for (size_t at = 0; at < batch->count; at++)
        review_closed_database(visit, batch->items[at]);
}

static bool was_exposed(const ct_rotation *rotation)
{
    return !rotation->scheduled;
}

static bool could_create_roles(const ct_rotation *rotation)
{
    return kit_flag(rotation->journal, "powerful") || kit_flag(rotation->journal, "createrole");
}

void pg_review(pg_connection *admin, const pg_batch *all)
{
    pg_batch batch = pg_batch_select(all, was_exposed);
    pg_batch creators = pg_batch_select(&batch, could_create_roles);
    checklist cluster = {pg_admin_has(admin, "superuser") ? superuser_prelude : cluster_prelude,
                         cluster_looks, CT_COUNT(cluster_looks), NULL};
    ct_error error = {0};
    go_through(admin, &cluster, &batch, &error);
    go_through(admin, &(checklist){"", &newer_logins, 1, NULL}, &creators, &error);
    if (batch.count && error.status == CT_OK)
        pg_hba_review(admin, &batch, &error);
    pg_batch_each_database(admin->service, &batch, review_database);
    pg_review_jobs(admin, &batch);
    pg_batch_fail(&batch, &error);
}
