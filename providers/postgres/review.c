/* Lists what the holder of the old login could have left behind. The catalogs keep no dates, so
 * all that is there is listed, and nothing is removed. */
#include "roles.h"
#include "steps.h"

/* Each kind of finding becomes one note, with its first few names. */
#define SUMMARY                                                                                    \
    " SELECT json_build_array(subject, kind, format('%s: %s%s', what,"                             \
    "   array_to_string((array_agg(DISTINCT name))[1:8], ', '), CASE"                              \
    "   WHEN count(DISTINCT name) > 8 THEN format(' and %s more', count(DISTINCT name) - 8) END))" \
    " FROM found GROUP BY subject, kind, what ORDER BY subject, what"

/* Of a column named "other": a role that is neither the administrator nor made by credturn. */
#define OTHER_IS_A_STRANGER                                                                        \
    " pg_get_userbyid(other) <> session_user AND NOT starts_with("                                 \
    "   coalesce(shobj_description(other, 'pg_authid'), ''), 'credturn {')"

/* SET ROLE is enough to change a password, so `joined` has the roles that it does not inherit. */
static const char cluster_sql[] =
    ", joined(subject, role) AS (SELECT subject, oid FROM seeds UNION SELECT subject,"
    "   unnest(ARRAY(SELECT roleid FROM pg_auth_members WHERE member = joined.role)) FROM joined),"
    " found(subject, kind, what, name) AS ("
    "  SELECT subject, 'review', 'settings that it could have written', split_part(entry, '=', 1)"
    "   FROM seeds, (SELECT oid FROM pg_database UNION ALL SELECT 0::oid) d,"
    "   unnest((SELECT setconfig FROM pg_db_role_setting"
    "     WHERE setdatabase = d.oid AND setrole = seeds.oid)) entry"
    "   WHERE NOT starts_with(entry, 'role=')"
    "  UNION ALL SELECT subject, 'review', 'settings of its databases',"
    "     format('%s of %I', split_part(entry, '=', 1), datname)"
    "   FROM holds JOIN pg_database d ON datdba = role, unnest((SELECT setconfig"
    "     FROM pg_db_role_setting WHERE setdatabase = d.oid AND setrole = 0)) entry"
    "  UNION ALL SELECT subject, 'review', 'other roles that have its rights',"
    "     quote_ident(pg_get_userbyid(other)) FROM seeds,"
    "     unnest(ARRAY(SELECT member FROM pg_auth_members WHERE roleid = seeds.oid)) other"
    "   WHERE" OTHER_IS_A_STRANGER
    "  UNION ALL SELECT subject, 'review', 'logins whose password it could have changed',"
    "     quote_ident(pg_get_userbyid(j.role))"
    "   FROM joined j JOIN json_to_recordset($1::json) s(subject int, old name) USING (subject)"
    "   WHERE (SELECT rolcanlogin AND rolname <> s.old FROM pg_roles WHERE oid = j.role)"
    "  UNION ALL SELECT subject, 'review', 'prepared transactions', quote_literal(gid)"
    "   FROM pg_prepared_xacts JOIN holds ON pg_get_userbyid(role) = owner"
    "  UNION ALL SELECT subject, 'review', 'subscriptions', quote_ident(subname)"
    "   FROM pg_subscription JOIN holds ON role = subowner"
    "  UNION ALL SELECT subject, 'review', 'replication slots', slot_name::text"
    "   FROM pg_replication_slots, seeds WHERE (SELECT rolsuper OR rolreplication"
    "     FROM pg_roles WHERE oid = seeds.oid))" SUMMARY;

/* A mark is no alibi here, since a role with these powers could have written one. */
static const char newer_logins_sql[] =
    ", found(subject, kind, what, name) AS ("
    "  SELECT subject, 'newer', 'logins newer than the leaked role, which could create roles',"
    "     quote_ident(r.rolname) FROM seeds JOIN pg_roles r ON r.oid > seeds.oid"
    "   WHERE r.rolcanlogin AND r.rolname <> session_user AND r.rolname <> ALL (ARRAY("
    "     SELECT login FROM json_to_recordset($1::json) s(login name)"
    "     WHERE login IS NOT NULL)))" SUMMARY;

static const char database_sql[] =
    ", tables AS (SELECT subject, c.oid, relowner, relacl FROM pg_class c"
    "   JOIN holds ON role = relowner WHERE c.oid >= 16384),"
    " functions AS (SELECT subject, p.oid, proname, prosecdef FROM pg_proc p"
    "   JOIN holds ON role = proowner WHERE p.oid >= 16384),"
    " acls(subject, what, owner, acl) AS ("
    "  SELECT subject, 'its tables', relowner, relacl FROM tables"
    "  UNION ALL SELECT subject, 'its tables', relowner, attacl FROM tables t, LATERAL ("
    "   SELECT attacl FROM pg_attribute WHERE attrelid = t.oid AND attacl IS NOT NULL"
    "   AND NOT attisdropped OFFSET 0) a"
    "  UNION ALL SELECT subject, 'its future tables', role, defaclacl FROM pg_default_acl"
    "   JOIN holds ON role = defaclrole WHERE defaclobjtype = 'r'),"
    " listed(subject, what, name) AS ("
    "  SELECT subject, 'SECURITY DEFINER functions', oid::regprocedure::text FROM functions"
    "   WHERE prosecdef"
    "  UNION ALL SELECT subject, 'functions named like built-in ones', oid::regprocedure::text"
    "   FROM functions f WHERE EXISTS (SELECT FROM pg_proc WHERE proname = f.proname"
    "     AND pronamespace = 'pg_catalog'::regnamespace) AND NOT EXISTS (SELECT FROM pg_depend"
    "     WHERE classid = 'pg_proc'::regclass AND objid = f.oid AND deptype = 'e')"
    "  UNION ALL SELECT subject, 'triggers', format('%I on %s', tgname, tgrelid::regclass)"
    "   FROM pg_trigger, seeds WHERE NOT tgisinternal"
    "   AND has_table_privilege(seeds.oid, tgrelid, 'TRIGGER')"
    "  UNION ALL SELECT subject, 'rules', format('%I on %s', rulename, t.oid::regclass)"
    "   FROM pg_rewrite JOIN tables t ON t.oid = ev_class WHERE rulename <> '_RETURN'"
    "  UNION ALL SELECT subject, 'row-level security policies',"
    "     format('%I on %s', polname, t.oid::regclass)"
    "   FROM pg_policy JOIN tables t ON t.oid = polrelid"
    "  UNION ALL SELECT subject, 'roles with rights on ' || what, CASE other WHEN 0 THEN 'PUBLIC'"
    "     ELSE quote_ident(pg_get_userbyid(other)) END FROM (SELECT DISTINCT subject, what,"
    "     grantee AS other FROM acls, aclexplode(nullif(acl, '{}')) WHERE grantee <> owner) g"
    "   WHERE" OTHER_IS_A_STRANGER
    "  UNION ALL SELECT subject, 'event triggers', quote_ident(evtname)"
    "   FROM pg_event_trigger JOIN holds ON role = evtowner"
    "  UNION ALL SELECT subject, 'publications', quote_ident(pubname)"
    "   FROM pg_publication JOIN holds ON role = pubowner"
    "  UNION ALL SELECT subject, 'foreign servers', quote_ident(srvname)"
    "   FROM pg_foreign_server JOIN holds ON role = srvowner"
    "  UNION ALL SELECT subject, 'extensions', quote_ident(extname)"
    "   FROM pg_extension e JOIN holds ON role = extowner WHERE e.oid >= 16384),"
    " found AS (SELECT subject, 'review'::text AS kind,"
    "   format('%s in database %I', what, current_database()) AS what, name FROM listed)" SUMMARY;

static void take_finding(ct_rotation *rotation, const char *kind, const char *text)
{
    ct_rotation_note(rotation, pg_same(kind, "newer") ? CT_NOTE_WAY_IN : CT_NOTE_REVIEW, "%s",
                     text);
}

static void review_database(pg_link *link, const char *database, const pg_batch *batch,
                            const ct_error *login_error)
{
    ct_error error = *login_error;
    if (link && pg_query_subjects(link, database_sql, batch, take_finding, &error) == CT_OK)
        return;
    for (size_t at = 0; at < batch->count; at++)
        ct_rotation_note(batch->items[at], CT_NOTE_REVIEW, "database %s could not be looked at: %s",
                         database, error.message);
}

static bool was_exposed(const ct_rotation *rotation)
{
    return !rotation->scheduled;
}

static bool could_create_roles(const ct_rotation *rotation)
{
    return pg_flag(rotation->journal, "powerful") || pg_flag(rotation->journal, "createrole");
}

void pg_review(pg_link *admin, const pg_batch *all)
{
    pg_batch batch = pg_batch_select(all, was_exposed);
    pg_batch creators = pg_batch_select(&batch, could_create_roles);
    ct_error error = {0};
    if (batch.count &&
        pg_query_subjects(admin, cluster_sql, &batch, take_finding, &error) == CT_OK &&
        creators.count)
        pg_query_subjects(admin, newer_logins_sql, &creators, take_finding, &error);
    pg_batch_each_database(admin->service, &batch, review_database);
    pg_batch_fail(&batch, &error);
}
