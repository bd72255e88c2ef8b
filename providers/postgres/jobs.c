#include "jobs.h"

#include "roles.h"
#include "survey.h"

#define OLDS                                                                                       \
    ", olds AS (SELECT DISTINCT * FROM json_to_recordset($1::json) s(subject int, old name))"

static const char subscriptions_sql[] =
    OLDS " SELECT json_build_array(subject, 'jobs', format('subscription %I', subname)) FROM olds"
         " JOIN pg_subscription ON pg_get_userbyid(subowner) = old WHERE subenabled";

/* Says which of the two lists this database has. Only a superuser's object is read, since another
 * could run an intruder's code. pg_cron's scheduler shows where its list is; its setting is hidden.
 */
static const char lists_sql[] =
    "SELECT json_build_object('scheduler', (SELECT min(datname::text) FROM pg_stat_activity"
    "     WHERE application_name = 'pg_cron scheduler' AND usesysid = 10),"
    "   'cron', bool_or(relname = 'job'),"
    "   'timescale', bool_or(relname = 'jobs' AND has_schema_privilege(relnamespace, 'USAGE')"
    "     AND has_table_privilege(c.oid, 'SELECT')),"
    "   'sees_all', bool_or(relname = 'job' AND NOT row_security_active(c.oid)"
    "     AND has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(c.oid, "
    "'SELECT')))"
    " FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
    " WHERE (nspname, relname) IN (('cron', 'job'), ('timescaledb_information', 'jobs'))"
    " AND (SELECT rolsuper FROM pg_roles WHERE oid = relowner)";

static const char policies_sql[] =
    OLDS " SELECT json_build_array(subject, 'policy', format('TimescaleDB job %s in database %I',"
         "   job_id, current_database())) FROM olds JOIN timescaledb_information.jobs"
         " ON owner::text IN (old::text, quote_ident(old)) WHERE scheduled";

/* The same two, for each role that the exposed login could act as and that still has LOGIN. */
#define LOGINS " FROM seeds JOIN pg_roles r ON r.oid = seeds.oid AND r.rolcanlogin"

static const char running_subscriptions_sql[] =
    " SELECT json_build_array(subject, 'jobs', format('subscription %I of role %I', subname,"
    "   r.rolname))" LOGINS " JOIN pg_subscription ON subowner = r.oid WHERE subenabled";

static const char running_policies_sql[] =
    " SELECT json_build_array(subject, 'jobs', format('TimescaleDB job %s of role %I in database"
    " %I', job_id, r.rolname, current_database()))" LOGINS " JOIN timescaledb_information.jobs"
    " ON owner::text IN (r.rolname::text, quote_ident(r.rolname)) WHERE scheduled";

/* The roles that could have scheduled something. */
static const char schedulers_sql[] =
    " SELECT json_build_array(subject, 'schedulers', pg_get_userbyid(oid)) FROM seeds"
    " WHERE has_schema_privilege(oid, 'cron', 'USAGE')";

/* A row's kind is the job's id as a way in, which changes with its command. The command itself may
 * hold a password, and stays on the server. */
static const char cron_sql[] =
    " SELECT json_build_array(subject, 'cron job ' || encode(sha256(convert_to("
    "     concat_ws(' ', username, database, command), 'UTF8')), 'hex'),"
    "   format('cron job %s of role %I in database %I', jobid, username, current_database()))"
    " FROM seeds JOIN cron.job ON username = pg_get_userbyid(seeds.oid) WHERE active";

static void take_policy(ct_rotation *rotation, const char *kind, const char *text)
{
    (void)kind;
    pg_survey_take(rotation, "jobs", text);
    if (kit_flag(rotation->journal, "heir"))
        pg_survey_add(rotation, "rights", "%s would stop under another owner", text);
}

static void take_job(ct_rotation *rotation, const char *kind, const char *text)
{
    (void)kind;
    pg_survey_take(rotation, "jobs", text);
}

static void take_way_in(ct_rotation *rotation, const char *id, const char *text)
{
    ct_rotation_leave_open(rotation, CT_WAY_IN, id,
                           "it could have scheduled %s: read it in cron.job, and unschedule it "
                           "unless it is yours",
                           text);
}

/* Leaves a job open. Nothing shows that its code is unchanged, so each exposure does so again. */
static void take_running(ct_rotation *rotation, const char *kind, const char *text)
{
    (void)kind;
    CT_SCOPED char *id = ct_format("%s %s", rotation->tag, text);
    ct_rotation_leave_open(rotation, CT_WAY_IN, id,
                           "%s can set the leaked password again: read the triggers and functions "
                           "that it runs, and remove any that are not yours",
                           text);
}

static void review_running(pg_connection *connection, const char *sql, const pg_batch *batch)
{
    ct_error error = {0};
    if (batch->count &&
        pg_query_subjects(connection, sql, batch, take_running, &error) == CT_TRANSIENT)
        pg_batch_fail(batch, &error);
    else if (error.status != CT_OK)
        for (size_t at = 0; at < batch->count; at++)
            take_running(batch->items[at], NULL, "a job that credturn cannot list");
}

/* Reads cron.job, which shows each role its own jobs alone, in a transaction that is undone. */
static ct_status read_as(pg_connection *connection, const char *role, ct_rotation *rotation,
                         pg_row_sink *take, ct_error *error)
{
    CT_SCOPED_TEXT script = {0};
    ct_text_puts(&script, "BEGIN;");
    if (!kit_same(role, ct_json_string(connection->admin, "name")))
        pg_borrow(&script, connection, role);
    pg_sql(connection, &script, "SET LOCAL ROLE %I", role);
    if (pg_execute(connection, script.data, error) == CT_OK)
        pg_query_subjects(connection, cron_sql, &(pg_batch){{rotation}, 1}, take, error);
    ct_error later = {0};
    connection->spent |= pg_execute(connection, "ROLLBACK", &later) != CT_OK;
    return error->status;
}

static void read_cron(pg_connection *connection, const pg_batch *batch, bool sees_all,
                      pg_row_sink *take)
{
    ct_error common = {0};
    pg_query_subjects(connection, sees_all ? cron_sql : schedulers_sql, batch,
                      sees_all ? take : pg_survey_take, &common);
    for (size_t at = 0; at < batch->count; at++) {
        ct_rotation *rotation = batch->items[at];
        json_t *roles = pg_survey_member(rotation, "schedulers", json_array);
        ct_error error = common;
        for (size_t next = 0; error.status == CT_OK && next < json_array_size(roles); next++)
            read_as(connection, json_string_value(json_array_get(roles, next)), rotation, take,
                    &error);
        json_array_clear(roles);
        CT_SCOPED char *id = ct_format("cron jobs of %s", pg_marked(rotation, "origin"));
        if (error.status == CT_TRANSIENT)
            rotation->error = error;
        else if (error.status != CT_OK)
            take(rotation, id, "cron jobs that credturn cannot list");
    }
}

/* Reads the lists in the connection's database. Gives the scheduler's database, or NULL. */
static json_t *read_lists(pg_connection *connection, const pg_batch *batch, pg_row_sink *take)
{
    if (!connection)
        return NULL;
    ct_error error = {0};
    json_auto_t *rows = pg_query(connection, lists_sql, NULL, &error);
    const json_t *lists = json_array_get(rows, 0);
    if (kit_flag(lists, "cron"))
        read_cron(connection, batch, kit_flag(lists, "sees_all"), take);
    if (kit_flag(lists, "timescale") && take == take_job)
        pg_query_subjects(connection, policies_sql, batch, take_policy, &error);
    else if (kit_flag(lists, "timescale"))
        review_running(connection, running_policies_sql, batch);
    if (error.status == CT_TRANSIENT)
        pg_batch_fail(batch, &error);
    return json_incref(json_object_get(lists, "scheduler"));
}

static void survey_database(pg_visit *visit, const pg_batch *batch)
{
    json_decref(read_lists(visit->connection, batch, take_job));
}

static void review_database(pg_visit *visit, const pg_batch *batch)
{
    json_decref(read_lists(visit->connection, batch, take_way_in));
}

/* Reads the lists in the administrator's database, the scheduler's and each role's own. */
static void read_everywhere(pg_connection *admin, const pg_batch *batch, pg_row_sink *take,
                            pg_database_visit *visit)
{
    if (!batch->count)
        return;
    json_auto_t *scheduler = read_lists(admin, batch, take);
    pg_visit there = {.service = admin->service, .database = json_string_value(scheduler)};
    if (there.database && !kit_same(there.database, PQdb(admin->handle))) {
        there.connection =
            pg_connection_take(admin->service, admin->endpoint, there.database, &there.error);
        visit(&there, batch);
        pg_connection_release(&there.connection);
    }
    pg_batch_each_database(admin->service, batch, visit);
}

void pg_survey_jobs(pg_connection *admin, const pg_batch *all)
{
    pg_batch batch = pg_batch_select(all, NULL);
    ct_error error = {0};
    if (batch.count &&
        pg_query_subjects(admin, subscriptions_sql, &batch, take_job, &error) == CT_TRANSIENT)
        pg_batch_fail(&batch, &error);
    read_everywhere(admin, &batch, take_job, survey_database);
}

bool pg_has_jobs(const ct_rotation *rotation)
{
    return pg_survey_reason(rotation, "jobs") != NULL;
}

void pg_jobs_note(ct_rotation *rotation, bool keeps_login)
{
    const char *role = pg_noted(rotation, "role");
    size_t at;
    const json_t *job;
    json_array_foreach (pg_surveyed(rotation, "jobs"), at, job) {
        const char *what = json_string_value(job);
        if (keeps_login) {
            ct_rotation_note(rotation, CT_NOTE_CHANGE, "leave LOGIN to %s, for %s", role, what);
        } else if (!rotation->scheduled) {
            ct_rotation_leave_open(
                rotation, CT_TO_DO, what,
                "locking role \"%s\" stops %s: give it another owner; or restart "
                "any pooler, and then give the role LOGIN and no password",
                role, what);
        } else if (rotation->error.status == CT_OK) {
            ct_fail(&rotation->error, CT_REFUSED, "locking role \"%s\" would stop %s", role, what);
            ct_hint(&rotation->error,
                    "give it another owner; or accept a short gap with `strategy: in-place`");
        }
    }
}

void pg_review_jobs(pg_connection *admin, const pg_batch *batch)
{
    review_running(admin, running_subscriptions_sql, batch);
    read_everywhere(admin, batch, take_way_in, review_database);
}
