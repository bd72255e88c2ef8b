#include "route.h"

#include <stdlib.h>

/* A session that outlives its client by this long is being kept for the next. */
enum { ENDING_MS = 300, POLL_MS = 10 };

static const char pid_sql[] = "SELECT pg_catalog.pg_backend_pid()";
static const char sessions_sql[] =
    "SELECT pg_catalog.count(*) FROM pg_catalog.pg_stat_get_activity($1::pg_catalog.int4)";

/* Runs a query for one number. Negative on failure. */
static long ask(const ct_service *service, PGconn *connection, const char *sql,
                const char *parameter, pg_fault *fault)
{
    PGresult *row = pg_wire_run(connection, sql, parameter, service->timeout_ms, fault);
    bool answered = row && PQntuples(row) == 1 && PQnfields(row) == 1;
    long number = answered ? strtol(PQgetvalue(row, 0, 0), NULL, 10) : -1;
    PQclear(row);
    return number;
}

/* Watches the session of a client that has just left. */
static pg_route watch_ending(const ct_service *service, PGconn *watcher, long pid, pg_fault *fault)
{
    CT_SCOPED char *parameter = ct_format("%ld", pid);
    for (int waited = 0; waited < ENDING_MS; waited += POLL_MS) {
        long left = ask(service, watcher, sessions_sql, parameter, fault);
        if (left <= 0)
            return left ? PG_UNEXPLORED : PG_PROXY;
        ct_sleep_ms(POLL_MS);
    }
    return PG_SESSION_POOL;
}

/* Whatever stands in between invents the process id that it sends at login. A pool that goes by
 * transactions hands out either the session that was used last, which a second client then gets
 * too, or each in turn, so that one client gets two. */
pg_route pg_route_explore(const ct_service *service, const pg_destination *to, PGconn *first,
                          pg_fault *fault)
{
    long ours = ask(service, first, pid_sql, NULL, fault);
    if (ours < 0 || ours == PQbackendPID(first))
        return ours < 0 ? PG_UNEXPLORED : PG_DIRECT;
    PGconn *second = pg_wire_connect(service, to, fault);
    long before = second ? ask(service, first, pid_sql, NULL, fault) : -1;
    long again = before < 0 ? -1 : ask(service, first, pid_sql, NULL, fault);
    long theirs = again < 0 ? -1 : ask(service, second, pid_sql, NULL, fault);
    PQfinish(second);
    if (theirs < 0)
        return PG_UNEXPLORED;
    if (before != ours || again != ours || theirs == ours)
        return PG_TRANSACTION_POOL;
    return watch_ending(service, first, theirs, fault);
}
