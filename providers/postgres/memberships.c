#include "memberships.h"

#include "rights.h"
#include "roles.h"
#include "survey.h"

/* A role is harmless if neither it nor a role that it is in has an attribute, an object or a say
 * over members. One that another harmless role brings along needs no grant of its own.
 * From version 16, a grant takes an ADMIN option that the administrator inherits. */
static const char joined_sql[] =
    "WITH RECURSIVE joined AS (SELECT subject, r.oid, name, " PG_MAY_GRANT_SQL
    "   AND (current_setting('server_version_num')::int < 160000"
    "     OR current_setting('is_superuser')::bool OR EXISTS (SELECT FROM pg_auth_members"
    "       WHERE roleid = r.oid AND admin_option AND pg_has_role(member, 'USAGE'))) AS may_grant,"
    "   pg_has_role(old, r.oid, 'MEMBER WITH ADMIN OPTION') AS administered"
    "   FROM json_to_recordset($1::json) j(subject int, old name, name name)"
    "   JOIN pg_roles r ON rolname = name),"
    " above(start, role) AS (SELECT oid, oid FROM joined"
    "   UNION SELECT start, roleid FROM above JOIN pg_auth_members ON member = role),"
    " harmful AS (SELECT start FROM above JOIN pg_roles r ON r.oid = role"
    "   WHERE rolsuper OR rolcreaterole OR rolcreatedb OR rolreplication OR rolbypassrls"
    "   OR rolcanlogin OR rolname ~ '^pg_' OR shobj_description(role, 'pg_authid') ~ '^credturn '"
    "   OR EXISTS (SELECT FROM pg_auth_members WHERE member = role AND admin_option)"
    "   OR EXISTS (SELECT FROM pg_shdepend WHERE refclassid = 'pg_authid'::regclass"
    "     AND refobjid = role AND deptype = 'o'))"
    " SELECT json_build_object('subject', subject, 'name', name, 'may_grant', may_grant,"
    "   'harmless', oid NOT IN (TABLE harmful) AND (may_grant OR NOT administered)) FROM joined j"
    " WHERE NOT EXISTS (SELECT FROM joined o JOIN above ON start = o.oid AND role = j.oid"
    "   WHERE o.subject = j.subject AND o.oid <> j.oid AND o.oid NOT IN (TABLE harmful))"
    " ORDER BY name";

static void sort_membership(ct_rotation *rotation, const json_t *row)
{
    const char *name = ct_json_string(row, "name");
    if (!pg_is_default(rotation) || !kit_flag(row, "harmless"))
        pg_survey_take(rotation, "parted", name);
    else if (kit_flag(row, "may_grant"))
        pg_survey_take(rotation, "carried", name);
    else
        pg_survey_add(rotation, "rights",
                      "a new role could not SET ROLE to \"%s\", which the administrator may not "
                      "grant",
                      name);
}

void pg_survey_memberships(pg_connection *admin, const pg_batch *batch)
{
    json_auto_t *joined = json_array();
    for (size_t at = 0; at < batch->count; at++) {
        const json_t *names = pg_surveyed(batch->items[at], "joined");
        for (size_t next = 0; next < json_array_size(names); next++)
            json_array_append_new(joined, json_pack("{sIsssO}", "subject", (json_int_t)at, "old",
                                                    pg_noted(batch->items[at], "role"), "name",
                                                    json_array_get(names, next)));
    }
    ct_error error = {0};
    json_auto_t *rows =
        json_array_size(joined) ? pg_query(admin, joined_sql, joined, &error) : NULL;
    pg_batch_fail(batch, &error);
    for (size_t at = 0; at < json_array_size(rows); at++) {
        const json_t *row = json_array_get(rows, at);
        size_t subject = (size_t)kit_integer(row, "subject");
        if (subject < batch->count && ct_json_string(row, "name"))
            sort_membership(batch->items[subject], row);
    }
}

void pg_carry_memberships(ct_rotation *rotation, json_t *memberships)
{
    size_t at;
    const json_t *name;
    json_array_foreach (pg_surveyed(rotation, "carried"), at, name) {
        kit_list_add_once(memberships, json_string_value(name));
        ct_rotation_note(rotation, CT_NOTE_KEPT,
                         "its membership of %s, since the application may SET ROLE to it",
                         json_string_value(name));
    }
    json_array_foreach (pg_surveyed(rotation, "parted"), at, name)
        pg_survey_add(rotation, "losses", "is no longer a member of %s", json_string_value(name));
}
