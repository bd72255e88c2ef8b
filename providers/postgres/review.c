/* Lists what the holder of the old login could have left behind. The catalogs keep no dates, so
 * all that is there is listed, and nothing is removed.
 *
 * A row's kind is "review" for a note. Any other is the id of a way back in, which stays open. */
#include "hba.h"
#include "roles.h"
#include "steps.h"

/* SQL for the first few values of a column named "name". */
#define FIRST_NAMES                                                                                \
    " concat(array_to_string((array_agg(DISTINCT name))[1:8], ', '), CASE"                         \
    "   WHEN count(DISTINCT name) > 8 THEN format(' and %s more', count(DISTINCT name) - 8) END)"

/* Each kind of thing in `found` becomes one note, and each row of `ways` one way in. */
#define SUMMARY                                                                                    \
    " SELECT json_build_array(subject, kind, text) FROM (SELECT subject, 'review' AS kind,"        \
    "   what || ': ' ||" FIRST_NAMES " AS text FROM found GROUP BY subject, what"                  \
    "  UNION SELECT * FROM ways) rows ORDER BY subject, text"

#define DIGEST(text) " encode(sha256(convert_to(" text ", 'UTF8')), 'hex')"

/* Of a column named "other": a role that is neither the administrator nor made by credturn. */
#define OTHER_IS_A_STRANGER                                                                        \
    " pg_get_userbyid(other) <> session_user AND NOT starts_with("                                 \
    "   coalesce(shobj_description(other, 'pg_authid'), ''), 'credturn {')"

/* SET ROLE is enough to change a password, so `joined` has the roles that it does not inherit.
 * A login of credturn's own has been dropped by now, but the roles that it was in are known. */
static const char cluster_sql[] =
    ", olds AS (SELECT * FROM json_to_recordset($1::json) "
    "   s(subject int, old name, parents name[], origin name)),"
    " joined(subject, role) AS (SELECT subject, oid FROM seeds"
    "   UNION SELECT subject, (SELECT oid FROM pg_roles WHERE rolname = parent)"
    "     FROM olds, unnest(parents) parent"
    "   UNION SELECT subject, unnest(ARRAY(SELECT roleid FROM pg_auth_members m"
    "     WHERE member = joined.role"
    "     AND (admin_option OR to_json(m) ->> 'set_option' IS DISTINCT FROM 'false')))"
    "     FROM joined),"
    " ways AS (SELECT subject, format('password of %s, for %s', login, origin),"
    "     format('it could have given the login %I a password, as its member: rotate that too',"
    "       login)"
    "   FROM joined j JOIN olds USING (subject), pg_get_userbyid(j.role) login"
    "   WHERE login <> old AND (SELECT rolcanlogin FROM pg_roles WHERE oid = j.role)),"
    " found(subject, what, name) AS ("
    "  SELECT subject, 'settings that it could have written', split_part(entry, '=', 1)"
    "   FROM seeds, (SELECT oid FROM pg_database UNION ALL SELECT 0::oid) d,"
    "   unnest((SELECT setconfig FROM pg_db_role_setting"
    "     WHERE setdatabase = d.oid AND setrole = seeds.oid)) entry"
    "   WHERE NOT starts_with(entry, 'role=')"
    "  UNION ALL SELECT subject, 'settings of its databases',"
    "     format('%s of %I', split_part(entry, '=', 1), datname)"
    "   FROM holds JOIN pg_database d ON datdba = role, unnest((SELECT setconfig"
    "     FROM pg_db_role_setting WHERE setdatabase = d.oid AND setrole = 0)) entry"
    "  UNION ALL SELECT subject, 'other roles that have its rights',"
    "     quote_ident(pg_get_userbyid(other)) FROM seeds,"
    "     unnest(ARRAY(SELECT member FROM pg_auth_members WHERE roleid = seeds.oid)) other"
    "   WHERE" OTHER_IS_A_STRANGER
    "  UNION ALL SELECT subject, 'prepared transactions', quote_literal(gid)"
    "   FROM pg_prepared_xacts JOIN holds ON pg_get_userbyid(role) = owner"
    "  UNION ALL SELECT subject, 'subscriptions', quote_ident(subname)"
    "   FROM pg_subscription JOIN holds ON role = subowner"
    "  UNION ALL SELECT subject, 'replication slots', slot_name::text"
    "   FROM pg_replication_slots, seeds WHERE (SELECT rolsuper OR rolreplication"
    "     FROM pg_roles WHERE oid = seeds.oid))" SUMMARY;

/* A mark is no alibi here, since a role with these powers could have written one. */
static const char newer_logins_sql[] =
    " SELECT json_build_array(subject, 'newer logins ' ||" DIGEST(
        "string_agg(DISTINCT name, ' ')") ", format('it could have made these newer logins, so drop"
                                          " those that are not yours: %s'," FIRST_NAMES "))"
                                          " FROM seeds JOIN pg_roles r ON r.oid > seeds.oid, "
                                          "quote_ident(r.rolname) name"
                                          " WHERE r.rolcanlogin AND r.rolname <> session_user AND "
                                          "r.rolname <> ALL (ARRAY("
                                          "   SELECT login FROM json_to_recordset($1::json) "
                                          "s(login name) WHERE login IS NOT NULL))"
                                          " GROUP BY subject";

/* A function's id changes with all but its grants, which each new group changes. Those that a
 * superuser's extension brought are only listed. */
static const char database_sql[] =
    ", tables AS (SELECT subject, c.oid, relowner, relacl FROM pg_class c"
    "   JOIN holds ON role = relowner WHERE c.oid >= 16384),"
    " functions AS (SELECT subject, p.oid, proname, prosecdef FROM pg_proc p"
    "   JOIN holds ON role = proowner WHERE p.oid >= 16384),"
    " definers AS (SELECT subject, p.oid, to_jsonb(p) - 'proacl' AS whole,"
    "     (SELECT rolsuper FROM pg_roles WHERE oid = proowner) AND EXISTS (SELECT FROM pg_depend"
    "       WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e') AS packaged"
    "   FROM functions f JOIN pg_proc p USING (oid) WHERE f.prosecdef),"
    " ways AS (SELECT subject, 'function ' ||" DIGEST(
        "current_database() || whole::text") ","
                                             "     format('it could have written the SECURITY "
                                             "DEFINER function %s in database %I:"
                                             " read it, and drop it unless it is yours', "
                                             "oid::regprocedure, current_database())"
                                             "   FROM definers WHERE NOT packaged),"
                                             " acls(subject, what, owner, acl) AS ("
                                             "  SELECT subject, 'its tables', relowner, relacl "
                                             "FROM tables"
                                             "  UNION ALL SELECT subject, 'its tables', relowner, "
                                             "attacl FROM tables t, LATERAL ("
                                             "   SELECT attacl FROM pg_attribute WHERE attrelid = "
                                             "t.oid AND attacl IS NOT NULL"
                                             "   AND NOT attisdropped OFFSET 0) a"
                                             "  UNION ALL SELECT subject, 'its future tables', "
                                             "role, defaclacl FROM pg_default_acl"
                                             "   JOIN holds ON role = defaclrole WHERE "
                                             "defaclobjtype = 'r'),"
                                             " listed(subject, what, name) AS ("
                                             "  SELECT subject, 'SECURITY DEFINER functions of "
                                             "extensions', oid::regprocedure::text"
                                             "   FROM definers WHERE packaged"
                                             "  UNION ALL SELECT subject, 'functions named like "
                                             "built-in ones', oid::regprocedure::text"
                                             "   FROM functions f WHERE EXISTS (SELECT FROM "
                                             "pg_proc WHERE proname = f.proname"
                                             "     AND pronamespace = 'pg_catalog'::regnamespace) "
                                             "AND NOT EXISTS (SELECT FROM pg_depend"
                                             "     WHERE classid = 'pg_proc'::regclass AND objid = "
                                             "f.oid AND deptype = 'e')"
                                             "  UNION ALL SELECT subject, 'triggers', format('%I "
                                             "on %s', tgname, tgrelid::regclass)"
                                             "   FROM pg_trigger, seeds WHERE NOT tgisinternal"
                                             "   AND has_table_privilege(seeds.oid, tgrelid, "
                                             "'TRIGGER')"
                                             "  UNION ALL SELECT subject, 'rules', format('%I on "
                                             "%s', rulename, t.oid::regclass)"
                                             "   FROM pg_rewrite JOIN tables t ON t.oid = ev_class "
                                             "WHERE rulename <> '_RETURN'"
                                             "  UNION ALL SELECT subject, 'row-level security "
                                             "policies',"
                                             "     format('%I on %s', polname, t.oid::regclass)"
                                             "   FROM pg_policy JOIN tables t ON t.oid = polrelid"
                                             "  UNION ALL SELECT subject, 'roles with rights on ' "
                                             "|| what, CASE other WHEN 0 THEN 'PUBLIC'"
                                             "     ELSE quote_ident(pg_get_userbyid(other)) END "
                                             "FROM (SELECT DISTINCT subject, what,"
                                             "     grantee AS other FROM acls, "
                                             "aclexplode(nullif(acl, '{}')) WHERE grantee <> "
                                             "owner) g"
                                             "   WHERE" OTHER_IS_A_STRANGER
                                             "  UNION ALL SELECT subject, 'event triggers', "
                                             "quote_ident(evtname)"
                                             "   FROM pg_event_trigger JOIN holds ON role = "
                                             "evtowner"
                                             "  UNION ALL SELECT subject, 'publications', "
                                             "quote_ident(pubname)"
                                             "   FROM pg_publication JOIN holds ON role = pubowner"
                                             "  UNION ALL SELECT subject, 'foreign servers', "
                                             "quote_ident(srvname)"
                                             "   FROM pg_foreign_server JOIN holds ON role = "
                                             "srvowner"
                                             "  UNION ALL SELECT subject, 'extensions', "
                                             "quote_ident(extname)"
                                             "   FROM pg_extension e JOIN holds ON role = extowner "
                                             "WHERE e.oid >= 16384),"
                                             " found AS (SELECT subject,"
                                             "   format('%s in database %I', what, "
                                             "current_database()) AS what, name FROM "
                                             "listed)" SUMMARY;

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
    if (kit_same(kind, "review"))
        ct_rotation_note(rotation, CT_NOTE_REVIEW, "%s", text);
    else
        ct_rotation_leave_open(rotation, CT_WAY_IN, kind, "%s", text);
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
    if (own && pg_query_subjects(own, database_sql, &alone, take_finding, &error) == CT_OK)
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
    if (visit->connection && pg_query_subjects(visit->connection, database_sql, batch, take_finding,
                                               &visit->error) == CT_OK)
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
    ct_error error = {0};
    if (batch.count &&
        pg_query_subjects(admin, cluster_sql, &batch, take_finding, &error) == CT_OK &&
        pg_hba_review(admin, &batch, &error) == CT_OK && creators.count)
        pg_query_subjects(admin, newer_logins_sql, &creators, take_finding, &error);
    pg_batch_each_database(admin->service, &batch, review_database);
    pg_batch_fail(&batch, &error);
}
