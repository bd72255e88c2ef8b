#include "link.h"

#include <string.h>

enum { IDLE_LIMIT = 16, LOCK_TIMEOUT_MS = 1000, SCRIPT_BYTES_PER_MS = 16 };

/* A database's owner can give every session in it a search path, a role and other defaults. */
static const char prepare_session[] =
    "SET statement_timeout = %lld; SET lock_timeout = %d;"
    "SET search_path = pg_catalog, pg_temp; SET role = none; SET jit = off;"
    "SET default_transaction_read_only = off; SET default_transaction_isolation = 'read committed';"
    "SELECT set_config('synchronous_commit', 'on', false)"
    "  WHERE current_setting('synchronous_commit') = 'off';"
    "SELECT json_build_object('name', rolname, 'quoted', quote_ident(rolname),"
    "  'superuser', rolsuper, 'createrole', rolcreaterole, 'replication', rolreplication,"
    "  'may_signal', pg_has_role('pg_signal_backend', 'USAGE'),"
    "  'iterations', current_setting('scram_iterations', true)::int,"
    "  'statistics', current_setting('pg_stat_statements.max', true) IS NOT NULL,"
    "  'standby', pg_is_in_recovery(), 'pid', pg_backend_pid())"
    " FROM pg_roles WHERE rolname = session_user";

void pg_sql(ct_text *script, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (const char *at = format; *at; at++) {
        if (*at != '%') {
            ct_text_putc(script, *at);
            continue;
        }
        const char *text = va_arg(arguments, const char *);
        if (*++at == 's') {
            ct_text_puts(script, text);
            continue;
        }
        /* E'' reads the same whatever standard_conforming_strings is. */
        bool literal = *at == 'L';
        const char *doubled = literal ? "'\\" : "\"";
        ct_text_puts(script, literal ? "E'" : "\"");
        for (; *text; text++) {
            if (strchr(doubled, *text))
                ct_text_putc(script, *text);
            ct_text_putc(script, *text);
        }
        ct_text_putc(script, *doubled);
    }
    va_end(arguments);
}

static ct_status fail_statement(const pg_link *link, const pg_fault *fault, bool changes,
                                ct_error *error)
{
    const char *address = link->endpoint->address;
    if (!fault->state[0] || pg_fault_is(fault, "08|57P"))
        return ct_fail(error, changes ? CT_IN_DOUBT : CT_TRANSIENT, "PostgreSQL at %s: %s", address,
                       fault->reason);
    ct_status status = CT_FAILED;
    if (pg_fault_is(fault, "55P03|40|23505") || strstr(fault->reason, "tuple concurrently"))
        status = CT_CONFLICT;
    else if (pg_fault_is(fault, "53|57|58"))
        status = CT_TRANSIENT;
    ct_fail(error, status, "%s (SQLSTATE %s)", fault->reason, fault->state);
    if (strstr(fault->reason, "plaintext"))
        ct_hint(error, "this server refuses verifiers: set plaintext_passwords: true for it");
    else if (pg_fault_is(fault, "42501"))
        ct_hint(error, "give the administrator the rights in configs/postgres-admin.sql");
    return status;
}

PGresult *pg_query_rows(pg_link *link, const char *sql, const json_t *parameter, ct_error *error)
{
    CT_SCOPED_TEXT encoded = {0};
    pg_fault fault;
    if (parameter)
        ct_text_add_json(&encoded, parameter);
    PGresult *rows =
        pg_wire_run(link->connection, sql, encoded.data, link->service->timeout_ms, &fault);
    if (!rows)
        fail_statement(link, &fault, false, error);
    return rows;
}

json_t *pg_query(pg_link *link, const char *sql, const json_t *parameter, ct_error *error)
{
    PGresult *result = pg_query_rows(link, sql, parameter, error);
    json_t *rows = result ? json_array() : NULL;
    for (int at = 0; rows && at < PQntuples(result); at++) {
        const char *text = PQnfields(result) == 1 ? PQgetvalue(result, at, 0) : "?";
        json_t *row = *text ? json_loads(text, JSON_DECODE_ANY, NULL) : json_null();
        if (json_array_append_new(rows, row) != 0) {
            ct_fail(error, CT_FAILED, "PostgreSQL at %s gave an answer that cannot be read",
                    link->endpoint->address);
            json_decref(rows);
            rows = NULL;
        }
    }
    PQclear(result);
    return rows;
}

ct_status pg_execute(pg_link *link, const char *script, ct_error *error)
{
    pg_fault fault;
    int64_t limit = link->service->timeout_ms + (int64_t)strlen(script) / SCRIPT_BYTES_PER_MS;
    PGresult *result = pg_wire_run(link->connection, script, NULL, limit, &fault);
    if (!result)
        return fail_statement(link, &fault, true, error);
    PQclear(result);
    return CT_OK;
}

bool pg_admin_has(const pg_link *link, const char *attribute)
{
    return json_is_true(json_object_get(link->admin, attribute));
}

static void close_link(pg_link *link)
{
    PQfinish(link->connection);
    json_decref(link->admin);
    ct_free(link);
}

static void fail_login(const pg_destination *to, const pg_fault *fault, ct_error *error)
{
    const char *address = to->endpoint->address;
    bool tls = strstr(fault->reason, "SSL") || strstr(fault->reason, "certificate");
    bool lasting = pg_fault_is(fault, "28|3D|42|55|08P01") ||
                   strstr(fault->reason, "no password") || strstr(fault->reason, "certificate") ||
                   strstr(fault->reason, "support SSL");
    ct_fail(error, lasting ? CT_FAILED : CT_TRANSIENT,
            "cannot log in to PostgreSQL at %s as the administrator \"%s\": %s", address, to->user,
            fault->reason);
    if (tls && !fault->state[0])
        ct_hint(error, "name the server's CA with sslrootcert=FILE in the administrator's URL, or "
                       "choose another sslmode there");
    else if (lasting)
        ct_hint(error, "check the administrator's URL, then run: credturn doctor");
    else
        ct_hint(error, "check that the server is up and can be reached from here");
}

static PGconn *log_in(ct_service *service, const pg_endpoint *endpoint, const char *database,
                      ct_error *error)
{
    pthread_mutex_lock(&service->lock);
    ct_login admin = {ct_strdup(service->admin.id), ct_secret_copy(service->admin.secret)};
    pthread_mutex_unlock(&service->lock);
    ct_login successor = {0};
    pg_fault fault;
    pg_destination to = {endpoint, admin.id, database, admin.secret, NULL, false};
    PGconn *connection = pg_wire_connect(service, &to, &fault);
    if (!connection && pg_fault_is(&fault, "28") && admin.secret &&
        ct_successor_of(admin.secret, &successor) && successor.id) {
        to = (pg_destination){endpoint, successor.id, database, successor.secret, NULL, false};
        connection = pg_wire_connect(service, &to, &fault);
    }
    if (!connection)
        fail_login(&to, &fault, error);
    ct_login_drop(&admin);
    ct_login_drop(&successor);
    return connection;
}

static ct_status prepare(pg_link *link, ct_error *error)
{
    const char *address = link->endpoint->address;
    CT_SCOPED char *sql =
        ct_format(prepare_session, (long long)link->service->timeout_ms, LOCK_TIMEOUT_MS);
    json_auto_t *rows = pg_query(link, sql, NULL, error);
    if (!rows)
        return error->status;
    link->admin = json_incref(json_array_get(rows, 0));
    if (!ct_json_string(link->admin, "name") || !ct_json_string(link->admin, "quoted"))
        return ct_fail(error, CT_FAILED, "PostgreSQL at %s does not know its own user", address);
    if (json_integer_value(json_object_get(link->admin, "pid")) != PQbackendPID(link->connection)) {
        ct_fail(error, CT_FAILED, "%s is a connection pooler", address);
        return ct_hint(error, "give credturn the server's own address, and list the pooler under "
                              "aliases");
    }
    if (link->endpoint->kind == PG_PRIMARY && pg_admin_has(link, "standby")) {
        ct_fail(error, CT_FAILED, "PostgreSQL at %s is a standby", address);
        return ct_hint(error, "point the administrator's URL at the primary, and list this server "
                              "under standbys");
    }
    return CT_OK;
}

/* Where the URL names none, libpq would take the user's name, which few databases have. */
static const char *database_or_default(const ct_service *service, const char *database)
{
    if (database)
        return database;
    return pg_option(service, "dbname") ? pg_option(service, "dbname") : "postgres";
}

/* Takes over the connection, which may be NULL. */
static pg_link *start_link(ct_service *service, const pg_endpoint *endpoint, PGconn *connection,
                           ct_error *error)
{
    if (!connection)
        return NULL;
    pg_link *link = ct_alloc(1, sizeof *link);
    *link = (pg_link){.service = service,
                      .endpoint = endpoint,
                      .connection = connection,
                      .version = PQserverVersion(connection)};
    if (prepare(link, error) == CT_OK)
        return link;
    close_link(link);
    return NULL;
}

pg_link *pg_link_open(ct_service *service, const pg_endpoint *endpoint, const char *database,
                      ct_error *error)
{
    PGconn *connection = log_in(service, endpoint, database_or_default(service, database), error);
    return start_link(service, endpoint, connection, error);
}

pg_link *pg_link_open_as(ct_service *service, const ct_login *login, const char *database,
                         ct_error *error)
{
    pg_fault fault;
    pg_destination to = {.endpoint = service->endpoints,
                         .user = login->id,
                         .database = database,
                         .password = login->secret};
    PGconn *connection = pg_wire_connect(service, &to, &fault);
    if (!connection)
        ct_fail(error, CT_FAILED, "%s", fault.reason);
    pg_link *link = start_link(service, to.endpoint, connection, error);
    if (link)
        link->spent = true;
    return link;
}

static pg_link *take_idle(ct_service *service, const pg_endpoint *endpoint, const char *database)
{
    pthread_mutex_lock(&service->lock);
    pg_link **slot = &service->idle;
    while (*slot &&
           ((*slot)->endpoint != endpoint || strcmp(PQdb((*slot)->connection), database) != 0))
        slot = &(*slot)->next_idle;
    pg_link *link = *slot;
    if (link)
        *slot = link->next_idle;
    pthread_mutex_unlock(&service->lock);
    return link;
}

pg_link *pg_link_take(ct_service *service, const pg_endpoint *endpoint, const char *database,
                      ct_error *error)
{
    database = database_or_default(service, database);
    for (pg_link *link; (link = take_idle(service, endpoint, database)); close_link(link))
        if (pg_wire_is_open(link->connection))
            return link;
    return pg_link_open(service, endpoint, database, error);
}

void pg_link_release(pg_link **slot)
{
    pg_link *link = *slot, *surplus = link;
    if (!link)
        return;
    *slot = NULL;
    ct_service *service = link->service;
    pthread_mutex_lock(&service->lock);
    if (!link->spent && PQtransactionStatus(link->connection) == PQTRANS_IDLE &&
        strcmp(PQuser(link->connection), service->admin.id) == 0) {
        link->next_idle = service->idle;
        service->idle = link;
        for (size_t count = 1; link->next_idle && count < IDLE_LIMIT; count++)
            link = link->next_idle;
        surplus = link->next_idle;
        link->next_idle = NULL;
    }
    pthread_mutex_unlock(&service->lock);
    if (surplus)
        close_link(surplus);
}

void pg_links_close_idle(ct_service *service)
{
    pthread_mutex_lock(&service->lock);
    while (service->idle) {
        pg_link *link = service->idle;
        service->idle = link->next_idle;
        close_link(link);
    }
    pthread_mutex_unlock(&service->lock);
}

void pg_links_adopt(ct_service *service, const ct_login *login)
{
    pthread_mutex_lock(&service->lock);
    ct_login_drop(&service->admin);
    service->admin = (ct_login){ct_strdup(login->id), ct_secret_copy(login->secret)};
    pthread_mutex_unlock(&service->lock);
    pg_links_close_idle(service);
}
