#include "names.h"

#include "roles.h"
#include "survey.h"

/* How the session's user shows in source text, and in a stored expression: as operation 12, or as
 * a call of function 746. */
#define READS_NAME                                                                                 \
    " ~* '(?<!\\.)\\msession_user\\M|pg_catalog\\.\"?session_user|session_authorization"           \
    "|:op 12 |:funcid 746 '"

/* `readers` are the functions and views that read the name, at any depth. A body that is kept as
 * text records no dependencies, so it is searched for the names of other readers. Expressions are
 * matched as stored, since printing one waits for a lock on its table. */
static const char names_sql[] =
    ", bodies AS (SELECT oid, proname, lower(p::text) AS body FROM pg_proc p WHERE oid >= 16384"
    "   AND prorettype <> 'trigger'::regtype"
    "   AND prolang NOT IN (SELECT oid FROM pg_language WHERE lanname IN ('c', 'internal'))),"
    " views AS (SELECT r.oid, ev_class, relname, ev_action FROM pg_rewrite r"
    "   JOIN pg_class c ON c.oid = ev_class WHERE r.oid >= 16384 AND relkind = 'v'),"
    " readers(class, id, name) AS ("
    "   SELECT 'pg_proc'::regclass, oid, proname FROM bodies WHERE body" READS_NAME
    "  UNION SELECT 'pg_class'::regclass, ev_class, relname FROM views"
    "   WHERE ev_action::text" READS_NAME "  UNION SELECT next.* FROM readers r, LATERAL ("
    "   SELECT 'pg_proc'::regclass, oid, proname FROM bodies"
    "    WHERE CASE WHEN r.name ~ '\\W' THEN strpos(body, lower(r.name)) > 0"
    "      ELSE body ~ ('\\m' || lower(r.name) || '\\M') END OR (r.class = 'pg_proc'::regclass"
    "      AND strpos(body, ':funcid ' || r.id || ' ') > 0)"
    "   UNION SELECT 'pg_class'::regclass, ev_class, relname FROM views JOIN pg_depend"
    "    ON classid = 'pg_rewrite'::regclass AND objid = views.oid"
    "    WHERE refclassid = r.class AND refobjid = r.id) next),"
    " named AS MATERIALIZED (SELECT format('the row-level security policy %I on %s', polname,"
    "     polrelid::regclass) AS what, c.oid, relowner, relforcerowsecurity, true AS is_policy"
    "   FROM pg_policy p JOIN pg_class c ON c.oid = polrelid WHERE relrowsecurity"
    "   AND (concat(polqual, polwithcheck)" READS_NAME " OR EXISTS (SELECT FROM pg_depend, readers"
    "     WHERE classid = 'pg_policy'::regclass AND objid = p.oid"
    "     AND refclassid = class AND refobjid = id))"
    "  UNION ALL SELECT format('the view %s', ev_class::regclass), ev_class, 0::oid, true, false"
    "   FROM views WHERE ev_class IN (SELECT id FROM readers WHERE class = 'pg_class'::regclass))"
    " SELECT DISTINCT ON (s.subject) json_build_array(s.subject, 'differences',"
    "   what || ' depends on the login''s name') FROM named n, seeds s"
    " WHERE (has_any_column_privilege(s.oid, n.oid, 'SELECT, INSERT, UPDATE')"
    "   OR has_table_privilege(s.oid, n.oid, 'DELETE'))"
    " AND (relforcerowsecurity OR NOT pg_has_role(s.oid, relowner, 'USAGE'))"
    " AND NOT (is_policy AND EXISTS (SELECT FROM seeds o JOIN pg_roles r USING (oid)"
    "   WHERE o.subject = s.subject AND (r.rolsuper OR r.rolbypassrls)))"
    " ORDER BY s.subject, what";

/* Most databases have neither, and this takes far less time to plan. */
static const char candidates_sql[] = "SELECT to_json(EXISTS (SELECT FROM pg_policy)"
                                     " OR EXISTS (SELECT FROM pg_rewrite WHERE oid >= 16384))";

static ct_status ask(pg_connection *connection, const pg_batch *batch, ct_error *error)
{
    json_auto_t *candidates = pg_query(connection, candidates_sql, NULL, error);
    if (!json_is_true(json_array_get(candidates, 0)))
        return error->status;
    return pg_query_subjects(connection, names_sql, batch, pg_survey_take, error);
}

static ct_status ask_as_old_login(const pg_visit *visit, ct_rotation *rotation, ct_error *error)
{
    PG_SCOPED_CONNECTION own =
        pg_connection_open_as(visit->service, &rotation->old, visit->database, error);
    pg_batch alone = {{rotation}, 1};
    return own ? ask(own, &alone, error) : error->status;
}

void pg_survey_names(const pg_visit *visit, const pg_batch *batch)
{
    ct_error error = {0};
    if (visit->connection && ask(visit->connection, batch, &error) == CT_OK)
        return;
    for (size_t at = 0; at < batch->count; at++) {
        ct_rotation *rotation = batch->items[at];
        ct_error own = {0};
        if (rotation->liveness != CT_LIVE || ask_as_old_login(visit, rotation, &own) != CT_OK)
            ct_rotation_note(rotation, CT_NOTE_WARNING,
                             "database %s cannot be read, so policies there that depend on the "
                             "login's name are not known",
                             visit->database);
    }
}
