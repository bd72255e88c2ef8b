#include "heir.h"

/* Gives the statements to run. An extension keeps its members, and a table brings its sequences.
 * Code that runs with another's rights stays where it is, with its schema: the heir could rewrite
 * it otherwise. Others' rights on future objects are repeated for what the heir will make. */
static const char statements_sql[] =
    "WITH estate AS (SELECT oid FROM pg_roles"
    "   WHERE rolname IN (SELECT json_array_elements_text($1::json -> 'estate'))),"
    " guarded AS (SELECT oid, pronamespace FROM pg_proc"
    "   WHERE prosecdef OR prorettype = 'event_trigger'::regtype),"
    " objects(word, class, id, owner) AS ("
    "   SELECT 'SCHEMA', tableoid, oid, nspowner FROM pg_namespace WHERE nspname !~ '^pg_'"
    "     AND oid NOT IN (SELECT pronamespace FROM guarded)"
    "  UNION ALL SELECT 'TABLE', tableoid, oid, relowner FROM pg_class c"
    "   WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND relpersistence <> 't'"
    "   AND NOT (relkind = 'S' AND EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid"
    "     AND objid = c.oid AND refclassid = c.tableoid AND deptype IN ('a', 'i')))"
    "  UNION ALL SELECT 'TYPE', tableoid, oid, typowner FROM pg_type"
    "   WHERE typtype IN ('d', 'e', 'r')"
    "   OR typrelid IN (SELECT oid FROM pg_class WHERE relkind = 'c')"
    "  UNION ALL SELECT 'ROUTINE', tableoid, oid, proowner FROM pg_proc"
    "   WHERE oid NOT IN (SELECT oid FROM guarded)"
    "  UNION ALL SELECT 'STATISTICS', tableoid, oid, stxowner FROM pg_statistic_ext"
    "  UNION ALL SELECT 'COLLATION', tableoid, oid, collowner FROM pg_collation"
    "  UNION ALL SELECT 'TEXT SEARCH CONFIGURATION', tableoid, oid, cfgowner FROM pg_ts_config"
    "  UNION ALL SELECT 'TEXT SEARCH DICTIONARY', tableoid, oid, dictowner FROM pg_ts_dict),"
    " future AS (SELECT format('ALTER DEFAULT PRIVILEGES FOR ROLE %I', $1::json ->> 'heir')"
    "     || coalesce(' IN SCHEMA ' || nullif(defaclnamespace, 0)::regnamespace, '') AS start,"
    "   CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES' WHEN 'f'"
    "     THEN 'ROUTINES' WHEN 'T' THEN 'TYPES' WHEN 'n' THEN 'SCHEMAS' ELSE 'LARGE OBJECTS' END"
    "     AS kind, * FROM pg_default_acl WHERE defaclrole IN (SELECT oid FROM estate))"
    " SELECT to_json(format('ALTER %s %s OWNER TO %I;', word, o.identity, $1::json ->> 'heir'))"
    "  FROM (SELECT * FROM objects WHERE id >= 16384 AND owner IN (SELECT oid FROM estate)"
    "    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = class AND objid = id"
    "      AND deptype = 'e') OFFSET 0) own, pg_identify_object(class, id, 0) o"
    "  WHERE coalesce(o.schema, '') !~ '^pg_'"
    " UNION ALL SELECT to_json(format('%s REVOKE ALL ON %s FROM PUBLIC;', start, kind)) FROM future"
    "  WHERE defaclnamespace = 0 AND 0 <> ALL (ARRAY(SELECT grantee"
    "    FROM aclexplode(nullif(defaclacl, '{}'))))"
    " UNION ALL SELECT to_json(format('%s GRANT %s ON %s TO %s;', start, privilege_type, kind,"
    "    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END))"
    "  FROM future, aclexplode(nullif(defaclacl, '{}')) WHERE grantee <> defaclrole"
    "  AND pg_get_userbyid(grantee) <> $1::json ->> 'heir'";

void pg_bequeath(pg_connection *connection, ct_rotation *rotation)
{
    if (rotation->error.status != CT_OK || !kit_flag(rotation->journal, "heir"))
        return;
    json_auto_t *will = json_pack("{sOss}", "estate", json_object_get(rotation->journal, "estate"),
                                  "heir", pg_noted(rotation, "group"));
    ct_error error = {0};
    json_auto_t *statements = pg_query(connection, statements_sql, will, &error);
    CT_SCOPED_TEXT script = {0};
    for (size_t at = 0; at < json_array_size(statements); at++)
        ct_text_puts(&script, json_string_value(json_array_get(statements, at)));
    if (script.size)
        pg_execute(connection, script.data, &error);
    /* The old login is locked out by now, so the application cannot wait for a table's lock. */
    if (error.status == CT_FAILED || error.status == CT_CONFLICT) {
        CT_SCOPED char *id = ct_format("ownership by %s", pg_noted(rotation, "group"));
        ct_rotation_leave_open(rotation, CT_TO_DO, id,
                               "the new login cannot migrate database %s (%s): make role %s the "
                               "owner of its tables, or rotate with --privileges original",
                               PQdb(connection->handle), error.message,
                               pg_noted(rotation, "group"));
    } else if (error.status != CT_OK) {
        rotation->error = error;
    }
}
