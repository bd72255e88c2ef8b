/* A throwaway login in the administrator's database, which the journal holds as `database`. With
 * `has_schema` it also gets a schema of its name, in which its session makes a table, so that
 * `workload` has something to take away and something to keep. */
#include "drill.h"

#include "predecessor.h"
#include "probe.h"
#include "roles.h"
#include "verifier.h"

#include <stdio.h>
#include <string.h>

#define VARIABLE "DATABASE_URL"
enum { PASSWORD_LENGTH = 40, ALIAS_TRIES = 10, ALIAS_DELAY_MS = 200 };

static const char database_sql[] =
    "SELECT json_build_object('database', current_database(),"
    " 'has_schema', has_database_privilege(current_database(), 'CREATE'),"
    " 'is_open', has_database_privilege('public', current_database(), 'CONNECT'))";

/* The throwaway, and the login and the group that its rotation names after it. */
static const char family_sql[] =
    "SELECT json_build_object('name', rolname, 'comment', shobj_description(oid, 'pg_authid'),"
    " 'owns', EXISTS (SELECT FROM pg_shdepend WHERE refclassid = 'pg_authid'::regclass"
    "   AND refobjid = r.oid AND deptype = 'o' AND classid <> 'pg_default_acl'::regclass))"
    " FROM pg_roles r WHERE strpos(rolname, $1::json->>0) = 1";

static const char end_sessions_sql[] = "SELECT to_json(pg_terminate_backend(pid))"
                                       " FROM pg_stat_activity WHERE usename = $1::json->>0";

typedef struct {
    char text[32];
} role_name;

static role_name name_of(const ct_drill *drill)
{
    role_name name;
    (void)snprintf(name.text, sizeof name.text, "credturn_drill_%s", drill->tag);
    return name;
}

static pg_connection *connect_admin(ct_service *service, ct_drill *drill)
{
    return pg_connection_take(service, service->endpoints,
                              ct_json_string(drill->journal, "database"), &drill->error);
}

static ct_status plan(ct_service *service, ct_drill *drill)
{
    PG_SCOPED_CONNECTION admin = connect_admin(service, drill);
    if (!admin || pg_check_admin(admin, CT_REFUSED, &drill->error) != CT_OK)
        return drill->error.status;
    json_auto_t *rows = pg_query(admin, database_sql, NULL, &drill->error);
    if (!rows)
        return drill->error.status;
    json_object_update(drill->journal, json_array_get(rows, 0));
    const char *database = kit_text(drill->journal, "database");
    if (!kit_flag(drill->journal, "is_open")) {
        ct_fail(&drill->error, CT_REFUSED, "a new login may not connect to database \"%s\"",
                database);
        return ct_hint(&drill->error, "make an empty database, as configs/postgres-drill.sql "
                                      "shows, and name it in the administrator's URL");
    }
    ct_drill_note(drill, CT_NOTE_PRINCIPAL, "%s", name_of(drill).text);
    ct_drill_note(drill, CT_NOTE_CHANGE, "create the login %s", name_of(drill).text);
    if (kit_flag(drill->journal, "has_schema")) {
        ct_drill_note(drill, CT_NOTE_CHANGE, "give it a schema and a table in database %s",
                      database);
        return CT_OK;
    }
    CT_SCOPED_TEXT grant = {0};
    pg_sql(admin, &grant, "GRANT CREATE ON DATABASE %I TO %s;", database,
           ct_json_string(admin->admin, "quoted"));
    ct_drill_note(drill, CT_NOTE_WARNING,
                  "the throwaway has no table, so narrowing is not tried; that needs: %s",
                  grant.data);
    return CT_OK;
}

/* Lists the roles that bear both the drill's name and credturn's mark. */
static json_t *find_family(pg_connection *admin, ct_drill *drill)
{
    json_auto_t *name = json_pack("[s]", name_of(drill).text);
    json_t *roles = pg_query(admin, family_sql, name, &drill->error);
    for (size_t at = json_array_size(roles); at-- > 0;) {
        const json_t *role = json_array_get(roles, at);
        json_auto_t *first = pg_mark_read(role, "drill"), *login = pg_mark_read(role, "login"),
                    *group = pg_mark_read(role, "group");
        if (!first && !login && !group)
            json_array_remove(roles, at);
    }
    return roles;
}

static void add_parameter(ct_text *url, const char *lead, const char *value)
{
    ct_text_puts(url, lead);
    ct_text_add_percent(url, value, strlen(value));
}

static void leak(const ct_service *service, ct_drill *drill, const ct_secret *password)
{
    CT_SCOPED_TEXT url = {0};
    ct_text_printf(&url, "postgresql://%s:%s@", name_of(drill).text, ct_secret_expose(password));
    add_parameter(&url, "/", kit_text(drill->journal, "database"));
    add_parameter(&url, "?host=", service->endpoints->host);
    add_parameter(&url, "&port=", service->endpoints->port);
    ct_variables_add(drill->leaked, VARIABLE, url.data, url.size);
}

/* Reads the login back out of the URL. */
static ct_login login_in(const ct_variables *variables)
{
    kit_span rest = kit_span_of(ct_secret_expose(ct_variables_find(variables, VARIABLE)->value) +
                                strlen("postgresql://"));
    kit_span user = kit_span_cut(&rest, ':'), password = kit_span_cut(&rest, '@');
    return (ct_login){ct_strndup(user.data, user.size),
                      ct_secret_new(password.data, password.size)};
}

/* One transaction makes all, so the role's existence shows that it is done. */
static ct_status write_throwaway(pg_connection *admin, ct_drill *drill, ct_text *script)
{
    __attribute__((cleanup(ct_login_drop))) ct_login login = login_in(drill->leaked);
    json_auto_t *mark = json_pack("{ssss}", "kind", "drill", "tag", drill->tag);
    pg_sql(admin, script, "CREATE ROLE %I LOGIN PASSWORD '", login.id);
    if (admin->service->plaintext)
        ct_text_puts(script, ct_secret_expose(login.secret));
    else if (pg_verifier_add(script, login.secret, (int)kit_integer(admin->admin, "iterations"),
                             &drill->error) != CT_OK)
        return drill->error.status;
    ct_text_puts(script, "';");
    pg_mark_write(admin, script, login.id, mark);
    if (kit_flag(drill->journal, "has_schema"))
        pg_sql(admin, script, "CREATE SCHEMA %I; GRANT ALL ON SCHEMA %I TO %I;", login.id, login.id,
               login.id);
    return CT_OK;
}

static ct_status result_of(ct_drill *drill)
{
    if (drill->error.status == CT_CONFLICT)
        drill->error.status = CT_TRANSIENT;
    return drill->error.status;
}

static ct_status make_throwaway(ct_service *service, ct_drill *drill)
{
    PG_SCOPED_CONNECTION admin = connect_admin(service, drill);
    json_auto_t *family = admin ? find_family(admin, drill) : NULL;
    if (!family || (drill->made && json_array_size(family)))
        return result_of(drill);
    if (!ct_variables_count(drill->leaked)) {
        CT_SCOPED_SECRET password = ct_secret_random(PASSWORD_LENGTH);
        ct_secret_guard(password);
        leak(service, drill, password);
    }
    CT_SCOPED_TEXT script = {0};
    drill->made = true;
    if (write_throwaway(admin, drill, &script) == CT_OK &&
        pg_execute(admin, script.data, &drill->error) != CT_OK)
        ct_wrap(&drill->error, "cannot create the throwaway");
    return result_of(drill);
}

static pg_connection *log_in(ct_service *service, ct_drill *drill, const ct_variables *variables)
{
    __attribute__((cleanup(ct_login_drop))) ct_login login = login_in(variables);
    return pg_connection_open_as(service, &login, kit_text(drill->journal, "database"),
                                 &drill->error);
}

/* Runs a statement on the throwaway's table, if it has one. %I stands for the schema. */
static ct_status use_table(pg_connection *session, ct_drill *drill, const char *statement)
{
    CT_SCOPED_TEXT script = {0};
    pg_sql(session, &script, statement, name_of(drill).text);
    return kit_flag(drill->journal, "has_schema") ? pg_execute(session, script.data, &drill->error)
                                                  : CT_OK;
}

static void drop_session(ct_drill *drill)
{
    PG_SCOPED_CONNECTION session = drill->own;
    drill->own = NULL;
    if (session)
        session->spent = true;
}

static ct_status open_session(ct_service *service, ct_drill *drill)
{
    drop_session(drill);
    drill->own = log_in(service, drill, drill->leaked);
    if (drill->own)
        use_table(drill->own, drill, "CREATE TABLE IF NOT EXISTS %I.items (id serial, note text)");
    return result_of(drill);
}

/* Tries the new login at an alias, for a while, since a reader may lag. With a `project`, a refusal
 * may only mean that this alias wants no suffix. */
static void try_alias(const pg_connection *session, ct_drill *drill, const pg_endpoint *alias)
{
    __attribute__((cleanup(ct_login_drop))) ct_login login = login_in(drill->delivered);
    pg_attempt attempt = {alias, &login, NULL, NULL, true};
    pg_answer answer = pg_probe(session, &attempt);
    for (int tries = 1; answer.verdict == PG_REFUSED && tries < ALIAS_TRIES; tries++) {
        ct_sleep_ms(ALIAS_DELAY_MS);
        answer = pg_probe(session, &attempt);
    }
    if (answer.verdict == PG_ENTERED) {
        ct_drill_note(drill, CT_NOTE_PROOF, "the new login works at %s", alias->address);
    } else if (answer.verdict == PG_REFUSED && !session->service->suffix) {
        ct_fail(&drill->error, CT_FAILED,
                "%s refuses a new login, so `rotate` would fail there: %s", alias->address,
                answer.fault.reason);
        ct_hint(&drill->error, "a pooler must take its users from the server, as PgBouncer does "
                               "with auth_query; RDS Proxy cannot");
    } else {
        ct_drill_note(
            drill, CT_NOTE_WARNING, "the new login was not proved at %s: %s", alias->address,
            answer.verdict == PG_TRUSTED ? "it asks for no password" : answer.fault.reason);
    }
}

static ct_status check(ct_service *service, ct_drill *drill)
{
    const pg_connection *thief = drill->own;
    pg_fault fault = {0};
    PGresult *answer = pg_wire_run(thief->handle, "SELECT 1", NULL, service->timeout_ms, &fault);
    bool works = answer != NULL;
    PQclear(answer);
    if (works)
        return ct_fail(&drill->error, CT_FAILED, "the thief's session still runs queries");
    if (pg_wire_is_open(thief->handle))
        return ct_fail(&drill->error, CT_FAILED, "the thief's session is still open: %s",
                       fault.reason);
    ct_drill_note(drill, CT_NOTE_PROOF, "the thief's open session was ended");
    PG_SCOPED_CONNECTION fresh = log_in(service, drill, drill->delivered);
    if (!fresh || use_table(fresh, drill, "INSERT INTO %I.items (note) VALUES ('drill')") != CT_OK)
        ct_wrap(&drill->error, "the new login cannot do the old one's work");
    else if (kit_flag(drill->journal, "has_schema"))
        ct_drill_note(drill, CT_NOTE_PROOF, "the new login writes to the old one's table");
    for (size_t at = 0; fresh && drill->error.status == CT_OK && at < service->endpoint_count; at++)
        if (service->endpoints[at].kind == PG_ALIAS)
            try_alias(fresh, drill, &service->endpoints[at]);
    return result_of(drill);
}

/* Drops the table and its schema. Nothing cascades, so what another has put there stops it. */
static ct_status drop_schema(pg_connection *admin, ct_drill *drill, const json_t *family)
{
    CT_SCOPED_TEXT script = {0};
    role_name name = name_of(drill);
    for (size_t at = 0; at < json_array_size(family); at++) {
        json_auto_t *role = json_pack("[s]", kit_text(json_array_get(family, at), "name"));
        json_auto_t *ended = pg_query(admin, end_sessions_sql, role, &drill->error);
        if (!ended)
            return drill->error.status;
    }
    pg_sql(admin, &script, "DROP TABLE IF EXISTS %I.items; DROP SCHEMA IF EXISTS %I;", name.text,
           name.text);
    return kit_flag(drill->journal, "has_schema") ? pg_execute(admin, script.data, &drill->error)
                                                  : CT_OK;
}

/* Drops roles that own nothing, so that DROP OWNED takes only their own rights. */
static ct_status drop_roles(pg_connection *admin, ct_drill *drill, const json_t *family)
{
    CT_SCOPED_TEXT script = {0};
    CT_SCOPED_TEXT drops = {0};
    for (size_t at = 0; at < json_array_size(family); at++) {
        const char *name = kit_text(json_array_get(family, at), "name");
        if (kit_flag(json_array_get(family, at), "owns")) {
            ct_fail(&drill->error, CT_FAILED, "role %s owns something that the drill did not make",
                    name);
            return ct_hint(&drill->error, "give that to another role, or drop it");
        }
        if (!pg_admin_has(admin, "superuser"))
            pg_borrow(&script, admin, name);
        /* One at a time: for several, the server can trip over default privileges that they share.
         */
        pg_sql(admin, &drops, "DROP OWNED BY %I;", name);
    }
    for (size_t at = 0; at < json_array_size(family); at++)
        pg_sql(admin, &drops, "DROP ROLE %I;", kit_text(json_array_get(family, at), "name"));
    ct_text_puts(&script, ct_text_string(&drops));
    return drops.size ? pg_execute(admin, script.data, &drill->error) : CT_OK;
}

static ct_status remove_throwaway(ct_service *service, ct_drill *drill)
{
    drop_session(drill);
    PG_SCOPED_CONNECTION admin = connect_admin(service, drill);
    json_auto_t *family = admin ? find_family(admin, drill) : NULL;
    if (!json_array_size(family) || drop_schema(admin, drill, family) != CT_OK)
        return result_of(drill);
    json_auto_t *now = find_family(admin, drill);
    if (now)
        drop_roles(admin, drill, now);
    return result_of(drill);
}

const ct_drill_steps pg_drill = {plan, make_throwaway, open_session, check, remove_throwaway};
