#include "connection.h"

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

static void add_escaped(const pg_connection *connection, ct_text *script, char kind,
                        const char *text)
{
    char *escaped = kind == 'L' ? PQescapeLiteral(connection->handle, text, strlen(text))
                                : PQescapeIdentifier(connection->handle, text, strlen(text));
    /* libpq refuses what is not UTF-8. An empty name makes the server refuse the whole script. */
    ct_text_puts(script, escaped ? escaped : " \"\" ");
    PQfreemem(escaped);
}

void pg_sql(const pg_connection *connection, ct_text *script, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (const char *at = format; *at; at++) {
        if (*at != '%')
            ct_text_putc(script, *at);
        else if (*++at == 's')
            ct_text_puts(script, va_arg(arguments, const char *));
        else
            add_escaped(connection, script, *at, va_arg(arguments, const char *));
    }
    va_end(arguments);
}

static ct_status fail_statement(const pg_connection *connection, const pg_fault *fault,
                                bool changes, ct_error *error)
{
    const char *address = connection->endpoint->address;
    if (!fault->state[0] || pg_fault_is(fault, "08|57P"))
        return ct_fail(error, kit_unsure(changes), "PostgreSQL at %s: %s", address, fault->reason);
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

PGresult *pg_query_rows(pg_connection *connection, const char *sql, const json_t *parameter,
                        ct_error *error)
{
    CT_SCOPED_TEXT encoded = {0};
    pg_fault fault;
    if (parameter)
        ct_text_add_json(&encoded, parameter);
    PGresult *rows =
        pg_wire_run(connection->handle, sql, encoded.data, connection->service->timeout_ms, &fault);
    if (!rows)
        fail_statement(connection, &fault, false, error);
    return rows;
}

json_t *pg_query(pg_connection *connection, const char *sql, const json_t *parameter,
                 ct_error *error)
{
    PGresult *result = pg_query_rows(connection, sql, parameter, error);
    json_t *rows = result ? json_array() : NULL;
    for (int at = 0; rows && at < PQntuples(result); at++) {
        const char *text = PQnfields(result) == 1 ? PQgetvalue(result, at, 0) : "?";
        json_t *row = *text ? json_loads(text, JSON_DECODE_ANY, NULL) : json_null();
        if (json_array_append_new(rows, row) != 0) {
            ct_fail(error, CT_FAILED, "PostgreSQL at %s gave an answer that cannot be read",
                    connection->endpoint->address);
            json_decref(rows);
            rows = NULL;
        }
    }
    PQclear(result);
    return rows;
}

ct_status pg_execute(pg_connection *connection, const char *script, ct_error *error)
{
    pg_fault fault;
    int64_t limit = connection->service->timeout_ms + (int64_t)strlen(script) / SCRIPT_BYTES_PER_MS;
    PGresult *result = pg_wire_run(connection->handle, script, NULL, limit, &fault);
    if (!result)
        return fail_statement(connection, &fault, true, error);
    PQclear(result);
    return CT_OK;
}

bool pg_admin_has(const pg_connection *connection, const char *attribute)
{
    return kit_flag(connection->admin, attribute);
}

static void close_connection(pg_connection *connection)
{
    PQfinish(connection->handle);
    json_decref(connection->admin);
    ct_free(connection);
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
    pg_fault fault;
    pg_destination to = {endpoint, admin.id, database, admin.secret, NULL, false};
    PGconn *handle = pg_wire_connect(service, &to, &fault);
    ct_login successor = kit_current_admin(&admin);
    if (!handle && pg_fault_is(&fault, "28") && admin.secret && successor.id &&
        !ct_secret_equal(successor.secret, admin.secret)) {
        to = (pg_destination){endpoint, successor.id, database, successor.secret, NULL, false};
        handle = pg_wire_connect(service, &to, &fault);
    }
    if (!handle)
        fail_login(&to, &fault, error);
    ct_login_drop(&admin);
    ct_login_drop(&successor);
    return handle;
}

static ct_status prepare(pg_connection *connection, ct_error *error)
{
    const char *address = connection->endpoint->address;
    CT_SCOPED char *sql =
        ct_format(prepare_session, (long long)connection->service->timeout_ms, LOCK_TIMEOUT_MS);
    json_auto_t *rows = pg_query(connection, sql, NULL, error);
    if (!rows)
        return error->status;
    connection->admin = json_incref(json_array_get(rows, 0));
    if (!ct_json_string(connection->admin, "name") || !ct_json_string(connection->admin, "quoted"))
        return ct_fail(error, CT_FAILED, "PostgreSQL at %s does not know its own user", address);
    if (kit_integer(connection->admin, "pid") != PQbackendPID(connection->handle)) {
        ct_fail(error, CT_FAILED, "%s is a connection pooler", address);
        return ct_hint(error, "give credturn the server's own address, and list the pooler under "
                              "aliases");
    }
    if (connection->endpoint->kind == PG_PRIMARY && pg_admin_has(connection, "standby")) {
        ct_fail(error, CT_FAILED, "PostgreSQL at %s is a standby", address);
        return ct_hint(error, "point the administrator's URL at the primary, and list this server "
                              "under standbys");
    }
    return CT_OK;
}

/* Chooses the database. Where the URL names none, libpq would take the user's name, which few
 * databases have. */
static const char *database_or_default(const ct_service *service, const char *database)
{
    if (database)
        return database;
    return pg_option(service, "dbname") ? pg_option(service, "dbname") : "postgres";
}

/* Takes over the handle, which may be NULL. */
static pg_connection *start_connection(ct_service *service, const pg_endpoint *endpoint,
                                       PGconn *handle, ct_error *error)
{
    if (!handle)
        return NULL;
    pg_connection *connection = ct_alloc(1, sizeof *connection);
    *connection = (pg_connection){.service = service,
                                  .endpoint = endpoint,
                                  .handle = handle,
                                  .version = PQserverVersion(handle)};
    if (prepare(connection, error) == CT_OK)
        return connection;
    close_connection(connection);
    return NULL;
}

pg_connection *pg_connection_open(ct_service *service, const pg_endpoint *endpoint,
                                  const char *database, ct_error *error)
{
    PGconn *handle = log_in(service, endpoint, database_or_default(service, database), error);
    return start_connection(service, endpoint, handle, error);
}

pg_connection *pg_connection_open_as(ct_service *service, const ct_login *login,
                                     const char *database, ct_error *error)
{
    pg_fault fault;
    pg_destination to = {.endpoint = service->endpoints,
                         .user = login->id,
                         .database = database,
                         .password = login->secret};
    PGconn *handle = pg_wire_connect(service, &to, &fault);
    if (!handle)
        ct_fail(error, CT_FAILED, "%s", fault.reason);
    pg_connection *connection = start_connection(service, to.endpoint, handle, error);
    if (connection)
        connection->spent = true;
    return connection;
}

static pg_connection *take_idle(ct_service *service, const pg_endpoint *endpoint,
                                const char *database)
{
    pthread_mutex_lock(&service->lock);
    pg_connection **slot = &service->idle;
    while (*slot && ((*slot)->endpoint != endpoint || strcmp(PQdb((*slot)->handle), database) != 0))
        slot = &(*slot)->next_idle;
    pg_connection *connection = *slot;
    if (connection)
        *slot = connection->next_idle;
    pthread_mutex_unlock(&service->lock);
    return connection;
}

pg_connection *pg_connection_take(ct_service *service, const pg_endpoint *endpoint,
                                  const char *database, ct_error *error)
{
    database = database_or_default(service, database);
    for (pg_connection *connection; (connection = take_idle(service, endpoint, database));
         close_connection(connection))
        if (pg_wire_is_open(connection->handle))
            return connection;
    return pg_connection_open(service, endpoint, database, error);
}

void pg_connection_release(pg_connection **slot)
{
    pg_connection *connection = *slot, *surplus = connection;
    if (!connection)
        return;
    *slot = NULL;
    ct_service *service = connection->service;
    pthread_mutex_lock(&service->lock);
    if (!connection->spent && PQtransactionStatus(connection->handle) == PQTRANS_IDLE &&
        strcmp(PQuser(connection->handle), service->admin.id) == 0) {
        connection->next_idle = service->idle;
        service->idle = connection;
        for (size_t count = 1; connection->next_idle && count < IDLE_LIMIT; count++)
            connection = connection->next_idle;
        surplus = connection->next_idle;
        connection->next_idle = NULL;
    }
    pthread_mutex_unlock(&service->lock);
    if (surplus)
        close_connection(surplus);
}

void pg_connections_close_idle(ct_service *service)
{
    pthread_mutex_lock(&service->lock);
    while (service->idle) {
        pg_connection *connection = service->idle;
        service->idle = connection->next_idle;
        close_connection(connection);
    }
    pthread_mutex_unlock(&service->lock);
}

void pg_connections_adopt(ct_service *service, const ct_login *login)
{
    pthread_mutex_lock(&service->lock);
    ct_login_drop(&service->admin);
    service->admin = (ct_login){ct_strdup(login->id), ct_secret_copy(login->secret)};
    pthread_mutex_unlock(&service->lock);
    pg_connections_close_idle(service);
}
